/* Tensor descriptors. */
#include "base/alloc.h"
#include "base/host_range.h"
#include "exec/aclop/objects.h"
#include "exec/enums.h"
#include "runtime/entry.h"

#include <string.h>

static void destroy_desc(Object *object) {
    DescObject *desc = (DescObject *)object;
    alloc_free(desc->name);
    alloc_free(desc->description.constant);
    alloc_free(desc);
}

/* Leaves `shape` as it was on failure. */
static Status set_dims(Dimensions *shape, int numDims, const int64_t *dims) {
    if (numDims < 0 || numDims > MAX_DESCRIBED_RANK) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "numDims is %d; pass 0 to %d", numDims,
                    MAX_DESCRIBED_RANK);
    }
    if (numDims > 0) {
        REQUIRE(dims);
    }
    int64_t span = 1;
    bool is_empty = false, is_unknown = false;
    for (int axis = 0; axis < numDims; axis++) {
        span = saturating_mul(span, max_i64(dims[axis], 1));
        is_empty |= dims[axis] == 0;
        is_unknown |= dims[axis] < 0;
    }
    if (span > MAX_TENSOR_BYTES / dtype_size(DT_C128)) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "dims is %s, whose size overflows; use smaller ones",
                    DIMS_TEXT(dims, numDims));
    }
    shape->rank = numDims;
    shape->count = is_unknown ? -1 : is_empty ? 0 : span;
    for (int axis = 0; axis < numDims; axis++) {
        shape->dims[axis] = dims[axis];
    }
    return ACL_SUCCESS;
}

static Status create_desc(aclDataType type, int rank, const int64_t *dims, aclFormat format,
                          void **handle) {
    TRY(require_data_type(type, "dataType"));
    TRY(require_format(format));
    Dimensions shape = {.format = format};
    TRY(set_dims(&shape, rank, dims));
    DescObject *desc = alloc_bytes(sizeof *desc);
    if (desc == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *desc = (DescObject){.description = {.type = type, .origin = shape, .storage = shape}};
    object_init(&desc->object, destroy_desc);
    return handle_publish(&desc->object, HANDLE_TENSOR_DESC, handle);
}

aclTensorDesc *aclCreateTensorDesc(aclDataType dataType, int numDims, const int64_t *dims,
                                   aclFormat format) {
    void *handle = NULL;
    bool made = enter_call(__func__) == ACL_SUCCESS &&
                create_desc(dataType, numDims, dims, format, &handle) == ACL_SUCCESS;
    return made ? handle : NULL;
}

void aclDestroyTensorDesc(const aclTensorDesc *desc) {
    set_current_call(__func__);
    handle_destroy(desc, HANDLE_TENSOR_DESC, "desc");
}

/* Under handles_lock. */
static Status peek(const char *call, const aclTensorDesc *handle, DescObject **desc) {
    set_current_call(call);
    Object *object = NULL;
    TRY(handle_peek(handle, HANDLE_TENSOR_DESC, "desc", &object));
    *desc = (DescObject *)object;
    return ACL_SUCCESS;
}

/* Declares `object`, and keeps it locked until the function returns. */
#define OPEN(handle)           \
    ENTER();                   \
    LOCK_HANDLES();            \
    DescObject *object = NULL; \
    TRY(peek(__func__, (handle), &object))

/* Under handles_lock. A bad handle reads as an undefined tensor with no elements. */
static const DescObject *look_at(const char *call, const aclTensorDesc *handle) {
    static const DescObject undefined = {
        .description = {.type = ACL_DT_UNDEFINED, .storage.format = ACL_FORMAT_UNDEFINED}};
    DescObject *desc = NULL;
    return peek(call, handle, &desc) == ACL_SUCCESS ? desc : &undefined;
}

aclDataType aclGetTensorDescType(const aclTensorDesc *desc) {
    LOCK_HANDLES();
    return look_at(__func__, desc)->description.type;
}

aclFormat aclGetTensorDescFormat(const aclTensorDesc *desc) {
    LOCK_HANDLES();
    return look_at(__func__, desc)->description.storage.format;
}

size_t aclGetTensorDescSize(const aclTensorDesc *desc) {
    LOCK_HANDLES();
    const Description *description = &look_at(__func__, desc)->description;
    DType dtype = dtype_from_acl(description->type);
    return dtype == DT_NONE ? 0
                            : (size_t)(max_i64(description->storage.count, 0) * dtype_size(dtype));
}

size_t aclGetTensorDescElementCount(const aclTensorDesc *desc) {
    LOCK_HANDLES();
    return (size_t)max_i64(look_at(__func__, desc)->description.storage.count, 0);
}

size_t aclGetTensorDescNumDims(const aclTensorDesc *desc) {
    LOCK_HANDLES();
    return (size_t)look_at(__func__, desc)->description.storage.rank;
}

const char *aclGetTensorDescName(const aclTensorDesc *desc) {
    LOCK_HANDLES();
    const char *name = look_at(__func__, desc)->name;
    return name != NULL ? name : "";
}

static Status get_dim(const char *call, const aclTensorDesc *handle, size_t index,
                      int64_t *dimSize) {
    LOCK_HANDLES();
    DescObject *desc = NULL;
    TRY(peek(call, handle, &desc));
    REQUIRE(dimSize);
    const Dimensions *shape = &desc->description.storage;
    if (index >= (size_t)shape->rank) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    "index is %zu, but desc has %d dimensions; count them from 0", index,
                    shape->rank);
    }
    *dimSize = shape->dims[index];
    return ACL_SUCCESS;
}

