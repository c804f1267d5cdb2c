/* Tells the checker of the blocks of torch_npu's pinned pool, by wrapping its virtual functions. */
#include "waiters.h"

#include "check/pool_changes.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* A c10::DataPtr. */
typedef struct DataPtr {
    void *data;
    void (*deleter)(void *context);
    void *context;
    int8_t device[2];
} DataPtr;

/* The start of its context, an at::HostBlock. */
typedef struct HostBlock {
    pthread_mutex_t lock;
    size_t size;
    void *data;
} HostBlock;

/* at::HostAllocator's virtual table, with the two words before it. */
typedef struct Methods {
    void *offset_to_top, *type_info;
    void *destructors[2];
    DataPtr (*allocate)(void *pool, size_t size);
    void *is_simple_data_ptr, *raw_deleter, *copy_data, *record_event;
    void (*empty_cache)(void *pool);
    void *others[16]; /* more than any release has */
} Methods;

enum { PRIVATE_USE_1 = 20 };

static const char name[] = "PyTorch's pinned allocator";
static Methods original, wrapped;
static void (*_Atomic original_deleter)(void *context);

static void take_back(void *context) {
    const HostBlock *block = context;
    pyacl_private_pool_change(name,
                              (PoolChange){POOL_TAKES_BACK, .address = (uintptr_t)block->data});
    original_deleter(context);
}

static DataPtr allocate(void *pool, size_t size) {
    DataPtr result = original.allocate(pool, size);
    const HostBlock *block = result.context;
    if (block != NULL && block->data == result.data && block->size >= size) {
        pyacl_private_pool_change(name, (PoolChange){POOL_GIVES_BLANK, (uintptr_t)block->data, size,
                                                     .padding = block->size - size});
        original_deleter = result.deleter;
        result.deleter = take_back;
    } else if (block != NULL) {
        pyacl_private_find_waiters(NULL); /* this release's blocks cannot be followed */
    }
    return result;
}

static void empty_cache(void *pool) {
    original.empty_cache(pool);
    __asm__ volatile(""); /* no tail call: waiters.c looks for this frame */
}

bool pyacl_private_follow_pinned_pool(void *wheel) {
    void ***(*get_pool)(int8_t device_type) = NULL;
    *(void **)&get_pool = dlsym(wheel, "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE");
    void ***pool = get_pool != NULL ? get_pool(PRIVATE_USE_1) : NULL;
    if (pool == NULL) {
        return false;
    }
    memcpy(&original, (const void *)(*pool - 2), sizeof original);
    if (original.is_simple_data_ptr !=
        dlsym(wheel, "_ZNK3c109Allocator18is_simple_data_ptrERKNS_7DataPtrE")) {
        return false;
    }
    wrapped = original;
    wrapped.allocate = allocate;
    wrapped.empty_cache = empty_cache;
    *pool = wrapped.destructors;
    return true;
}
