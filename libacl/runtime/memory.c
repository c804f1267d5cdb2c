#include "runtime/memory.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "base/settings.h"
#include "runtime/list.h"
#include "runtime/pages.h"
#include "runtime/state.h"

#include <inttypes.h>
#include <pthread.h>
#include <search.h>

struct Allocation {
    Object object;     /* its destroy call knows how the bytes were got */
    uintptr_t address; /* where the program sees the bytes */
    size_t size;
    char *data; /* where the library reaches them, which need not be `address` */
    MemoryKind kind;
    int device;
    aclrtContext owner;
    Link link;
};

enum { CACHE_BITS = 8, CACHE_SIZE = 1 << CACHE_BITS };

static Lock lock;
static void *tree; /* of live allocations, by address */
static List live;
static Allocation *cache[CACHE_SIZE]; /* by a hash of the address that was last looked up */
static size_t in_use[MAX_DEVICES];

static void reset_lock(void) {
    lock.state = LOCK_OPEN;
}

__attribute__((constructor)) static void reset_lock_after_fork(void) {
    pthread_atfork(NULL, NULL, reset_lock);
}

/* The table */

/* Ranges that overlap are equal, so a range of one byte finds the allocation around it. */
static int compare(const void *left, const void *right) {
    const Allocation *a = left, *b = right;
    if (a->address < b->address) {
        return b->address - a->address < a->size ? 0 : -1;
    }
    return a->address - b->address < b->size ? 0 : 1;
}

static Allocation *find(uintptr_t address) {
    Allocation **cached = &cache[address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - CACHE_BITS)];
    if (*cached == NULL || address - (*cached)->address >= (*cached)->size) {
        Allocation **node = tfind(&(Allocation){.address = address, .size = 1}, &tree, compare);
        if (node == NULL) {
            return NULL;
        }
        *cached = *node;
    }
    return *cached;
}

/* The caller gets the table's reference. */
static void withdraw(Allocation *allocation) {
    tdelete(allocation, &tree, compare);
    list_remove(&live, &allocation->link);
    for (int i = 0; i < CACHE_SIZE; i++) {
        cache[i] = cache[i] == allocation ? NULL : cache[i];
    }
    if (allocation->kind == MEMORY_DEVICE) {
        in_use[allocation->device] -= allocation->size;
    }
}

/* Resolving */

static Status check_bounds(const MemoryUse *use, const Allocation *allocation, Status refusal) {
    int64_t offset = (int64_t)(use->address - allocation->address);
    if (use->first < -offset || use->end > (int64_t)allocation->size - offset) {
        return FAIL(refusal,
                    "%s covers bytes %" PRId64 " to %" PRId64 " from %p, which is %" PRId64
                    " bytes into an allocation of %zu bytes; allocate more or describe less",
                    use->argument, use->first, use->end, (void *)use->address, offset,
                    allocation->size);
    }
    return ACL_SUCCESS;
}

/* Gives null for an empty range. */
static Status locate(const MemoryUse *use, Status refusal, Allocation **allocation) {
    *allocation = NULL;
    if (use->first >= use->end) {
        return ACL_SUCCESS;
    }
    *allocation = find(use->address);
    if (*allocation == NULL || (*allocation)->kind != MEMORY_DEVICE) {
        TRY(runtime_require_up());
        return FAIL(refusal, "%s (%p) is %s; pass device memory from aclrtMalloc", use->argument,
                    (void *)use->address,
                    *allocation != NULL ? "pinned host memory"
                                        : "host memory, or device memory that was freed");
    }
    return check_bounds(use, *allocation, refusal);
}

static void hold(MemoryUse *use, Allocation *allocation) {
    use->allocation = allocation;
    use->data = NULL;
    if (allocation != NULL) {
        object_retain(&allocation->object);
        use->data = allocation->data + (use->address - allocation->address);
    }
}

Status memory_check(const MemoryUse *uses, size_t count, Status refusal) {
    Status status = ACL_SUCCESS;
    lock_acquire(&lock);
    for (size_t i = 0; i < count && status == ACL_SUCCESS; i++) {
        Allocation *allocation = NULL;
        status = locate(&uses[i], refusal, &allocation);
    }
    lock_release(&lock);
    return status;
}

Status memory_resolve(MemoryUse *uses, size_t count, Status refusal) {
    Status status = ACL_SUCCESS;
    lock_acquire(&lock);
    for (size_t i = 0; i < count && status == ACL_SUCCESS; i++) {
        Allocation *allocation = NULL;
        status = locate(&uses[i], refusal, &allocation);
        if (status == ACL_SUCCESS) {
            hold(&uses[i], allocation);
        } else {
            memory_release(uses, i);
        }
    }
    lock_release(&lock);
    return status;
}

