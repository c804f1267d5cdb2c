#include "runtime/memory.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "base/pages.h"
#include "base/settings.h"
#include "base/util.h"
#include "runtime/allocation.h"
#include "runtime/state.h"
#include "tools/trace.h"

#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <string.h>

enum { CACHE_BITS = 8, CACHE_SIZE = 1 << CACHE_BITS };

static Lock lock;
static void *tree; /* of live allocations, by address */
static List live;
static Allocation *cache[CACHE_SIZE]; /* by a hash of the address that was last looked up */
static size_t in_use[MAX_DEVICES];
static _Atomic uint64_t losses;

static void reset_lock(void) {
    lock.state = LOCK_OPEN;
}

__attribute__((constructor)) static void reset_lock_after_fork(void) {
    pthread_atfork(NULL, NULL, reset_lock);
}

void allocations_lock(void) {
    lock_acquire(&lock);
}

void allocations_unlock(void) {
    lock_release(&lock);
}

/* The table */

static bool takes_device_memory(Maker maker) {
    return maker == MADE_BY_MALLOC || maker == MADE_BY_PHYSICAL;
}

static void set_in_use(int device, size_t bytes) {
    in_use[device] = bytes;
    if (tracing) {
        trace_memory(device, bytes);
    }
}

/* Ranges that overlap are equal, so a range of one byte finds the allocation around it. */
static int compare(const void *left, const void *right) {
    const Allocation *a = left, *b = right;
    if (a->address < b->address) {
        return b->address - a->address < a->size ? 0 : -1;
    }
    return a->address - b->address < b->size ? 0 : 1;
}

Allocation *allocation_find(uintptr_t address) {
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

void allocations_note_loss(void) {
    losses++;
}

uint64_t memory_losses(void) {
    return losses;
}

/* The caller gets the table's reference. */
static void withdraw(Allocation *allocation, bool by_program) {
    if (allocation->region != NULL) {
        check_freed(allocation->region, by_program);
    }
    allocations_note_loss();
    tdelete(allocation, &tree, compare);
    list_remove(&live, &allocation->link);
    for (int i = 0; i < CACHE_SIZE; i++) {
        cache[i] = cache[i] == allocation ? NULL : cache[i];
    }
    if (takes_device_memory(allocation->maker)) {
        set_in_use(allocation->device, in_use[allocation->device] - allocation->size);
    }
}

/* Resolving */

static Status require_mapped(const MemoryUse *use, const Allocation *allocation, Status refusal) {
    if (allocation->maker == MADE_BY_PHYSICAL) {
        return FAIL(refusal, "%s (%p) is a handle of physical memory; pass where it is mapped",
                    use->argument, (void *)use->address);
    }
    int64_t offset = (int64_t)(use->address - allocation->address);
    int64_t first = (offset + use->first) / GRANULE, end = ceil_div(offset + use->end, GRANULE);
    const uint8_t *hole = memchr(&allocation->granules[first], GRANULE_UNMAPPED, end - first);
    if (hole != NULL) {
        return FAIL(refusal,
                    "%s (%p) reaches the reserved address %#" PRIxPTR ", where nothing is "
                    "mapped; call aclrtMapMem first",
                    use->argument, (void *)use->address,
                    allocation->address + (uintptr_t)(hole - allocation->granules) * GRANULE);
    }
    return ACL_SUCCESS;
}

static Status check_bounds(const MemoryUse *use, const Allocation *allocation, Status refusal) {
    int64_t offset = (int64_t)(use->address - allocation->address);
    if (use->first < -offset || use->end > (int64_t)allocation->size - offset) {
        return FAIL(refusal,
                    "%s covers bytes %" PRId64 " to %" PRId64 " from %p, which is %" PRId64
                    " bytes into an allocation of %zu bytes; allocate more or describe less",
                    use->argument, use->first, use->end, (void *)use->address, offset,
                    allocation->size);
    }
    return allocation->maker >= MADE_BY_RESERVE ? require_mapped(use, allocation, refusal)
                                                : ACL_SUCCESS;
}

static void note_stray(const MemoryUse *use) {
    if (checking) {
        check_stray(use->argument, use->address, use->first, use->end);
    }
}

/* Gives null for an empty range. */
static Status locate(const MemoryUse *use, Status refusal, Allocation **allocation) {
    *allocation = NULL;
    if (use->first >= use->end) {
        return ACL_SUCCESS;
    }
    *allocation = allocation_find(use->address);
    if (*allocation == NULL || (*allocation)->maker == MADE_BY_MALLOC_HOST) {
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
        if (status != ACL_SUCCESS) {
            note_stray(&uses[i]);
        }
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
            note_stray(&uses[i]);
            memory_release(uses, i);
        }
    }
    lock_release(&lock);
    return status;
}

Status memory_resolve_any(MemoryUse *use, MemoryKind *kind) {
    Status status = ACL_SUCCESS;
    lock_acquire(&lock);
    Allocation *allocation = allocation_find(use->address);
    if (allocation == NULL) {
        *kind = MEMORY_ORDINARY;
        use->allocation = NULL;
        use->data = (char *)use->address;
    } else {
        *kind = allocation->maker == MADE_BY_MALLOC_HOST ? MEMORY_PINNED : MEMORY_DEVICE;
        status = check_bounds(use, allocation, ACL_ERROR_RT_PARAM_INVALID);
        hold(use, status == ACL_SUCCESS ? allocation : NULL);
    }
    if (use->allocation == NULL) {
        note_stray(use);
    }
    lock_release(&lock);
    return status;
}

