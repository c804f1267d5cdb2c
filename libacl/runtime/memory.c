#include "runtime/memory.h"

#include "base/alloc.h"
#include "base/pages.h"
#include "runtime/invalid_bytes.h"
#include "runtime/offers.h"
#include "runtime/prepared.h"
#include "runtime/registration.h"

void memory_discard(Allocation *allocation) {
    if (allocation->exported != NULL) {
        object_release(&allocation->exported->object);
    }
    invalid_bytes_forget(&allocation->invalid);
    alloc_free(allocation);
}

static void free_allocation(Object *object) {
    Allocation *allocation = (Allocation *)object;
    if (allocation->region != NULL) {
        check_discard(allocation->region);
    } else {
        pages_release(allocation->data, allocation->size);
    }
    memory_discard(allocation);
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
        seen = made->data =
            kind == MEMORY_DEVICE ? pages_acquire(size) : pages_acquire_pinned(size);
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

/* Freeing */

/* The caller gets the table's reference. */
static void withdraw(Allocation *allocation, bool by_program) {
    if (allocation->region != NULL) {
        check_freed(allocation->region, by_program);
    }
    if (allocation->exported != NULL) {
        offers_withdraw_of(allocation);
    }
    prepared_forget((AddressRange){allocation->address, allocation->address + allocation->size});
    registrations_forget(allocation->address, allocation->size);
    allocation_remove(allocation);
}

static Status check_free(const Allocation *allocation, Maker maker, void *address,
                         const char *argument) {
    static const struct {
        const char *what, *making, *freeing;
    } calls[] = {
        [MADE_BY_MALLOC] = {"device memory", "aclrtMalloc", "aclrtFree"},
        [MADE_BY_MALLOC_HOST] = {"pinned host memory", "aclrtMallocHost", "aclrtFreeHost"},
        [MADE_BY_IMPORT] = {"imported memory", "aclrtIpcMemImportByKey", "aclrtIpcMemClose"},
        [MADE_BY_RESERVE] = {"a reserved address", "aclrtReserveMemAddress",
                             "aclrtReleaseMemAddress"},
        [MADE_BY_PHYSICAL] = {"physical memory", "aclrtMallocPhysical", "aclrtFreePhysical"},
    };
    if (allocation == NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "%s (%p) was already freed, or is not from %s; free each allocation once",
                    argument, address, calls[maker].making);
    }
    if (allocation->maker != maker) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID, "%s (%p) is %s; call %s", argument, address,
                    calls[allocation->maker].what, calls[allocation->maker].freeing);
    }
    if (allocation->address != (uintptr_t)address) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "%s (%p) is inside an allocation; pass its start, %p", argument, address,
                    (void *)allocation->address);
    }
    return ACL_SUCCESS;
}

static Status free_at(Maker maker, void *address, const char *argument) {
    allocations_lock();
    Allocation *allocation = allocation_find((uintptr_t)address);
    Status status = check_free(allocation, maker, address, argument);
    if (status == ACL_SUCCESS) {
        withdraw(allocation, true);
    }
    allocations_unlock();
    if (status == ACL_SUCCESS) {
        object_release(&allocation->object);
    }
    return status;
}

Status memory_free_made_by(Maker maker, void *address, const char *argument) {
    Status status = free_at(maker, address, argument);
    if (status != ACL_SUCCESS && checking) {
        check_bad_free((uintptr_t)address);
    }
    return status;
}

Status memory_free(MemoryKind kind, void *address, const char *argument) {
    return memory_free_made_by(maker_of(kind), address, argument);
}

void memory_free_own(Allocation *allocation) {
    allocations_lock();
    if (allocation_find(allocation->address) == allocation) {
        withdraw(allocation, true);
        object_release(&allocation->object);
    }
    allocations_unlock();
    object_release(&allocation->object);
}

/* Frees the device memory that has this device or this owner, and with `all` everything. */
static void free_matching(int device, aclrtContext owner, bool all) {
    allocations_lock();
    for (Link *link = allocations_first(); link != NULL;) {
        Allocation *allocation = CONTAINER_OF(link, Allocation, link);
        link = link->next;
        if (all ||
            (allocation->maker != MADE_BY_MALLOC_HOST &&
             (allocation->device == device || (owner != NULL && allocation->owner == owner)))) {
            withdraw(allocation, false);
            object_release(&allocation->object);
        }
    }
    if (all) {
        registrations_forget(0, SIZE_MAX);
    }
    allocations_unlock();
}

void memory_free_owned_by(aclrtContext owner) {
    free_matching(-1, owner, false);
}

void memory_free_on_device(int device) {
    free_matching(device, NULL, false);
}

void memory_free_all(void) {
    free_matching(-1, NULL, true);
}
