#include "aclnn/aclnn_base.h"
#include "base/alloc.h"
#include "base/util.h"
#include "exec/aclnn/descriptors.h"
#include "exec/enums.h"
#include "runtime/entry.h"
#include "tensor/layout.h"

#include <inttypes.h>
#include <string.h>

/* Operators refuse more than MAX_RANK; this only tells a rank from garbage. */
enum { MAX_DESCRIBED_RANK = 64 };

static Status check_rank(uint64_t rank, const char *argument) {
    if (rank > MAX_DESCRIBED_RANK) {
        return INVALID("%s is %" PRIu64 "; operators take at most %d dimensions", argument, rank,
                       MAX_RANK);
    }
    return ACL_SUCCESS;
}

/* The axes of an empty tensor count too, because iterators multiply their strides. */
static Status check_reach(const TensorObject *tensor) {
    int64_t reach = tensor->offset == INT64_MIN ? INT64_MAX : imaxabs(tensor->offset);
    for (uint64_t axis = 0; axis < tensor->rank; axis++) {
        int64_t stride = tensor->strides[axis];
        stride = stride == INT64_MIN ? INT64_MAX : imaxabs(stride);
        reach = saturating_add(reach, saturating_mul(max_i64(tensor->dims[axis] - 1, 0), stride));
    }
    if (saturating_mul(reach, dtype_size(tensor->dtype)) > MAX_TENSOR_BYTES) {
        return INVALID("stride %s and offset %" PRId64 " overflow with the shape %s; both count "
                       "elements",
                       DIMS_TEXT(tensor->strides, tensor->rank), tensor->offset,
                       DIMS_TEXT(tensor->dims, tensor->rank));
    }
    return ACL_SUCCESS;
}

static Status describe_view(TensorObject *tensor, const int64_t *viewDims, const int64_t *stride) {
    if (tensor->dtype == DT_NONE) {
        return INVALID("dataType is ACL_DT_UNDEFINED; use a type such as ACL_FLOAT");
    }
    if (tensor->rank > 0) {
        REQUIRE_ARGUMENT(viewDims);
    }
    TRY(dims_validate(viewDims, tensor->rank, dtype_size(tensor->dtype), "viewDims"));
    int64_t contiguous = 1;
    for (uint64_t axis = tensor->rank; axis-- > 0;) {
        tensor->dims[axis] = viewDims[axis];
        tensor->strides[axis] = stride != NULL ? stride[axis] : contiguous;
        contiguous *= max_i64(viewDims[axis], 1);
    }
    return check_reach(tensor);
}

aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t *stride, int64_t offset, aclFormat format,
                           const int64_t *storageDims, uint64_t storageDimsNum, void *tensorData) {
    TensorObject *tensor = NULL;
    uint64_t storage_rank = storageDims != NULL ? storageDimsNum : 0;
    if (enter_call(__func__) != ACL_SUCCESS || require_format(format) != ACL_SUCCESS ||
        check_rank(viewDimsNum, "viewDimsNum") != ACL_SUCCESS ||
        check_rank(storage_rank, "storageDimsNum") != ACL_SUCCESS ||
        tensor_object_create(dataType, viewDimsNum, storage_rank, &tensor) != ACL_SUCCESS) {
        return NULL;
    }
    tensor->format = format;
    tensor->data = (uintptr_t)tensorData;
    tensor->offset = offset;
    for (uint64_t axis = 0; axis < storage_rank; axis++) {
        tensor->storage_dims[axis] = storageDims[axis];
    }
    if (describe_view(tensor, viewDims, stride) != ACL_SUCCESS) {
        object_release(&tensor->object);
        return NULL;
    }
    return handle_or_null(&tensor->object, HANDLE_TENSOR);
}

aclnnStatus aclDestroyTensor(const aclTensor *tensor) {
    ENTER();
    return handle_destroy(tensor, HANDLE_TENSOR, "tensor");
}

/* A descriptor at one moment. */
typedef struct Description {
    DType dtype;
    aclFormat format;
    int64_t offset;
    uint64_t rank, storage_rank;
    int64_t dims[MAX_DESCRIBED_RANK], strides[MAX_DESCRIBED_RANK], storage[MAX_DESCRIBED_RANK];
} Description;

static Status describe(const aclTensor *handle, Description *description) {
    Object *object = NULL;
    handles_lock();
    Status status = handle_peek(handle, HANDLE_TENSOR, "tensor", &object);
    if (status == ACL_SUCCESS) {
        const TensorObject *tensor = (TensorObject *)object;
        description->dtype = tensor->dtype;
        description->format = tensor->format;
        description->offset = tensor->offset;
        description->rank = tensor->rank;
        description->storage_rank = tensor->storage_rank;
        memcpy(description->dims, tensor->dims, tensor->rank * sizeof(int64_t));
        memcpy(description->strides, tensor->strides, tensor->rank * sizeof(int64_t));
        memcpy(description->storage, tensor->storage_dims, tensor->storage_rank * sizeof(int64_t));
    }
    handles_unlock();
    return status;
}

