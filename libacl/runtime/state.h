/* What all of the runtime shares: whether it is up, its lock, and waiting under that lock.
 *
 * One lock guards contexts, streams, events, graphs and callbacks. No task and no user's code runs
 * under it. The locks of the handle table and of the allocations may be taken inside it. */
#pragma once

#include "base/handles.h"

typedef enum Phase {
    PHASE_NEW,
    PHASE_FINALIZED,
    PHASE_RUNNING,
    PHASE_STOPPING, /* aclFinalize is waiting for work, whose callbacks may still make calls */
    PHASE_FORKED,   /* the threads stayed in the parent */
} Phase;

/* Changed under the lock. */
extern _Atomic Phase runtime_phase;

/* Succeeds from aclInit until aclFinalize returns. */
Status runtime_require_up(void);

/* Succeeds from aclInit until aclFinalize is called. */
Status runtime_require_running(void);

void runtime_lock(void);
bool runtime_try_lock(void);
void runtime_unlock(void);

static inline void runtime_unlock_at_exit(const char *scope) {
    (void)scope;
    runtime_unlock();
}

/* Holds the lock until the enclosing block is left. */
#define LOCK_RUNTIME() \
    runtime_lock();    \
    __attribute__((cleanup(runtime_unlock_at_exit), unused)) const char locked_scope_ = 0

/* Looks up a context, stream, event or graph. Their handles end only under the lock, so the object
 * is valid without a reference for as long as the caller holds it. */
Status runtime_find(const void *handle, HandleKind kind, const char *argument, Object **object);

/* A time of clock_ns. */
typedef int64_t Deadline;
#define NEVER INT64_MAX

/* From a public call's `timeout`, in milliseconds or -1. */
Status deadline_after(int32_t timeout, Deadline *deadline);

/* A condition variable for the lock, which needs no setting up and can spin before it sleeps. */
typedef struct Signal {
    atomic_uint changes;
    atomic_bool has_sleepers;
} Signal;

typedef enum Patience { SLEEP_AT_ONCE, SPIN_FIRST } Patience;

/* Gives up the lock until a notice or the deadline, and may also return early. False means that
 * the deadline had already passed, and the lock was kept. */
bool signal_wait(Signal *signal, Deadline deadline, Patience patience);

/* Wakes every waiter. Needs the lock. */
void signal_notify(Signal *signal);

/* Whether `id` is this thread's pthread_self() or its kernel thread id. */
bool thread_is_caller(uint64_t id);
