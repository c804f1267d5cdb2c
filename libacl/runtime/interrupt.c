#include "runtime/interrupt.h"

#include "base/thread.h"
#include "base/util.h"

#include <signal.h>

enum {
    ASK_EVERY_NS = 50 * 1000 * 1000,
    NAP_NS = 1000 * 1000,
    /* Work that takes about as long. */
    BRIEF_COST = 256 << 20,
};

static _Thread_local Interrupter own;

static _Thread_local struct {
    pyaclInterruptCheck check;
    void *data;
} after_sigint;

static void (*_Atomic hosts_handler)(int);
static atomic_bool sigint_came;

static void note_sigint(int number) {
    sigint_came = true;
    hosts_handler(number);
}

/* Steps in front of the host's handler, again if the host has put it back. Any other handler is
 * left alone, since it may be one that calls ours. */
static void watch_for_sigint(void) {
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) != 0 || (action.sa_flags & SA_SIGINFO) != 0 ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        (hosts_handler != NULL && action.sa_handler != hosts_handler)) {
        return;
    }
    hosts_handler = action.sa_handler;
    action.sa_handler = note_sigint;
    sigaction(SIGINT, &action, NULL);
}

static bool ask_after_sigint(void *unused) {
    (void)unused;
    watch_for_sigint();
    return atomic_exchange(&sigint_came, false) && after_sigint.check(after_sigint.data);
}

void interrupter_set(pyaclInterruptCheck check, void *data) {
    own = (Interrupter){.check =
                            check == NULL && after_sigint.check != NULL ? ask_after_sigint : check,
                        .data = data};
}

void interrupter_set_for_sigint(pyaclInterruptCheck check, void *data) {
    after_sigint.check = check;
    after_sigint.data = data;
    if (check != NULL) {
        watch_for_sigint();
    }
    interrupter_set(NULL, NULL);
}

Interrupter interrupter_suspend(void) {
    Interrupter suspended = own;
    own = (Interrupter){0};
    return suspended;
}

void interrupter_resume(const Interrupter *suspended) {
    own = *suspended;
}

bool interrupter_has_fired(void) {
    return own.has_fired;
}

static bool is_time_to_ask(void) {
    int64_t now = clock_ns();
    if (own.ask_at == 0) {
        own.ask_at = now + ASK_EVERY_NS;
    }
    return now >= own.ask_at;
}

bool interrupter_has_time_for(int64_t cost) {
    return own.check == NULL || (cost <= BRIEF_COST && !own.has_fired && !is_time_to_ask());
}

static void ask(void) {
    const char *call = current_call();
    Interrupter asked = interrupter_suspend();
    runtime_unlock();
    asked.has_fired = asked.check(asked.data);
    runtime_lock();
    asked.ask_at = 0;
    interrupter_resume(&asked);
    set_current_call(call);
}

bool signal_wait_interruptibly(Signal *signal, Deadline deadline, Patience patience) {
    if (own.check == NULL) {
        return signal_wait(signal, deadline, patience);
    }
    if (own.has_fired || clock_ns() >= deadline) {
        return false;
    }
    if (is_time_to_ask()) {
        ask();
    } else {
        signal_wait(signal, min_i64(deadline, own.ask_at), patience);
    }
    return true;
}

bool interrupter_poll(void) {
    if (own.check != NULL && !own.has_fired && is_time_to_ask()) {
        ask();
    }
    return own.has_fired;
}

Status interruptible_nap(void) {
    signal_wait(&(Signal){0}, clock_ns() + NAP_NS, SLEEP_AT_ONCE);
    return interrupter_poll() ? INTERRUPTED(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT) : ACL_SUCCESS;
}
