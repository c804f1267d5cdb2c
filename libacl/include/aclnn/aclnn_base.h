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

/* The storage that aclnnNpuFormatCast needs for a plain tensor in ACL_FORMAT_FRACTAL_NZ, or for
 * whole NZ matrices in ACL_FORMAT_ND. Other pairs of formats are refused. C0 is the number of
 * `additionalDtype` in 32 bytes; -1 stands for the tensor's type, as any must if that is narrower
 * than 4 bytes. The caller frees `dstShape`, as for aclGetViewShape. */
aclnnStatus aclnnNpuFormatCastCalculateSizeAndFormat(const aclTensor *tensor, int dstFormat,
                                                     int additionalDtype, int64_t **dstShape,
                                                     uint64_t *dstShapeNum, int *actualFormat);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
