#include "runtime/entry.h"

#include "base/fork_order.h"
#include "base/lock.h"
#include "base/output.h"
#include "base/status.h"
#include "check/check.h"
#include "chips/limits.h"
#include "runtime/state.h"
#include "settings/settings.h"
#include "tools/delay.h"
#include "tools/failures.h"
#include "tools/trace.h"

#include <pthread.h>

/* Every call has more to do until the first has succeeded, and for as long as a tool watches calls.
 */
static atomic_bool is_plain, has_started;

static Lock starting;

static void before_fork(void) {
    lock_acquire(&starting);
}

static void after_fork(void) {
    lock_release(&starting);
}

/* Its first call reads the settings again. */
static void after_fork_in_child(void) {
    is_plain = has_started = false;
    after_fork();
}

__attribute__((constructor(FORK_FIRST_CALL))) static void watch_for_fork(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static Status start(void) {
    static bool has_tools;
    SHIELD_HOST();
    TRY(settings_load());
    if (!has_tools) {
        TRY(failures_start());
        TRY(delay_start());
        TRY(trace_start());
        TRY(check_start());
    }
    limits_start();
    has_started = has_tools = true; /* other threads now pass without the lock */
    is_plain = !judging && !injecting_failures;
    return ACL_SUCCESS;
}

__attribute__((cold)) static Status enter_with_tools(const char *name) {
    if (!has_started) {
        lock_acquire(&starting);
        Status status = has_started ? ACL_SUCCESS : start();
        lock_release(&starting);
        TRY(status);
    }
    if (checking) {
        check_notice_modules();
    }
    TRY(judging ? limits_enter_call(name) : ACL_SUCCESS);
    return injecting_failures ? failures_enter(name) : ACL_SUCCESS;
}

Status enter_call(const char *name) {
    set_current_call(name);
    if (runtime_phase == PHASE_FORKED) {
        return FAIL(ACL_ERROR_RT_CONTEXT_NULL,
                    "this process was forked after aclInit, and the runtime stayed in its parent; "
                    "fork before aclInit, or start the process with exec (\"spawn\" in Python)");
    }
    return is_plain ? ACL_SUCCESS : enter_with_tools(name);
}

Status enter_runtime_call(const char *name) {
    TRY(enter_call(name));
    return runtime_require_up();
}
