/* The table of live objects.
 *
 * A handle is a number, not an address: a slot, that slot's generation and the object's kind. A
 * stale, foreign or wrong-kind handle is therefore told apart without touching any memory it names.
 * Objects are counted, so one that a thread is using outlives its destroy call on another. */
#pragma once

#include "base/status.h"

#include <stdatomic.h>

typedef enum HandleKind {
    HANDLE_CONTEXT,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_GRAPH,
    HANDLE_COMM,
    HANDLE_TENSOR,
    HANDLE_SCALAR,
    HANDLE_INT_ARRAY,
    HANDLE_FLOAT_ARRAY,
    HANDLE_BOOL_ARRAY,
    HANDLE_TENSOR_LIST,
    HANDLE_SCALAR_LIST,
    HANDLE_OPERATOR,
    HANDLE_CALL,
    HANDLE_HOLD,
    HANDLE_EXECUTOR,
    HANDLE_TENSOR_DESC,
    HANDLE_DATA_BUFFER,
    HANDLE_OP_ATTR,
    HANDLE_OP_HANDLE,
    HANDLE_TASK_GROUP,
    HANDLE_KIND_COUNT
} HandleKind;

/* The first member of every counted object. */
typedef struct Object {
    atomic_long references;
    void (*destroy)(struct Object *object);
} Object;

/* The creator holds the first reference. `destroy` runs when the last one goes. */
static inline void object_init(Object *object, void (*destroy)(Object *)) {
    atomic_init(&object->references, 1);
    object->destroy = destroy;
}

static inline void object_retain(Object *object) {
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

static inline void object_release(Object *object) {
    if (atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1) {
        object->destroy(object);
    }
}

/* A `destroy` for objects that are one block from alloc_bytes. */
void object_free(Object *object);

/* Moves the caller's reference into the table, or releases it on failure. */
Status handle_publish(Object *object, HandleKind kind, void **handle);

/* In the calls below, `argument` is the parameter's name for the message of a refusal. */

/* Gives a new reference. */
Status handle_acquire(const void *handle, HandleKind kind, const char *argument, Object **object);

/* Ends the handle's life and gives the table's reference. Of two racing calls, one succeeds. */
Status handle_withdraw(const void *handle, HandleKind kind, const char *argument, Object **object);

/* Withdraws and releases; null is harmless. */
Status handle_destroy(const void *handle, HandleKind kind, const char *argument);

/* For reading several objects at the price of one lock. While it is held no handle can be
 * withdrawn, so handle_peek takes no reference. No other lock may be taken under it. */
void handles_lock(void);
void handles_unlock(void);
Status handle_peek(const void *handle, HandleKind kind, const char *argument, Object **object);

/* The same for a handle of any kind: null if it is not live, with no message. */
Object *handle_find(const void *handle);

/* As handle_find, and null for a handle of another kind. */
Object *handle_find_kind(const void *handle, HandleKind kind);

/* Below the number of handles that were ever live at once, and no other live handle's. */
size_t handle_slot(const void *handle);

/* Its public type, such as "aclTensor". */
const char *handle_kind_name(HandleKind kind);

/* Told of each handle's start and end, and of each refusal but that of null. It may be called under
 * the table's lock. */
typedef struct HandleObserver {
    void (*published)(const void *handle, HandleKind kind);
    void (*withdrawn)(const void *handle, HandleKind kind);
    void (*refused)(const void *handle, const char *argument);
} HandleObserver;

/* Before the first handle is made. */
void handles_observe(const HandleObserver *observer);
