/* Single operators: tensor descriptors, data buffers, attributes, and running a type by name.
 *
 * Every call copies what it is given, so descriptors, buffers, attributes and host data may be
 * destroyed as soon as it returns. Destroying null is harmless. Given a bad handle, a call that has
 * no status answers 0, null or "undefined", and aclGetRecentErrMsg says why. */
#ifndef PYACL_ACL_OP_H
#define PYACL_ACL_OP_H

#include "acl/acl_base.h"
#include "acl/acl_rt.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct aclTensorDesc aclTensorDesc;
typedef struct aclDataBuffer aclDataBuffer;
typedef struct aclopAttr aclopAttr;
typedef struct aclopHandle aclopHandle;

/* Where an input's data buffer points. The two host placements mean the same here. */
typedef enum aclMemType {
    ACL_MEMTYPE_DEVICE = 0,
    ACL_MEMTYPE_HOST = 1,
    ACL_MEMTYPE_HOST_COMPILE_INDEPENDENT = 2,
} aclMemType;

/* Any value is accepted, and has no effect. The numbers after the first are pyacl's choice. */
typedef enum aclopEngineType {
    ACL_ENGINE_SYS = 0,
    ACL_ENGINE_AICORE = 1,
    ACL_ENGINE_VECTOR = 2,
} aclopEngineType;

/* Describes a row-major tensor; null on failure. With ACL_DT_UNDEFINED it stands for an omitted
 * operand. A negative dimension is unknown: it may be compiled, but not run. */
aclTensorDesc *aclCreateTensorDesc(aclDataType dataType, int numDims, const int64_t *dims,
                                   aclFormat format);
void aclDestroyTensorDesc(const aclTensorDesc *desc);

aclDataType aclGetTensorDescType(const aclTensorDesc *desc);
aclFormat aclGetTensorDescFormat(const aclTensorDesc *desc);

/* In bytes; 0 while a dimension is unknown. */
size_t aclGetTensorDescSize(const aclTensorDesc *desc);
size_t aclGetTensorDescElementCount(const aclTensorDesc *desc);
size_t aclGetTensorDescNumDims(const aclTensorDesc *desc);

/* -1 if there is no such dimension. */
int64_t aclGetTensorDescDim(const aclTensorDesc *desc, size_t index);
aclError aclGetTensorDescDimV2(const aclTensorDesc *desc, size_t index, int64_t *dimSize);

/* "" if it has none. Valid until the descriptor is renamed or destroyed. */
const char *aclGetTensorDescName(const aclTensorDesc *desc);

/* Operands are matched by position, whatever their names. */
void aclSetTensorDescName(aclTensorDesc *desc, const char *name);

/* The format of the storage. That given to aclCreateTensorDesc stays as the origin format. */
aclError aclSetTensorFormat(aclTensorDesc *desc, aclFormat format);
aclError aclSetTensorOriginFormat(aclTensorDesc *desc, aclFormat format);

/* The shape of the storage, which the getters report. That given to aclCreateTensorDesc stays as
 * the origin shape, and is the one that operators see if both have as many elements, or if the
 * storage's format is blocked. */
aclError aclSetTensorShape(aclTensorDesc *desc, int numDims, const int64_t *dims);
aclError aclSetTensorOriginShape(aclTensorDesc *desc, int numDims, const int64_t *dims);

/* A hint for a compiler, with no effect: `dimsRange` is an int64_t[dimsCount][2]. */
aclError aclSetTensorShapeRange(aclTensorDesc *desc, size_t dimsCount, const void *dimsRange);

/* A host-placed input is read during the call that runs the operator. */
aclError aclSetTensorPlaceMent(aclTensorDesc *desc, aclMemType memType);

/* Copies an input's values from host memory. Its data buffer is then not read, and may be null. */
aclError aclSetTensorConst(aclTensorDesc *desc, const void *dataBuffer, size_t length);

/* Names memory that stays the caller's; null on failure. `data` may be null. */
aclDataBuffer *aclCreateDataBuffer(void *data, size_t size);
aclError aclDestroyDataBuffer(const aclDataBuffer *dataBuffer);
aclError aclUpdateDataBuffer(aclDataBuffer *dataBuffer, void *data, size_t size);
void *aclGetDataBufferAddr(const aclDataBuffer *dataBuffer);

