/* What every operator header needs.
 *
 * An operator is a pair of calls. aclnn<Name>GetWorkspaceSize validates its arguments, copies what
 * it needs from them, and gives an executor and a workspace size. aclnn<Name> queues the work on a
 * stream (null for the context's default). The workspace is device memory of at least that size,
 * and may be null when the size is 0. The two calls may be made on different threads. */
#ifndef PYACL_ACLNN_BASE_H
#define PYACL_ACLNN_BASE_H

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Operators need no set-up of their own. `configPath` is checked as in aclInit. */
aclnnStatus aclnnInit(const char *configPath);
aclnnStatus aclnnFinalize(void);

/* The bytes that a weight of this shape needs for aclnnTransMatmulWeight: here, its plain size. */
aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray *tensorShape, aclDataType dataType,
                                             uint64_t *weightTensorSize);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
