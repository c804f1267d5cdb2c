#include "exec/aclop/objects.h"

#include <string.h>

/* handle_peek for a member of an array, which the message names. */
static Status peek_member(const void *handle, HandleKind kind, const char *argument, int index,
                          Object **object) {
    if (handle_peek(handle, kind, argument, object) == ACL_SUCCESS) {
        return ACL_SUCCESS;
    }
    char name[64];
    snprintf(name, sizeof name, "%s[%d]", argument, index);
    return handle_peek(handle, kind, name, object);
}

Status descriptions_copy(Arena *arena, const aclTensorDesc *const *handles, int count,
                         const char *argument, Description **copies) {
    ARENA_NEW(arena, *copies, count);
    LOCK_HANDLES();
    for (int i = 0; i < count; i++) {
        Object *object = NULL;
        TRY(peek_member(handles[i], HANDLE_TENSOR_DESC, argument, i, &object));
        Description *copy = &(*copies)[i];
        *copy = ((DescObject *)object)->description;
        if (copy->constant != NULL) {
            char *bytes;
            ARENA_NEW(arena, bytes, copy->constant_size);
            copy->constant = memcpy(bytes, copy->constant, copy->constant_size);
        }
    }
    return ACL_SUCCESS;
}

Status description_settle(const aclTensorDesc *handle, const Shape *shape) {
    LOCK_HANDLES();
    Object *object = NULL;
    TRY(handle_peek(handle, HANDLE_TENSOR_DESC, "outputDesc", &object));
    Description *description = &((DescObject *)object)->description;
    Dimensions settled = {description->origin.format, shape->rank, shape_count(shape), {0}};
    memcpy(settled.dims, shape->dims, sizeof shape->dims);
    description->origin = description->storage = settled;
    return ACL_SUCCESS;
}

Status data_buffers_copy(Arena *arena, const aclDataBuffer *const *handles, int count,
                         const char *argument, DataBuffer **copies) {
    ARENA_NEW(arena, *copies, count);
    LOCK_HANDLES();
    for (int i = 0; i < count; i++) {
        Object *object = NULL;
        if (handles[i] != NULL) {
            TRY(peek_member(handles[i], HANDLE_DATA_BUFFER, argument, i, &object));
        }
        (*copies)[i] = object != NULL ? ((BufferObject *)object)->buffer : (DataBuffer){0};
    }
    return ACL_SUCCESS;
}
