/* Scalars, arrays and lists. */
#include "base/alloc.h"
#include "check/check.h"
#include "exec/aclnn/descriptors.h"
#include "runtime/entry.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_ITEMS = 1 << 28 };

static Status create_scalar(const void *value, aclDataType dataType, void **handle) {
    REQUIRE_ARGUMENT(value);
    DType dtype = dtype_from_acl(dataType);
    if (dtype > DT_C128) {
        return INVALID("dataType is %d; use a type that scalars can have, such as ACL_DOUBLE",
                       dataType);
    }
    ScalarObject *scalar = alloc_bytes(sizeof *scalar);
    if (scalar == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&scalar->object, object_free);
    scalar->scalar = scalar_read(value, dtype);
    return handle_publish(&scalar->object, HANDLE_SCALAR, handle);
}

aclScalar *aclCreateScalar(const void *value, aclDataType dataType) {
    void *handle = NULL;
    bool made = enter_call(__func__) == ACL_SUCCESS &&
                create_scalar(value, dataType, &handle) == ACL_SUCCESS;
    return made ? handle : NULL;
}

static Status new_array(const char *call, const void *value, uint64_t size, size_t item_size,
                        ArrayObject **result) {
    TRY(enter_call(call));
    if (size > MAX_ITEMS) {
        return INVALID("size is %" PRIu64 "; pass the number of items, at most %d", size,
                       MAX_ITEMS);
    }
    if (size > 0) {
        REQUIRE_ARGUMENT(value);
    }
    ArrayObject *array = alloc_bytes(sizeof *array + size * item_size);
    if (array == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&array->object, object_free);
    array->count = size;
    if (size > 0) {
        memcpy(array->items, value, size * item_size);
    }
    *result = array;
    return ACL_SUCCESS;
}

static void *create_array(const char *call, const void *value, uint64_t size, size_t item_size,
                          HandleKind kind) {
    ArrayObject *array = NULL;
    if (new_array(call, value, size, item_size, &array) != ACL_SUCCESS) {
        return NULL;
    }
    return handle_or_null(&array->object, kind);
}

aclIntArray *aclCreateIntArray(const int64_t *value, uint64_t size) {
    return create_array(__func__, value, size, sizeof *value, HANDLE_INT_ARRAY);
}

aclFloatArray *aclCreateFloatArray(const float *value, uint64_t size) {
    return create_array(__func__, value, size, sizeof *value, HANDLE_FLOAT_ARRAY);
}

aclBoolArray *aclCreateBoolArray(const bool *value, uint64_t size) {
    return create_array(__func__, value, size, sizeof *value, HANDLE_BOOL_ARRAY);
}

static Status check_members(const ArrayObject *list, HandleKind kind) {
    const void *const *members = (const void *const *)list->items;
    Status status = ACL_SUCCESS;
    handles_lock();
    for (uint64_t i = 0; i < list->count && status == ACL_SUCCESS; i++) {
        Object *member;
        if (members[i] != NULL || kind != HANDLE_TENSOR) {
            status = handle_peek(members[i], kind, "a member of value", &member);
        }
    }
    handles_unlock();
    return status;
}

static void *create_list(const char *call, const void *value, uint64_t size, HandleKind kind,
                         HandleKind member_kind) {
    ArrayObject *list = NULL;
    if (new_array(call, value, size, sizeof(void *), &list) != ACL_SUCCESS) {
        return NULL;
    }
    if (check_members(list, member_kind) != ACL_SUCCESS) {
        object_release(&list->object);
        return NULL;
    }
    for (uint64_t i = 0; checking && i < list->count; i++) {
        check_handle_excused(((const void *const *)list->items)[i]);
    }
    return handle_or_null(&list->object, kind);
}

aclTensorList *aclCreateTensorList(const aclTensor *const *value, uint64_t size) {
    return create_list(__func__, (const void *)value, size, HANDLE_TENSOR_LIST, HANDLE_TENSOR);
}

aclScalarList *aclCreateScalarList(const aclScalar *const *value, uint64_t size) {
    return create_list(__func__, (const void *)value, size, HANDLE_SCALAR_LIST, HANDLE_SCALAR);
}

aclnnStatus aclDestroyScalar(const aclScalar *scalar) {
    ENTER();
    return handle_destroy(scalar, HANDLE_SCALAR, "scalar");
}

aclnnStatus aclDestroyIntArray(const aclIntArray *array) {
    ENTER();
    return handle_destroy(array, HANDLE_INT_ARRAY, "array");
}

aclnnStatus aclDestroyFloatArray(const aclFloatArray *array) {
    ENTER();
    return handle_destroy(array, HANDLE_FLOAT_ARRAY, "array");
}

aclnnStatus aclDestroyBoolArray(const aclBoolArray *array) {
    ENTER();
    return handle_destroy(array, HANDLE_BOOL_ARRAY, "array");
}

/* A member that is gone already is reported, and the others are destroyed all the same. */
static Status destroy_list(const void *handle, HandleKind kind, HandleKind member_kind) {
    if (handle == NULL) {
        return ACL_SUCCESS;
    }
    Object *object = NULL;
    TRY(handle_withdraw(handle, kind, "array", &object));
    const ArrayObject *list = (ArrayObject *)object;
    Status result = ACL_SUCCESS;
    for (uint64_t i = 0; i < list->count; i++) {
        const void *member = ((const void *const *)list->items)[i];
        Status status = handle_destroy(member, member_kind, "a member of array");
        result = status != ACL_SUCCESS ? status : result;
    }
    object_release(object);
    return result;
}

aclnnStatus aclDestroyTensorList(const aclTensorList *array) {
    ENTER();
    return destroy_list(array, HANDLE_TENSOR_LIST, HANDLE_TENSOR);
}

aclnnStatus aclDestroyScalarList(const aclScalarList *array) {
    ENTER();
    return destroy_list(array, HANDLE_SCALAR_LIST, HANDLE_SCALAR);
}
