#include "runtime/resolve.h"

#include "base/util.h"
#include "runtime/allocation.h"
#include "runtime/registration.h"
#include "runtime/state.h"

#include <inttypes.h>
#include <string.h>

static Status require_mapped(const MemoryUse *use, const Allocation *allocation, Status refusal) {
    if (allocation->maker == MADE_BY_PHYSICAL) {
        return FAIL_ARGUMENT(refusal, use->argument,
                             "(%p) is a handle of physical memory; pass where it is mapped",
                             (void *)use->address);
    }
    int64_t offset = (int64_t)(use->address - allocation->address);
    int64_t first = (offset + use->first) / GRANULE, end = ceil_div(offset + use->end, GRANULE);
    const uint8_t *hole = memchr(&allocation->granules[first], GRANULE_UNMAPPED, end - first);
    if (hole != NULL) {
        return FAIL_ARGUMENT(refusal, use->argument,
                             "(%p) reaches the reserved address %#" PRIxPTR ", where nothing is "
                             "mapped; call aclrtMapMem first",
                             (void *)use->address,
                             allocation->address +
                                 (uintptr_t)(hole - allocation->granules) * GRANULE);
    }
    return ACL_SUCCESS;
}

__attribute__((cold, noinline)) static Status
refuse_bounds(const MemoryUse *use, const Allocation *allocation, int64_t offset, Status refusal) {
    return FAIL_ARGUMENT(refusal, use->argument,
                         "covers bytes %" PRId64 " to %" PRId64 " from %p, which is %" PRId64
                         " bytes into an allocation of %zu bytes; allocate more or describe less",
                         use->first, use->end, (void *)use->address, offset, allocation->size);
}

static inline Status check_bounds(const MemoryUse *use, const Allocation *allocation,
                                  Status refusal) {
    int64_t offset = (int64_t)(use->address - allocation->address);
    if (use->first < -offset || use->end > (int64_t)allocation->size - offset) {
        return refuse_bounds(use, allocation, offset, refusal);
    }
    return allocation->maker >= MADE_BY_RESERVE ? require_mapped(use, allocation, refusal)
                                                : ACL_SUCCESS;
}

static void note_stray(const MemoryUse *use) {
    if (checking) {
        check_stray(use->argument, use->address, use->first, use->end);
    }
}

/* `allocation` is the pinned one around the address, or null. */
static const Registration *registration_of(const MemoryUse *use, const Allocation *allocation) {
    const Registration *found = registration_around(use);
    return found != NULL && (allocation == NULL || found->memory == allocation) ? found : NULL;
}

__attribute__((cold, noinline)) static Status locate_on_host(const MemoryUse *use, Status refusal,
                                                             Allocation **allocation) {
    const Registration *registered = registration_of(use, *allocation);
    if (registered != NULL && registered->is_mapped) {
        *allocation = registered->memory;
        return ACL_SUCCESS;
    }
    TRY(runtime_require_up());
    registered = registration_of(&(MemoryUse){.address = use->address, .end = 1}, *allocation);
    if (registered != NULL && registered->is_mapped) {
        const Allocation range = {.size = registered->size};
        return refuse_bounds(use, &range, (int64_t)(use->address - registered->address), refusal);
    }
    return FAIL_ARGUMENT(refusal, use->argument, "(%p) is %s; pass device memory from aclrtMalloc",
                         (void *)use->address,
                         *allocation != NULL || registered != NULL
                             ? "pinned host memory"
                             : "host memory, or device memory that was freed");
}

