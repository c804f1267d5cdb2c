/* Data buffers. */
#include "base/alloc.h"
#include "exec/aclop/objects.h"
#include "runtime/entry.h"

static Status create_buffer(DataBuffer buffer, void **handle) {
    BufferObject *made = alloc_bytes(sizeof *made);
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&made->object, object_free);
    made->buffer = buffer;
    return handle_publish(&made->object, HANDLE_DATA_BUFFER, handle);
}

aclDataBuffer *aclCreateDataBuffer(void *data, size_t size) {
    void *handle = NULL;
    bool made = enter_call(__func__) == ACL_SUCCESS &&
                create_buffer((DataBuffer){data, size}, &handle) == ACL_SUCCESS;
    return made ? handle : NULL;
}

aclError aclDestroyDataBuffer(const aclDataBuffer *dataBuffer) {
    ENTER();
    return handle_destroy(dataBuffer, HANDLE_DATA_BUFFER, "dataBuffer");
}

aclError aclUpdateDataBuffer(aclDataBuffer *dataBuffer, void *data, size_t size) {
    ENTER();
    LOCK_HANDLES();
    Object *object = NULL;
    TRY(handle_peek(dataBuffer, HANDLE_DATA_BUFFER, "dataBuffer", &object));
    ((BufferObject *)object)->buffer = (DataBuffer){data, size};
    return ACL_SUCCESS;
}

/* A bad handle reads as an empty buffer. */
static DataBuffer look_at(const char *call, const aclDataBuffer *handle) {
    set_current_call(call);
    LOCK_HANDLES();
    Object *object = NULL;
    return handle_peek(handle, HANDLE_DATA_BUFFER, "dataBuffer", &object) == ACL_SUCCESS
               ? ((BufferObject *)object)->buffer
               : (DataBuffer){0};
}

void *aclGetDataBufferAddr(const aclDataBuffer *dataBuffer) {
    return look_at(__func__, dataBuffer).data;
}

uint32_t aclGetDataBufferSize(const aclDataBuffer *dataBuffer) {
    size_t size = look_at(__func__, dataBuffer).size;
    return size < UINT32_MAX ? (uint32_t)size : UINT32_MAX;
}

size_t aclGetDataBufferSizeV2(const aclDataBuffer *dataBuffer) {
    return look_at(__func__, dataBuffer).size;
}