Status memory_resolve_any(MemoryUse *use, MemoryKind *kind) {
    Status status = ACL_SUCCESS;
    lock_acquire(&lock);
    Allocation *allocation = find(use->address);
    if (allocation == NULL) {
        *kind = MEMORY_ORDINARY;
        use->allocation = NULL;
        use->data = (char *)use->address;
    } else {
        *kind = allocation->kind;
        status = check_bounds(use, allocation, ACL_ERROR_RT_PARAM_INVALID);
        hold(use, status == ACL_SUCCESS ? allocation : NULL);
    }
    lock_release(&lock);
    return status;
}

void memory_release(MemoryUse *uses, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (uses[i].allocation != NULL) {
            object_release(&uses[i].allocation->object);
            uses[i].allocation = NULL;
        }
    }
}

/* Allocating and freeing */

static void free_allocation(Object *object) {
    Allocation *allocation = (Allocation *)object;
    pages_release(allocation->data, allocation->size);
    alloc_free(allocation);
}

size_t memory_available(int device) {
    lock_acquire(&lock);
    size_t available = settings()->device_memory - in_use[device];
    lock_release(&lock);
    return available;
}

static Status require_room(MemoryKind kind, size_t size, int device, size_t available) {
    if (kind == MEMORY_DEVICE && size > available) {
        return FAIL(ACL_ERROR_RT_MEMORY_ALLOCATION,
                    "out of memory: size is %zu bytes, but device %d has %zu of %zu free; free "
                    "some, or raise PYACL_DEVICE_MEMORY",
                    size, device, available, settings()->device_memory);
    }
    return ACL_SUCCESS;
}

static Status host_has_no_room(size_t size) {
    return FAIL(ACL_ERROR_RT_MEMORY_ALLOCATION,
                "out of memory: size is %zu bytes, which the host cannot supply; free some", size);
}

static Status publish(Allocation *made) {
    TRY(require_room(made->kind, made->size, made->device,
                     settings()->device_memory - in_use[made->device]));
    if (alloc_should_fail() || tsearch(made, &tree, compare) == NULL) {
        return host_has_no_room(made->size);
    }
    list_add(&live, &made->link);
    if (made->kind == MEMORY_DEVICE) {
        in_use[made->device] += made->size;
    }
    return ACL_SUCCESS;
}

Status memory_allocate(MemoryKind kind, size_t size, int device, aclrtContext owner,
                       void **address) {
    /* Checked again on publishing: the bytes are got outside the lock. */
    TRY(require_room(kind, size, device, memory_available(device)));
    Allocation *made = alloc_bytes(sizeof *made);
    char *data = made != NULL ? pages_acquire(size) : NULL;
    if (data == NULL) {
        alloc_free(made);
        return host_has_no_room(size);
    }
    *made = (Allocation){.address = (uintptr_t)data,
                         .size = size,
                         .data = data,
                         .kind = kind,
                         .device = device,
                         .owner = owner};
    object_init(&made->object, free_allocation);
    lock_acquire(&lock);
    Status status = publish(made);
    lock_release(&lock);
    if (status == ACL_SUCCESS) {
        *address = data;
    } else {
        object_release(&made->object);
    }
    return status;
}

static Status check_free(const Allocation *allocation, MemoryKind kind, void *address,
                         const char *argument) {
    if (allocation == NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "%s (%p) was already freed, or is not from %s; free each allocation once",
                    argument, address, kind == MEMORY_DEVICE ? "aclrtMalloc" : "aclrtMallocHost");
    }
    if (allocation->kind != kind) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID, "%s (%p) is %s", argument, address,
                    kind == MEMORY_DEVICE ? "pinned host memory; call aclrtFreeHost"
                                          : "device memory; call aclrtFree");
    }
    if (allocation->address != (uintptr_t)address) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "%s (%p) is inside an allocation; pass its start, %p", argument, address,
                    (void *)allocation->address);
    }
    return ACL_SUCCESS;
}

Status memory_free(MemoryKind kind, void *address, const char *argument) {
    lock_acquire(&lock);
    Allocation *allocation = find((uintptr_t)address);
    Status status = check_free(allocation, kind, address, argument);
    if (status == ACL_SUCCESS) {
        withdraw(allocation);
    }
    lock_release(&lock);
    if (status == ACL_SUCCESS) {
        object_release(&allocation->object);
    }
    return status;
}

/* Frees the device memory that has this device or this owner, and with `all` everything. */
static void free_matching(int device, aclrtContext owner, bool all) {
    lock_acquire(&lock);
    for (Link *link = live.first; link != NULL;) {
        Allocation *allocation = CONTAINER_OF(link, Allocation, link);
        link = link->next;
        if (all || (allocation->kind == MEMORY_DEVICE &&
                    (allocation->device == device || allocation->owner == owner))) {
            withdraw(allocation);
            object_release(&allocation->object);
        }
    }
    lock_release(&lock);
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