int64_t aclGetTensorDescDim(const aclTensorDesc *desc, size_t index) {
    int64_t size = 0;
    return get_dim(__func__, desc, index, &size) == ACL_SUCCESS ? size : -1;
}

aclError aclGetTensorDescDimV2(const aclTensorDesc *desc, size_t index, int64_t *dimSize) {
    ENTER();
    return get_dim(__func__, desc, index, dimSize);
}

/* Makes `*owned` a copy of the bytes, and leaves it on failure. */
static Status replace_bytes(void **owned, const void *bytes, size_t size) {
    void *copy = alloc_bytes(size > 0 ? size : 1);
    if (copy == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    if (size > 0) {
        memcpy(copy, bytes, size);
    }
    alloc_free(*owned);
    *owned = copy;
    return ACL_SUCCESS;
}

void aclSetTensorDescName(aclTensorDesc *desc, const char *name) {
    LOCK_HANDLES();
    DescObject *object = NULL;
    if (peek(__func__, desc, &object) == ACL_SUCCESS) {
        name = name != NULL ? name : "";
        void *owned = object->name;
        replace_bytes(&owned, name, strlen(name) + 1);
        object->name = owned;
    }
}

aclError aclSetTensorFormat(aclTensorDesc *desc, aclFormat format) {
    OPEN(desc);
    TRY(require_format(format));
    object->description.storage.format = format;
    return ACL_SUCCESS;
}

aclError aclSetTensorOriginFormat(aclTensorDesc *desc, aclFormat format) {
    OPEN(desc);
    TRY(require_format(format));
    object->description.origin.format = format;
    return ACL_SUCCESS;
}

aclError aclSetTensorShape(aclTensorDesc *desc, int numDims, const int64_t *dims) {
    OPEN(desc);
    return set_dims(&object->description.storage, numDims, dims);
}

aclError aclSetTensorOriginShape(aclTensorDesc *desc, int numDims, const int64_t *dims) {
    OPEN(desc);
    return set_dims(&object->description.origin, numDims, dims);
}

aclError aclSetTensorShapeRange(aclTensorDesc *desc, size_t dimsCount, const void *dimsRange) {
    OPEN(desc);
    if (dimsCount > 0) {
        REQUIRE(dimsRange);
    }
    return ACL_SUCCESS;
}

aclError aclSetTensorPlaceMent(aclTensorDesc *desc, aclMemType memType) {
    OPEN(desc);
    if ((unsigned)memType > ACL_MEMTYPE_HOST_COMPILE_INDEPENDENT) {
        return FAIL(ACL_ERROR_INVALID_PARAM,
                    "memType is %d; pass ACL_MEMTYPE_DEVICE or ACL_MEMTYPE_HOST", (int)memType);
    }
    object->description.is_on_host = memType != ACL_MEMTYPE_DEVICE;
    return ACL_SUCCESS;
}

aclError aclSetTensorConst(aclTensorDesc *desc, const void *dataBuffer, size_t length) {
    OPEN(desc);
    if (length > 0) {
        REQUIRE(dataBuffer);
    }
    if (length > MAX_TENSOR_BYTES) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "length is %zu; pass the size of the values in bytes",
                    length);
    }
    TRY(host_range_require("dataBuffer", dataBuffer, length));
    TRY(replace_bytes(&object->description.constant, dataBuffer, length));
    object->description.constant_size = length;
    return ACL_SUCCESS;
}
