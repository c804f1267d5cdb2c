#include "base/handles.h"

#include "base/alloc.h"
#include "base/fork_order.h"
#include "base/lock.h"

#include <pthread.h>

/* From the top of a handle: 0b01, 6 bits of kind, 28 of generation, 28 of slot. The mark keeps
 * handles clear of user-space addresses and positive as signed integers. */
enum { SLOT_BITS = 28, GENERATION_BITS = 28, KIND_SHIFT = SLOT_BITS + GENERATION_BITS };
enum { MARK = 0x40, MAX_SLOTS = 1 << SLOT_BITS, GENERATIONS = 1 << GENERATION_BITS };

/* Kept for users' kernels, which get their handle when it is too late to refuse the launch. */
enum { SPARE_SLOTS = 128 };

typedef struct Slot {
    Object *object; /* null while the slot is free */
    uint32_t generation;
    union {
        HandleKind kind;
        uint32_t next_free; /* index + 1, or 0 at the end of the list */
    };
} Slot;

static const struct {
    const char *name;
    Status when_null;
} kinds[HANDLE_KIND_COUNT] = {
    [HANDLE_CONTEXT] = {"aclrtContext", ACL_ERROR_INVALID_PARAM},
    [HANDLE_STREAM] = {"aclrtStream", ACL_ERROR_INVALID_PARAM},
    [HANDLE_EVENT] = {"aclrtEvent", ACL_ERROR_INVALID_PARAM},
    [HANDLE_GRAPH] = {"aclmdlRI", ACL_ERROR_INVALID_PARAM},
    [HANDLE_COMM] = {"HcclComm", ACL_ERROR_INVALID_PARAM},
    [HANDLE_TENSOR] = {"aclTensor", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_SCALAR] = {"aclScalar", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_INT_ARRAY] = {"aclIntArray", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_FLOAT_ARRAY] = {"aclFloatArray", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_BOOL_ARRAY] = {"aclBoolArray", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_TENSOR_LIST] = {"aclTensorList", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_SCALAR_LIST] = {"aclScalarList", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_OPERATOR] = {"pyaclOperator", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_CALL] = {"pyaclCall", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_HOLD] = {"pyaclHold", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_EXECUTOR] = {"aclOpExecutor", ACLNN_ERR_PARAM_NULLPTR},
    [HANDLE_TENSOR_DESC] = {"aclTensorDesc", ACL_ERROR_INVALID_PARAM},
    [HANDLE_DATA_BUFFER] = {"aclDataBuffer", ACL_ERROR_INVALID_PARAM},
    [HANDLE_OP_ATTR] = {"aclopAttr", ACL_ERROR_INVALID_PARAM},
    [HANDLE_OP_HANDLE] = {"aclopHandle", ACL_ERROR_INVALID_PARAM},
    [HANDLE_TASK_GROUP] = {"aclrtTaskGrp", ACL_ERROR_INVALID_PARAM},
};

static Lock lock;
static Slot *slots;
static uint32_t slot_count, slot_capacity, live_count, first_free;
static const HandleObserver *observer;

void handles_lock(void) {
    lock_acquire(&lock);
}

void handles_unlock(void) {
    lock_release(&lock);
}

__attribute__((constructor(FORK_HANDLES))) static void keep_table_whole_across_fork(void) {
    pthread_atfork(handles_lock, handles_unlock, handles_unlock);
}

void object_free(Object *object) {
    alloc_free(object);
}

static bool grow(void) {
    uint32_t capacity = slot_capacity > 0 ? slot_capacity * 2 : 256;
    Slot *grown = capacity <= MAX_SLOTS ? alloc_resize(slots, capacity, sizeof *slots) : NULL;
    if (grown != NULL) {
        slots = grown;
        slot_capacity = capacity;
    }
    return grown != NULL;
}

static Slot *take_slot(HandleKind kind) {
    if (live_count + (kind == HANDLE_CALL ? 0 : SPARE_SLOTS) >= slot_capacity && !grow()) {
        return NULL;
    }
    live_count++;
    if (first_free != 0) {
        Slot *slot = &slots[first_free - 1];
        first_free = slot->next_free;
        return slot;
    }
    slots[slot_count].generation = 0;
    return &slots[slot_count++];
}