Status memory_require_kept(const MemoryUse *uses, size_t count, const char *call) {
    Status status = ACL_SUCCESS;
    lock_acquire(&lock);
    for (const MemoryUse *use = uses; use < uses + count && status == ACL_SUCCESS; use++) {
        if (use->allocation == NULL) {
            continue;
        }
        bool is_freed = allocation_find(use->address) != use->allocation;
        if (is_freed || check_bounds(use, use->allocation, ACL_ERROR_FAILURE) != ACL_SUCCESS) {
            status =
                FAIL(ACL_ERROR_RT_PARAM_INVALID,
                     "%s (%p) of the captured %s was %s since; keep a graph's memory until "
                     "its last replay, or capture it again",
                     use->argument, (void *)use->address, call, is_freed ? "freed" : "unmapped");
            note_stray(use);
        }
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

Region *memory_region(const MemoryUse *use) {
    return use->allocation != NULL ? use->allocation->region : NULL;
}

/* Allocating and freeing */

static void free_allocation(Object *object) {
    Allocation *allocation = (Allocation *)object;
    if (allocation->region != NULL) {
        check_discard(allocation->region);
    } else {
        pages_release(allocation->data, allocation->size);
    }
    alloc_free(allocation);
}

size_t memory_available(int device) {
    lock_acquire(&lock);
    size_t available = settings()->device_memory - in_use[device];
    lock_release(&lock);
    return available;
}

static Status require_room(Maker maker, size_t size, int device, size_t available) {
    if (takes_device_memory(maker) && size > available) {
        return FAIL(ACL_ERROR_RT_MEMORY_ALLOCATION,
                    "out of memory: size is %zu bytes, but device %d has %zu of %zu free; free "
                    "some, or raise PYACL_DEVICE_MEMORY",
                    size, device, available, settings()->device_memory);
    }
    return ACL_SUCCESS;
}

Status allocation_require_room(Maker maker, size_t size, int device) {
    return require_room(maker, size, device, memory_available(device));
}

Status allocation_refuse_for_host(size_t size) {
    return FAIL(ACL_ERROR_RT_MEMORY_ALLOCATION,
                "out of memory: size is %zu bytes, which the host cannot supply; free some", size);
}

/* The room is checked again, since the bytes were got outside the lock. */
static Status insert(Allocation *made) {
    TRY(require_room(made->maker, made->size, made->device,
                     settings()->device_memory - in_use[made->device]));
    if (alloc_should_fail() || tsearch(made, &tree, compare) == NULL) {
        return allocation_refuse_for_host(made->size);
    }
    list_add(&live, &made->link);
    if (takes_device_memory(made->maker)) {
        set_in_use(made->device, in_use[made->device] + made->size);
    }
    return ACL_SUCCESS;
}

Status allocation_publish(Allocation *made) {
    lock_acquire(&lock);
    Status status = insert(made);
    lock_release(&lock);
    if (status != ACL_SUCCESS) {
        object_release(&made->object);
    }
    return status;
}

static Maker maker_of(MemoryKind kind) {
    return kind == MEMORY_DEVICE ? MADE_BY_MALLOC : MADE_BY_MALLOC_HOST;
}

static Status allocate(MemoryKind kind, bool is_checked, size_t size, int device,
                       aclrtContext owner, void **address) {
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
    TRY(allocation_publish(made));
    *address = seen;
    return ACL_SUCCESS;
}

Status memory_allocate(MemoryKind kind, size_t size, int device, aclrtContext owner,
                       void **address) {
    return allocate(kind, checking, size, device, owner, address);
}

Status memory_allocate_own(size_t size, int device, aclrtContext owner, void **address) {
    return allocate(MEMORY_DEVICE, false, size, device, owner, address);
}

static Status check_free(const Allocation *allocation, Maker maker, void *address,
                         const char *argument) {
    static const struct {
        const char *what, *making, *freeing;
    } calls[] = {
        [MADE_BY_MALLOC] = {"device memory", "aclrtMalloc", "aclrtFree"},
        [MADE_BY_MALLOC_HOST] = {"pinned host memory", "aclrtMallocHost", "aclrtFreeHost"},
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
    lock_acquire(&lock);
    Allocation *allocation = allocation_find((uintptr_t)address);
    Status status = check_free(allocation, maker, address, argument);
    if (status == ACL_SUCCESS) {
        withdraw(allocation, true);
    }
    lock_release(&lock);
    if (status == ACL_SUCCESS) {
        object_release(&allocation->object);
    }
    return status;
}

Status allocation_free(Maker maker, void *address, const char *argument) {
    Status status = free_at(maker, address, argument);
    if (status != ACL_SUCCESS && checking) {
        check_bad_free((uintptr_t)address);
    }
    return status;
}

void memory_free_own(void *address) {
    free_at(MADE_BY_MALLOC, address, "workspace");
}

Status memory_free(MemoryKind kind, void *address, const char *argument) {
    return allocation_free(maker_of(kind), address, argument);
}

/* Frees the device memory that has this device or this owner, and with `all` everything. */
static void free_matching(int device, aclrtContext owner, bool all) {
    lock_acquire(&lock);
    for (Link *link = live.first; link != NULL;) {
        Allocation *allocation = CONTAINER_OF(link, Allocation, link);
        link = link->next;
        if (all ||
            (allocation->maker != MADE_BY_MALLOC_HOST &&
             (allocation->device == device || (owner != NULL && allocation->owner == owner)))) {
            withdraw(allocation, false);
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
