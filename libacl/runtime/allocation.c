#include "runtime/allocation.h"

#include "base/alloc.h"
#include "base/fork_order.h"
#include "base/lock.h"
#include "runtime/usage.h"
#include "settings/settings.h"
#include "tools/trace.h"

#include <pthread.h>
#include <search.h>

enum { CACHE_BITS = 8, CACHE_SIZE = 1 << CACHE_BITS };

static Lock lock;
static void *tree; /* of live allocations, by address */
static List live;
static Allocation *cache[CACHE_SIZE]; /* by a hash of the address that was last looked up */
static size_t in_use[MAX_DEVICES], most_in_use[MAX_DEVICES];
static _Atomic uint64_t losses;

__attribute__((constructor(FORK_ALLOCATIONS))) static void keep_table_whole_across_fork(void) {
    pthread_atfork(allocations_lock, allocations_unlock, allocations_unlock);
}

void allocations_lock(void) {
    lock_acquire(&lock);
}

void allocations_unlock(void) {
    lock_release(&lock);
}

static bool takes_device_memory(Maker maker) {
    return maker == MADE_BY_MALLOC || maker == MADE_BY_PHYSICAL;
}

static void set_in_use(int device, size_t bytes) {
    in_use[device] = bytes;
    most_in_use[device] = bytes > most_in_use[device] ? bytes : most_in_use[device];
    usage_set_memory(device, bytes);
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

uint64_t allocations_losses(void) {
    return losses;
}

size_t allocations_room(int device) {
    lock_acquire(&lock);
    size_t available = settings()->device_memory - in_use[device];
    lock_release(&lock);
    return available;
}

void allocations_usage(int device, uint64_t *now, uint64_t *most) {
    lock_acquire(&lock);
    *now = in_use[device];
    *most = most_in_use[device];
    lock_release(&lock);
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
    return require_room(maker, size, device, allocations_room(device));
}

/* A context's handle ends before its memory is freed, so nothing can slip in after that. */
static Status require_owner(const Allocation *made) {
    handles_lock();
    bool is_live = made->owner == NULL || handle_find(made->owner) != NULL;
    handles_unlock();
    return is_live ? ACL_SUCCESS
                   : FAIL(ACL_ERROR_RT_CONTEXT_NULL,
                          "this thread's context was destroyed during the call; call "
                          "aclrtSetDevice or aclrtSetCurrentContext on it");
}

/* Checks again, since the bytes were got outside the lock. */
static Status insert(Allocation *made) {
    TRY(require_owner(made));
    if (!made->is_imported) {
        TRY(require_room(made->maker, made->size, made->device,
                         settings()->device_memory - in_use[made->device]));
    }
    if (tsearch(made, &tree, compare) == NULL) {
        return allocation_refuse_for_host(made->size);
    }
    list_add(&live, &made->link);
    if (takes_device_memory(made->maker) && !made->is_imported) {
        set_in_use(made->device, in_use[made->device] + made->size);
    }
    return ACL_SUCCESS;
}

Status allocation_require_live(const Allocation *allocation) {
    return allocation_find(allocation->address) == allocation
               ? ACL_SUCCESS
               : FAIL(ACL_ERROR_RT_PARAM_INVALID,
                      "the memory at %p was freed during the call; keep it until the call returns",
                      (void *)allocation->address);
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

void allocation_remove(Allocation *allocation) {
    allocations_note_loss();
    tdelete(allocation, &tree, compare);
    list_remove(&live, &allocation->link);
    for (int i = 0; i < CACHE_SIZE; i++) {
        cache[i] = cache[i] == allocation ? NULL : cache[i];
    }
    if (takes_device_memory(allocation->maker) && !allocation->is_imported) {
        set_in_use(allocation->device, in_use[allocation->device] - allocation->size);
    }
}

Link *allocations_first(void) {
    return live.first;
}
