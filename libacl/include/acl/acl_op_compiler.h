/* Single operators, for programs that compile them on the way. Here nothing needs compiling, so
 * `engineType`, `compileFlag` and `opPath` have no effect. */
#ifndef PYACL_ACL_OP_COMPILER_H
#define PYACL_ACL_OP_COMPILER_H

#include "acl/acl_op.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The second number is pyacl's choice. */
typedef enum aclopCompileType {
    ACL_COMPILE_SYS = 0,
    ACL_COMPILE_UNREGISTERED = 1,
} aclopCompileType;

/* Checks the type, the operands' number and element types, and the attributes. */
aclError aclopCompile(const char *opType, int numInputs, const aclTensorDesc *const *inputDesc,
                      int numOutputs, const aclTensorDesc *const *outputDesc, const aclopAttr *attr,
                      aclopEngineType engineType, aclopCompileType compileFlag, const char *opPath);

/* As aclopExecuteV2. */
aclError aclopCompileAndExecute(const char *opType, int numInputs,
                                const aclTensorDesc *const *inputDesc,
                                const aclDataBuffer *const *inputs, int numOutputs,
                                const aclTensorDesc *const *outputDesc,
                                aclDataBuffer *const *outputs, const aclopAttr *attr,
                                aclopEngineType engineType, aclopCompileType compileFlag,
                                const char *opPath, aclrtStream stream);

/* The same. No type's output shape depends on its data, so `outputDesc` stays as it is. */
aclError aclopCompileAndExecuteV2(const char *opType, int numInputs,
                                  aclTensorDesc *const *inputDesc, aclDataBuffer *const *inputs,
                                  int numOutputs, aclTensorDesc *const *outputDesc,
                                  aclDataBuffer *const *outputs, const aclopAttr *attr,
                                  aclopEngineType engineType, aclopCompileType compileFlag,
                                  const char *opPath, aclrtStream stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