/* At most UINT32_MAX: aclGetDataBufferSizeV2 has no such limit. */
uint32_t aclGetDataBufferSize(const aclDataBuffer *dataBuffer);
size_t aclGetDataBufferSizeV2(const aclDataBuffer *dataBuffer);

/* An empty set of attributes; null on failure. Setting a name again replaces its value, and an
 * operator ignores names that it does not know. */
aclopAttr *aclopCreateAttr(void);
void aclopDestroyAttr(const aclopAttr *attr);

aclError aclopSetAttrBool(aclopAttr *attr, const char *attrName, uint8_t attrValue);
aclError aclopSetAttrInt(aclopAttr *attr, const char *attrName, int64_t attrValue);
aclError aclopSetAttrFloat(aclopAttr *attr, const char *attrName, float attrValue);
aclError aclopSetAttrString(aclopAttr *attr, const char *attrName, const char *attrValue);
aclError aclopSetAttrDataType(aclopAttr *attr, const char *attrName, aclDataType attrValue);
aclError aclopSetAttrListBool(aclopAttr *attr, const char *attrName, int numValues,
                              const uint8_t *values);
aclError aclopSetAttrListInt(aclopAttr *attr, const char *attrName, int numValues,
                             const int64_t *values);
aclError aclopSetAttrListFloat(aclopAttr *attr, const char *attrName, int numValues,
                               const float *values);
aclError aclopSetAttrListDataType(aclopAttr *attr, const char *attrName, int numValues,
                                  const aclDataType *values);
aclError aclopSetAttrListString(aclopAttr *attr, const char *attrName, int numValues,
                                const char *const *values);

/* List i has numValues[i] entries. */
aclError aclopSetAttrListListInt(aclopAttr *attr, const char *attrName, int numLists,
                                 const int *numValues, const int64_t *const *values);

/* Has no effect: no operator needs a compiled model, so the folder need not exist. */
aclError aclopSetModelDir(const char *modelDir);

/* Queues the operator `opType`. `attr` may be null. The runtime supplies any workspace. The call
 * waits for the stream only if an input that decides the work, such as Transpose's perm, is in
 * device memory, or if there is no room for the workspace. */
aclError aclopExecuteV2(const char *opType, int numInputs, aclTensorDesc *const *inputDesc,
                        aclDataBuffer *const *inputs, int numOutputs,
                        aclTensorDesc *const *outputDesc, aclDataBuffer *const *outputs,
                        const aclopAttr *attr, aclrtStream stream);

/* The same, with constant descriptors. */
aclError aclopExecute(const char *opType, int numInputs, const aclTensorDesc *const *inputDesc,
                      const aclDataBuffer *const *inputs, int numOutputs,
                      const aclTensorDesc *const *outputDesc, aclDataBuffer *const *outputs,
                      const aclopAttr *attr, aclrtStream stream);

/* Keeps a type with its descriptors and attributes. Shapes are checked when it runs. */
aclError aclopCreateHandle(const char *opType, int numInputs, const aclTensorDesc *const *inputDesc,
                           int numOutputs, const aclTensorDesc *const *outputDesc,
                           const aclopAttr *opAttr, aclopHandle **handle);
void aclopDestroyHandle(aclopHandle *handle);
aclError aclopExecWithHandle(aclopHandle *handle, int numInputs, const aclDataBuffer *const *inputs,
                             int numOutputs, aclDataBuffer *const *outputs, aclrtStream stream);

/* The type Cast: floats round to nearest, and to integers toward zero. If the result is a float
 * that may need rounding, a `truncate` other than 0 gives ACL_ERROR_API_NOT_SUPPORT. */
aclError aclopCast(const aclTensorDesc *srcDesc, const aclDataBuffer *srcBuffer,
                   const aclTensorDesc *dstDesc, aclDataBuffer *dstBuffer, uint8_t truncate,
                   aclrtStream stream);
aclError aclopCreateHandleForCast(const aclTensorDesc *srcDesc, const aclTensorDesc *dstDesc,
                                  uint8_t truncate, aclopHandle **handle);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