/* Clients free the array with delete[], which the C++ runtimes on Linux pass on to free. */
static Status give_array(const int64_t *values, uint64_t count, int64_t **array, uint64_t *length) {
    int64_t *copy = alloc_bytes(count * sizeof *copy);
    if (copy == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *array = memcpy(copy, values, count * sizeof *copy);
    *length = count;
    return ACL_SUCCESS;
}

aclnnStatus aclGetViewShape(const aclTensor *tensor, int64_t **viewDims, uint64_t *viewDimsNum) {
    ENTER();
    REQUIRE_ARGUMENT(viewDims);
    REQUIRE_ARGUMENT(viewDimsNum);
    Description now;
    TRY(describe(tensor, &now));
    return give_array(now.dims, now.rank, viewDims, viewDimsNum);
}

aclnnStatus aclGetViewStrides(const aclTensor *tensor, int64_t **strides, uint64_t *stridesNum) {
    ENTER();
    REQUIRE_ARGUMENT(strides);
    REQUIRE_ARGUMENT(stridesNum);
    Description now;
    TRY(describe(tensor, &now));
    return give_array(now.strides, now.rank, strides, stridesNum);
}

aclnnStatus aclGetStorageShape(const aclTensor *tensor, int64_t **storageDims,
                               uint64_t *storageDimsNum) {
    ENTER();
    REQUIRE_ARGUMENT(storageDims);
    REQUIRE_ARGUMENT(storageDimsNum);
    Description now;
    TRY(describe(tensor, &now));
    return give_array(now.storage, now.storage_rank, storageDims, storageDimsNum);
}

aclnnStatus aclGetViewOffset(const aclTensor *tensor, int64_t *offset) {
    ENTER();
    REQUIRE_ARGUMENT(offset);
    Description now;
    TRY(describe(tensor, &now));
    *offset = now.offset;
    return ACL_SUCCESS;
}

aclnnStatus aclGetDataType(const aclTensor *tensor, aclDataType *dataType) {
    ENTER();
    REQUIRE_ARGUMENT(dataType);
    Description now;
    TRY(describe(tensor, &now));
    *dataType = now.dtype != DT_NONE ? dtype_infos[now.dtype].acl : ACL_DT_UNDEFINED;
    return ACL_SUCCESS;
}

aclnnStatus aclGetFormat(const aclTensor *tensor, aclFormat *format) {
    ENTER();
    REQUIRE_ARGUMENT(format);
    Description now;
    TRY(describe(tensor, &now));
    *format = now.format;
    return ACL_SUCCESS;
}

static Status read_run_length(DType dtype, int additional, int64_t *c0) {
    enum { RUN_BYTES = 32 };
    DType model = additional == ACL_DT_UNDEFINED ? dtype : dtype_from_acl((aclDataType)additional);
    if (model == DT_NONE || dtype_is_packed(model) ||
        (dtype_size(dtype) < 4 && dtype_size(model) != dtype_size(dtype))) {
        return INVALID("additionalDtype is %d, and tensor is %s; use -1 or the tensor's type",
                       additional, dtype_name(dtype));
    }
    *c0 = RUN_BYTES / dtype_size(model);
    return ACL_SUCCESS;
}

aclnnStatus aclnnNpuFormatCastCalculateSizeAndFormat(const aclTensor *tensor, int dstFormat,
                                                     int additionalDtype, int64_t **dstShape,
                                                     uint64_t *dstShapeNum, int *actualFormat) {
    ENTER();
    REQUIRE_ARGUMENT(dstShape);
    REQUIRE_ARGUMENT(dstShapeNum);
    REQUIRE_ARGUMENT(actualFormat);
    Description now;
    TRY(describe(tensor, &now));
    if (now.dtype == DT_NONE || dtype_is_packed(now.dtype) || now.rank < 2 ||
        now.rank >= MAX_RANK) {
        return INVALID("tensor has the shape %s; give it 2 to %d axes, and elements of whole bytes",
                       DIMS_TEXT(now.dims, now.rank), MAX_RANK - 1);
    }
    Tensor view = {.dtype = now.dtype, .rank = (int)now.rank, .place.offset = now.offset};
    memcpy(view.dims, now.dims, now.rank * sizeof *now.dims);
    memcpy(view.strides, now.strides, now.rank * sizeof *now.strides);
    int64_t c0 = 0, blocks[MAX_RANK + 2];
    TRY(read_run_length(now.dtype, additionalDtype, &c0));
    if (dstFormat == ACL_FORMAT_FRACTAL_NZ && !format_is_blocked(now.format)) {
        layout_nz_storage(&view.shape, c0, blocks);
        TRY(give_array(blocks, now.rank + 2, dstShape, dstShapeNum));
    } else if (dstFormat == ACL_FORMAT_ND && format_is_nz(now.format) &&
               layout_make_blocked(&view, now.format, now.storage, (int)now.storage_rank)) {
        TRY(give_array(now.dims, now.rank, dstShape, dstShapeNum));
    } else {
        return INVALID("dstFormat is %d, and tensor has the format %d; use %d for a plain tensor, "
                       "or %d for whole NZ matrices",
                       dstFormat, now.format, ACL_FORMAT_FRACTAL_NZ, ACL_FORMAT_ND);
    }
    *actualFormat = dstFormat;
    return ACL_SUCCESS;
}