Status handle_publish(Object *object, HandleKind kind, void **handle) {
    handles_lock();
    Slot *slot = take_slot(kind);
    if (slot != NULL) {
        slot->object = object;
        slot->kind = kind;
        *handle = (void *)((uintptr_t)(MARK | kind) << KIND_SHIFT |
                           (uintptr_t)slot->generation << SLOT_BITS | (uintptr_t)(slot - slots));
    }
    handles_unlock();
    if (slot == NULL) {
        object_release(object);
        return OUT_OF_HOST_MEMORY();
    }
    if (observer != NULL) {
        observer->published(*handle, kind);
    }
    return ACL_SUCCESS;
}

static uint32_t slot_index(const void *handle) {
    return (uintptr_t)handle % MAX_SLOTS;
}

size_t handle_slot(const void *handle) {
    return slot_index(handle);
}

const char *handle_kind_name(HandleKind kind) {
    return kinds[kind].name;
}

void handles_observe(const HandleObserver *given) {
    observer = given;
}

static Status explain(const void *handle, HandleKind kind, const char *argument) {
    const char *wanted = kinds[kind].name;
    if (handle == NULL) {
        return FAIL(kinds[kind].when_null, "%s is null; pass an %s", argument, wanted);
    }
    uintptr_t given = ((uintptr_t)handle >> KIND_SHIFT) - MARK;
    if (given >= HANDLE_KIND_COUNT || slot_index(handle) >= slot_count) {
        return FAIL(ACL_ERROR_RT_INVALID_HANDLE,
                    "%s (%p) is not a handle from this runtime; pass an %s that it created",
                    argument, handle, wanted);
    }
    if (given != kind) {
        return FAIL(ACL_ERROR_RT_INVALID_HANDLE, "%s (%p) is an %s; pass an %s", argument, handle,
                    kinds[given].name, wanted);
    }
    return FAIL(ACL_ERROR_RT_INVALID_HANDLE, "%s (%p) is an %s that was already destroyed; %s",
                argument, handle, wanted,
                kind == HANDLE_EXECUTOR
                    ? "a launch frees its executor, so plan again or make it repeatable"
                    : "use a handle only until it, or its owner, is destroyed");
}

__attribute__((cold, noinline)) static Status refuse(const void *handle, HandleKind kind,
                                                     const char *argument) {
    Status status = explain(handle, kind, argument);
    if (observer != NULL && handle != NULL) {
        observer->refused(handle, argument);
    }
    return status;
}

Object *handle_find(const void *handle) {
    uintptr_t bits = (uintptr_t)handle;
    if (slot_index(handle) >= slot_count) {
        return NULL;
    }
    const Slot *slot = &slots[slot_index(handle)];
    bool matches = bits >> KIND_SHIFT == (MARK | slot->kind) &&
                   slot->generation == (bits >> SLOT_BITS) % GENERATIONS;
    return matches ? slot->object : NULL;
}

Object *handle_find_kind(const void *handle, HandleKind kind) {
    return (uintptr_t)handle >> KIND_SHIFT == (MARK | kind) ? handle_find(handle) : NULL;
}

Status handle_peek(const void *handle, HandleKind kind, const char *argument, Object **object) {
    Object *found = handle_find_kind(handle, kind);
    if (found == NULL) {
        return refuse(handle, kind, argument);
    }
    *object = found;
    return ACL_SUCCESS;
}

Status handle_acquire(const void *handle, HandleKind kind, const char *argument, Object **object) {
    handles_lock();
    Status status = handle_peek(handle, kind, argument, object);
    if (status == ACL_SUCCESS) {
        object_retain(*object);
    }
    handles_unlock();
    return status;
}

Status handle_withdraw(const void *handle, HandleKind kind, const char *argument, Object **object) {
    handles_lock();
    Status status = handle_peek(handle, kind, argument, object);
    if (status == ACL_SUCCESS) {
        Slot *slot = &slots[slot_index(handle)];
        slot->object = NULL;
        slot->generation = (slot->generation + 1) % GENERATIONS;
        slot->next_free = first_free;
        first_free = slot_index(handle) + 1;
        live_count--;
        if (observer != NULL) {
            observer->withdrawn(handle, kind);
        }
    }
    handles_unlock();
    return status;
}

Status handle_destroy(const void *handle, HandleKind kind, const char *argument) {
    if (handle != NULL) {
        Object *object = NULL;
        TRY(handle_withdraw(handle, kind, argument, &object));
        object_release(object);
    }
    return ACL_SUCCESS;
}
