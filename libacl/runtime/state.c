#include "runtime/state.h"

#include "base/fork_order.h"
#include "base/lock.h"
#include "base/thread.h"

#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

_Atomic Phase runtime_phase;

static Lock lock;
static _Thread_local uint64_t kernel_thread_id;

static void after_fork_in_child(void) {
    if (runtime_phase >= PHASE_RUNNING) {
        runtime_phase = PHASE_FORKED;
    }
    kernel_thread_id = 0;
    runtime_unlock();
}

__attribute__((constructor(FORK_RUNTIME))) static void watch_for_fork(void) {
    pthread_atfork(runtime_lock, runtime_unlock, after_fork_in_child);
}

static Status refuse_phase(Phase phase) {
    return FAIL(ACL_ERROR_UNINITIALIZE, "%s; call aclInit first",
                phase == PHASE_NEW ? "the runtime is not initialised" : "aclFinalize was called");
}

Status runtime_require_up(void) {
    Phase phase = runtime_phase;
    return phase == PHASE_RUNNING || phase == PHASE_STOPPING ? ACL_SUCCESS : refuse_phase(phase);
}

Status runtime_require_running(void) {
    Phase phase = runtime_phase;
    return phase == PHASE_RUNNING ? ACL_SUCCESS : refuse_phase(phase);
}

void runtime_lock(void) {
    lock_acquire(&lock);
}

bool runtime_try_lock(void) {
    return lock_try(&lock);
}

void runtime_unlock(void) {
    lock_release(&lock);
}

Status runtime_find(const void *handle, HandleKind kind, const char *argument, Object **object) {
    handles_lock();
    Status status = handle_peek(handle, kind, argument, object);
    handles_unlock();
    return status;
}

Status deadline_after(int32_t timeout, Deadline *deadline) {
    if (timeout < -1) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "timeout is %d; pass milliseconds, or -1 to wait for ever", timeout);
    }
    *deadline = timeout == -1 ? NEVER : clock_ns() + (int64_t)timeout * 1000000;
    return ACL_SUCCESS;
}

typedef struct Watch {
    const Signal *signal;
    unsigned seen;
} Watch;

static bool has_changed(const void *argument) {
    const Watch *watch = argument;
    return watch->signal->changes != watch->seen;
}

bool signal_wait(Signal *signal, Deadline deadline, Patience patience) {
    if (deadline != NEVER && clock_ns() >= deadline) {
        return false;
    }
    Watch watch = {signal, signal->changes};
    runtime_unlock();
    if (patience == SLEEP_AT_ONCE || !spin_until(has_changed, &watch)) {
        signal->has_sleepers = true;
        futex_wait(&signal->changes, watch.seen, deadline);
    }
    runtime_lock();
    return true;
}

void signal_notify(Signal *signal) {
    signal->changes++;
    if (atomic_exchange(&signal->has_sleepers, false)) {
        futex_wake(&signal->changes, INT_MAX);
    }
}

bool thread_is_caller(uint64_t id) {
    if (kernel_thread_id == 0) {
        kernel_thread_id = (uint64_t)syscall(SYS_gettid);
    }
    return id == (uint64_t)pthread_self() || id == kernel_thread_id;
}
