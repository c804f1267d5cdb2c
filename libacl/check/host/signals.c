#include "check/host/signals.h"

#include "check/host/host_access.h"
#include "check/host/imports.h"
#include "check/host/processor.h"
#include "check/sites/site.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

typedef void Handler(int signal, siginfo_t *info, void *context);

/* The handlers that ours displaced. */
typedef struct Displaced {
    struct sigaction first, latest;
} Displaced;

static Displaced for_faults, for_traps;
static atomic_flag is_installing = ATOMIC_FLAG_INIT;

typedef struct PageFault {
    uintptr_t address;
    bool writes;
} PageFault;

static _Thread_local struct {
    PageFault deferred;
    uintptr_t passing_frame; /* of the pass_on that last called a handler, unless that returned */
    void *passing_context;
} thread __attribute__((tls_model("initial-exec")));

/* Handlers */

static void pass_on(Displaced *displaced, int number, siginfo_t *info, void *context) {
    /* A handler that took ours for the one before it hands the signal back, by a call or a raise.
     */
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    bool was_sent = info->si_code <= 0;
    bool came_back =
        frame < thread.passing_frame && (was_sent || context == thread.passing_context);
    struct sigaction next = came_back ? displaced->first : displaced->latest;
    if (next.sa_handler == SIG_IGN && was_sent) {
        return;
    }
    if (next.sa_handler == SIG_DFL || next.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        /* A fault comes again by itself, and so leaves a core dump at its own instruction. */
        if (was_sent || number != SIGSEGV) {
            raise(number);
        }
        return;
    }
    if (next.sa_flags & SA_RESETHAND) {
        displaced->latest.sa_handler = SIG_DFL;
    } else {
        thread.passing_frame = frame;
        thread.passing_context = context;
    }
    pthread_sigmask(SIG_BLOCK, &next.sa_mask, NULL);
    if (next.sa_flags & SA_SIGINFO) {
        next.sa_sigaction(number, info, context);
    } else {
        next.sa_handler(number);
    }
    thread.passing_frame = 0;
}

static bool can_trap(const ucontext_t *context) {
    return !sigismember(&context->uc_sigmask, SIGTRAP);
}

static bool resolve(PageFault fault, ucontext_t *context) {
    Verdict verdict = host_access_judge(fault.address, fault.writes);
    if (verdict == STEP_ONCE && can_trap(context)) {
        step_begin(context);
    }
    return verdict != NOT_OURS;
}

static bool is_on_alternate_stack(void) {
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

/* The alternate stack is too small to write a finding on. A trap that is raised while it is blocked
 * arrives when this handler returns: at the same instruction, on the program's own stack. */
static void defer(PageFault fault) {
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    pthread_sigmask(SIG_BLOCK, &trap, NULL);
    thread.deferred = fault;
    raise(SIGTRAP);
}

SIGNAL_HANDLER static void on_fault(int number, siginfo_t *info, void *context) {
    if (info->si_code > 0) {
        site_escape_fault();
    }
    int error = errno;
    step_interrupt(context);
    PageFault fault = {(uintptr_t)info->si_addr, fault_is_write(context)};
    bool is_ours = info->si_code == SEGV_ACCERR && host_access_is_ours(fault.address);
    if (is_ours && can_trap(context) && is_on_alternate_stack()) {
        defer(fault);
    } else if (!is_ours || !resolve(fault, context)) {
        pass_on(&for_faults, number, info, context);
    }
    errno = error;
}

SIGNAL_HANDLER static void on_trap(int number, siginfo_t *info, void *context) {
    int error = errno;
    PageFault fault = thread.deferred;
    if (fault.address != 0) {
        thread.deferred.address = 0;
        if (!resolve(fault, context)) {
            raise(SIGSEGV);
        }
    } else if (step_end(context)) {
        host_access_done();
    } else {
        pass_on(&for_traps, number, info, context);
    }
    errno = error;
}

/* Installing */

static void install(int number, Handler *handler, int flags, Displaced *displaced) {
    struct sigaction ours = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_NODEFER | flags};
    struct sigaction old;
    if (sigaction(number, NULL, &old) == 0 && old.sa_sigaction != handler) {
        displaced->latest = old;
        sigaction(number, &ours, NULL);
    }
}

void signals_keep(void) {
    if (!atomic_flag_test_and_set(&is_installing)) {
        /* The program's handler can only hear of a stack overflow on the alternate stack. */
        install(SIGSEGV, on_fault, SA_ONSTACK, &for_faults);
        install(SIGTRAP, on_trap, 0, &for_traps);
        atomic_flag_clear(&is_installing);
    }
}

void signals_start(void) {
    signals_keep();
    for_faults.first = for_faults.latest;
    for_traps.first = for_traps.latest;
}

/* The program sees and sets the handler behind ours. */
static int set_action(int number, const struct sigaction *action, struct sigaction *old) {
    if (number != SIGSEGV && number != SIGTRAP) {
        return sigaction(number, action, old);
    }
    signals_keep();
    Displaced *displaced = number == SIGSEGV ? &for_faults : &for_traps;
    struct sigaction before = displaced->latest;
    if (action != NULL) {
        bool is_ours = action->sa_sigaction == on_fault || action->sa_sigaction == on_trap;
        displaced->latest = is_ours ? displaced->first : *action;
        thread.passing_frame = 0;
    }
    if (old != NULL) {
        *old = before;
    }
    return 0;
}

static sighandler_t set_handler_with(int number, sighandler_t handler, int flags) {
    struct sigaction old;
    set_action(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &old);
    return old.sa_handler;
}

static sighandler_t set_handler(int number, sighandler_t handler) {
    return number == SIGSEGV || number == SIGTRAP ? set_handler_with(number, handler, 0)
                                                  : signal(number, handler);
}

/* What `signal` means in strict ISO C. */
static sighandler_t set_handler_once(int number, sighandler_t handler) {
    return number == SIGSEGV || number == SIGTRAP
               ? set_handler_with(number, handler, (int)SA_RESETHAND)
               : __sysv_signal(number, handler);
}

void signals_redirect(void) {
    static const Redirection redirections[] = {
        REDIRECT(sigaction, set_action),
        REDIRECT(signal, set_handler),
        REDIRECT(__sysv_signal, set_handler_once),
    };
    imports_redirect(redirections, COUNT_OF(redirections));
    signals_keep();
}
