/* The arguments of two-phase operators, and their executors.
 *
 * Create calls copy their arrays and values, and return null on failure. Destroy calls accept null.
 * Every object may be destroyed as soon as GetWorkspaceSize has returned. */
#ifndef PYACL_ACL_META_H
#define PYACL_ACL_META_H

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef aclError aclnnStatus;

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002

typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclIntArray aclIntArray;
typedef struct aclFloatArray aclFloatArray;
typedef struct aclBoolArray aclBoolArray;
typedef struct aclTensorList aclTensorList;
typedef struct aclScalarList aclScalarList;
typedef struct aclOpExecutor aclOpExecutor;

/* Describes a view of device memory. `stride` (viewDimsNum entries, or null for contiguous) and
 * `offset` count elements from `tensorData`. Operators check the view against the allocation that
 * holds it; the storage dimensions matter only in a blocked format, such as FRACTAL_NZ, where
 * they are those of the blocks and the view is the whole tensor. */
aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t *stride, int64_t offset, aclFormat format,
                           const int64_t *storageDims, uint64_t storageDimsNum, void *tensorData);

/* Reads one element of `dataType` from host memory. */
aclScalar *aclCreateScalar(const void *value, aclDataType dataType);

aclIntArray *aclCreateIntArray(const int64_t *value, uint64_t size);
aclFloatArray *aclCreateFloatArray(const float *value, uint64_t size);
aclBoolArray *aclCreateBoolArray(const bool *value, uint64_t size);

/* A list owns its members: destroying it destroys them. A tensor list may hold nulls. */
aclTensorList *aclCreateTensorList(const aclTensor *const *value, uint64_t size);
aclScalarList *aclCreateScalarList(const aclScalar *const *value, uint64_t size);

aclnnStatus aclDestroyTensor(const aclTensor *tensor);
aclnnStatus aclDestroyScalar(const aclScalar *scalar);
aclnnStatus aclDestroyIntArray(const aclIntArray *array);
aclnnStatus aclDestroyFloatArray(const aclFloatArray *array);
aclnnStatus aclDestroyBoolArray(const aclBoolArray *array);
aclnnStatus aclDestroyTensorList(const aclTensorList *array);
aclnnStatus aclDestroyScalarList(const aclScalarList *array);

/* These three give a new array, which the caller frees with free() or delete[]. */
aclnnStatus aclGetViewShape(const aclTensor *tensor, int64_t **viewDims, uint64_t *viewDimsNum);
aclnnStatus aclGetViewStrides(const aclTensor *tensor, int64_t **strides, uint64_t *stridesNum);
aclnnStatus aclGetStorageShape(const aclTensor *tensor, int64_t **storageDims,
                               uint64_t *storageDimsNum);

aclnnStatus aclGetViewOffset(const aclTensor *tensor, int64_t *offset);
aclnnStatus aclGetDataType(const aclTensor *tensor, aclDataType *dataType);
aclnnStatus aclGetFormat(const aclTensor *tensor, aclFormat *format);

/* A successful launch frees its executor unless this was called between the two phases. A launch
 * that is refused leaves the executor alive. */
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor);

/* Gives one of the executor's tensors the storage at `addr`, for the launches that follow. `index`
 * counts the tensors given to GetWorkspaceSize in order, null ones too, and members of lists one
 * by one. `tensor` is the descriptor that was given there. */
aclnnStatus aclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr);

/* The same call under its older name. */
aclnnStatus AclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr);

/* Frees an executor that is repeatable or was never launched. Its queued launches still run. */
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
