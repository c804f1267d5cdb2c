#include "runtime/registration.h"

#include "base/alloc.h"
#include "base/host_range.h"
#include "runtime/stream.h"

#include <search.h>

static void *tree; /* by address, under the allocations' lock */

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right) {
    const Registration *a = left, *b = right;
    if (a->address < b->address) {
        return b->address - a->address < a->size ? 0 : -1;
    }
    return a->address - b->address < b->size ? 0 : 1;
}

static Registration *find(uintptr_t address, size_t size) {
    Registration **node = tfind(&(Registration){.address = address, .size = size}, &tree, compare);
    return node != NULL ? *node : NULL;
}

const Registration *registration_around(const MemoryUse *use) {
    const Registration *found = find(use->address, 1);
    if (found == NULL) {
        return NULL;
    }
    int64_t offset = (int64_t)(use->address - found->address);
    return use->first >= -offset && use->end <= (int64_t)found->size - offset ? found : NULL;
}

/* Beginning */

static void free_record(Object *object) {
    alloc_free(object);
}

static Status hold_ordinary(Registration *made) {
    TRY(host_range_require("ptr", (void *)made->address, made->size));
    for (Link *link = allocations_first(); link != NULL; link = link->next) {
        const Allocation *other = CONTAINER_OF(link, Allocation, link);
        if (other->address - made->address < made->size) {
            return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                        "the %zu bytes at ptr (%p) run into the allocation at %p; register less",
                        made->size, (void *)made->address, (void *)other->address);
        }
    }
    made->memory = alloc_bytes(sizeof *made->memory);
    if (made->memory == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *made->memory = (Allocation){.address = made->address,
                                 .size = made->size,
                                 .data = (char *)made->address,
                                 .maker = MADE_BY_MALLOC_HOST};
    object_init(&made->memory->object, free_record);
    made->is_ordinary = true;
    return ACL_SUCCESS;
}

static Status hold_pinned(Registration *made, Allocation *around) {
    if (around->maker != MADE_BY_MALLOC_HOST) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID, "ptr (%p) is device memory; pass host memory",
                    (void *)made->address);
    }
    if (made->size > around->address + around->size - made->address) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "the %zu bytes at ptr (%p) run past the end of its allocation of %zu bytes; "
                    "register less",
                    made->size, (void *)made->address, around->size);
    }
    object_retain(&around->object);
    made->memory = around;
    return ACL_SUCCESS;
}

static Status insert(Registration *made) {
    Allocation *around = allocation_find(made->address);
    TRY(around != NULL ? hold_pinned(made, around) : hold_ordinary(made));
    Registration **node = tsearch(made, &tree, compare);
    if (node != NULL && *node == made) {
        return ACL_SUCCESS;
    }
    object_release(&made->memory->object);
    return node == NULL ? OUT_OF_HOST_MEMORY()
                        : FAIL(ACL_ERROR_RT_PARAM_INVALID,
                               "the %zu bytes at ptr (%p) overlap those registered at %p; call "
                               "aclrtHostUnregister first",
                               made->size, (void *)made->address, (void *)(*node)->address);
}

Status registration_begin(void *address, size_t size, bool is_mapped) {
    Registration *made = alloc_bytes(sizeof *made);
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *made = (Registration){.address = (uintptr_t)address, .size = size, .is_mapped = is_mapped};
    allocations_lock();
    Status status = insert(made);
    allocations_unlock();
    if (status != ACL_SUCCESS) {
        alloc_free(made);
    } else if (checking && is_mapped) {
        check_host_mapped();
    }
    return status;
}

/* Ending */

/* The caller gets the reference to its memory. */
static Allocation *withdraw(Registration *registration) {
    Allocation *memory = registration->memory;
    allocations_note_loss();
    tdelete(registration, &tree, compare);
    alloc_free(registration);
    return memory;
}

void registrations_forget(uintptr_t address, size_t size) {
    for (Registration *found = find(address, size); found != NULL; found = find(address, size)) {
        object_release(&withdraw(found)->object);
    }
}

static Status wait_for_users(const Allocation *memory) {
    if (atomic_load(&memory->object.references) == 1) {
        return ACL_SUCCESS;
    }
    LOCK_RUNTIME();
    return streams_let_finish();
}

Status registration_end(void *address) {
    allocations_lock();
    Registration *found = find((uintptr_t)address, 1);
    bool is_start = found != NULL && found->address == (uintptr_t)address;
    bool is_ordinary = is_start && found->is_ordinary;
    Allocation *memory = is_start ? withdraw(found) : NULL;
    allocations_unlock();
    if (memory == NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "ptr (%p) is not the start of registered memory; pass what aclrtHostRegister "
                    "was given, once",
                    address);
    }
    Status status = is_ordinary ? wait_for_users(memory) : ACL_SUCCESS;
    object_release(&memory->object);
    return status;
}
