#include "runtime/memory.h"

#include "base/alloc.h"
#include "base/pages.h"
#include "runtime/allocation.h"

static void free_allocation(Object *object) {
    Allocation *allocation = (Allocation *)object;
    if (allocation->region != NULL) {
        check_discard(allocation->region);
    } else {
        pages_release(allocation->data, allocation->size);
    }
    spoilage_forget(&allocation->spoilage);
    alloc_free(allocation);
}

static Maker maker_of(MemoryKind kind) {
    return kind == MEMORY_DEVICE ? MADE_BY_MALLOC : MADE_BY_MALLOC_HOST;
}

static Status create(MemoryKind kind, bool is_checked, size_t size, int device, aclrtContext owner,
                     Allocation **result) {
    TRY(allocation_require_room(maker_of(kind), size, device));
    Allocation *made = alloc_bytes(sizeof *made);
    if (made == NULL) {
        return allocation_refuse_for_host(size);
    }
    *made = (Allocation){.size = size, .maker = maker_of(kind), .device = device, .owner = owner};
    void *seen = NULL;
    if (is_checked) {
        made->region = check_allocate(kind == MEMORY_DEVICE ? REGION_DEVICE : REGION_PINNED, size,
                                      &seen, &made->data);
    } else {
        seen = made->data = pages_acquire(size);
    }
    if (made->data == NULL) {
        alloc_free(made);
        return allocation_refuse_for_host(size);
    }
    made->address = (uintptr_t)seen;
    object_init(&made->object, free_allocation);
    *result = made;
    return ACL_SUCCESS;
}

Status memory_allocate(MemoryKind kind, size_t size, int device, aclrtContext owner,
                       void **address) {
    Allocation *made = NULL;
    TRY(create(kind, checking, size, device, owner, &made));
    void *seen = (void *)made->address; /* once published, it is any thread's to free */
    TRY(allocation_publish(made));
    *address = seen;
    return ACL_SUCCESS;
}

Status memory_allocate_own(size_t size, int device, aclrtContext owner, Allocation **allocation,
                           void **address) {
    TRY(create(MEMORY_DEVICE, false, size, device, owner, allocation));
    object_retain(&(*allocation)->object);
    *address = (*allocation)->data;
    return allocation_publish(*allocation);
}

Status memory_free(MemoryKind kind, void *address, const char *argument) {
    return allocation_free(maker_of(kind), address, argument);
}