/* Gives null for an empty range. */
static inline Status locate(const MemoryUse *use, Status refusal, Allocation **allocation) {
    *allocation = NULL;
    if (use->first >= use->end) {
        return ACL_SUCCESS;
    }
    *allocation = allocation_find(use->address);
    if (*allocation == NULL || (*allocation)->maker == MADE_BY_MALLOC_HOST) {
        return locate_on_host(use, refusal, allocation);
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
    allocations_lock();
    for (size_t i = 0; i < count && status == ACL_SUCCESS; i++) {
        Allocation *allocation = NULL;
        status = locate(&uses[i], refusal, &allocation);
        if (status != ACL_SUCCESS) {
            note_stray(&uses[i]);
        }
    }
    allocations_unlock();
    return status;
}

Status memory_require_range(const void *address, size_t size, const char *argument) {
    MemoryUse use = {argument, (uintptr_t)address,
                     .end = size < INT64_MAX ? (int64_t)size : INT64_MAX};
    return memory_check(&use, 1, ACL_ERROR_RT_PARAM_INVALID);
}

int64_t memory_bytes_from(uintptr_t address) {
    allocations_lock();
    const Allocation *allocation = allocation_find(address);
    int64_t bytes =
        allocation != NULL ? (int64_t)(allocation->address + allocation->size - address) : 0;
    allocations_unlock();
    return bytes;
}

Status memory_resolve(MemoryUse *uses, size_t count, Status refusal) {
    Status status = ACL_SUCCESS;
    allocations_lock();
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
    allocations_unlock();
    return status;
}

bool memory_is_live(uintptr_t address) {
    allocations_lock();
    bool is_live = allocation_find(address) != NULL;
    allocations_unlock();
    return is_live;
}

Status memory_resolve_any(MemoryUse *use, MemoryKind *kind) {
    Status status = ACL_SUCCESS;
    allocations_lock();
    Allocation *allocation = allocation_find(use->address);
    bool is_on_device = allocation != NULL && allocation->maker != MADE_BY_MALLOC_HOST;
    const Registration *registered = is_on_device ? NULL : registration_of(use, allocation);
    if (registered != NULL) {
        *kind = registered->is_mapped ? MEMORY_MAPPED : MEMORY_PINNED;
        hold(use, registered->memory);
    } else if (allocation == NULL) {
        *kind = MEMORY_ORDINARY;
        use->allocation = NULL;
        use->data = (char *)use->address;
    } else {
        *kind = is_on_device ? MEMORY_DEVICE : MEMORY_PINNED;
        status = check_bounds(use, allocation, ACL_ERROR_RT_PARAM_INVALID);
        hold(use, status == ACL_SUCCESS ? allocation : NULL);
    }
    if (use->allocation == NULL) {
        note_stray(use);
    }
    allocations_unlock();
    return status;
}

Status memory_require_kept(const MemoryUse *uses, size_t count, const char *call) {
    Status status = ACL_SUCCESS;
    allocations_lock();
    for (const MemoryUse *use = uses; use < uses + count && status == ACL_SUCCESS; use++) {
        if (use->allocation == NULL) {
            continue;
        }
        bool is_freed = allocation_find(use->address) != use->allocation &&
                        registration_of(use, use->allocation) == NULL;
        if (is_freed || check_bounds(use, use->allocation, ACL_ERROR_FAILURE) != ACL_SUCCESS) {
            status =
                FAIL(ACL_ERROR_RT_PARAM_INVALID,
                     "%s (%p) of the captured %s was %s since; keep a graph's memory until "
                     "its last replay, or capture it again",
                     use->argument, (void *)use->address, call, is_freed ? "freed" : "unmapped");
            note_stray(use);
        }
    }
    allocations_unlock();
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

bool memory_is_on_host(const MemoryUse *use) {
    return use->allocation != NULL && use->allocation->maker == MADE_BY_MALLOC_HOST;
}

int memory_device(const MemoryUse *use) {
    if (use->allocation == NULL || memory_is_on_host(use)) {
        return -1;
    }
    if (use->allocation->maker != MADE_BY_RESERVE) {
        return use->allocation->device;
    }
    uint64_t devices = use->allocation->mapped_devices;
    return __builtin_popcountll(devices) == 1 ? __builtin_ctzll(devices) : -1;
}

Region *memory_region(const MemoryUse *use) {
    return use->allocation != NULL ? use->allocation->region : NULL;
}
