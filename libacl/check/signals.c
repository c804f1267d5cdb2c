#include "check/signals.h"

#include "check/host_access.h"
#include "check/site.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <ucontext.h>

/* A handler that lets one fault come back this often is not going to cure it. */
enum { MAX_REPEATS = 1000 };

typedef void Handler(int signal, siginfo_t *info, void *context);

/* The handlers that ours displaced. */
typedef struct Displaced {
    struct sigaction first, latest;
} Displaced;

static Displaced for_faults, for_traps;
static atomic_flag is_installing = ATOMIC_FLAG_INIT;

static _Thread_local struct {
    bool is_stepping, is_passing_on;
    void *last_fault;
    int repeats;
} thread __attribute__((tls_model("initial-exec")));

/* What differs between processors */

#if defined(__x86_64__)
enum { TRAP_FLAG = 0x100, WRITE_FAULT = 2 };

static bool fault_is_write(const ucontext_t *context) {
    return (context->uc_mcontext.gregs[REG_ERR] & WRITE_FAULT) != 0;
}

static void set_stepping(ucontext_t *context, bool is_stepping) {
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = is_stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    thread.is_stepping = is_stepping;
}
#else
/* arm64 lists records after the registers, and one has the fault's syndrome. */
static bool fault_is_write(const ucontext_t *context) {
    const struct _aarch64_ctx *record = (const void *)context->uc_mcontext.__reserved;
    while (record->magic != 0 && record->magic != ESR_MAGIC) {
        record = (const void *)((const char *)record + record->size);
    }
    return record->magic == ESR_MAGIC && (((const struct esr_context *)record)->esr >> 6 & 1) != 0;
}

/* A program cannot step itself here, so the page stays open until its next call. */
static void set_stepping(ucontext_t *context, bool is_stepping) {
    (void)context, (void)is_stepping;
}
#endif

/* Handlers */

static void pass_on(const Displaced *displaced, int number, siginfo_t *info, void *context) {
    /* A handler such as Python's ends by restoring the one before it, which is ours, and raising.
     */
    bool was_sent = info->si_code <= 0;
    const struct sigaction *next =
        was_sent && thread.is_passing_on ? &displaced->first : &displaced->latest;
    thread.repeats = info->si_addr == thread.last_fault && !was_sent ? thread.repeats + 1 : 0;
    thread.last_fault = info->si_addr;
    if (next->sa_handler == SIG_IGN && was_sent) {
        return;
    }
    if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN ||
        thread.repeats > MAX_REPEATS) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    int repeats = thread.repeats;
    thread.repeats = 0; /* stays so if the handler jumps out */
    thread.is_passing_on = true;
    if (next->sa_flags & SA_SIGINFO) {
        next->sa_sigaction(number, info, context);
    } else {
        next->sa_handler(number);
    }
    thread.is_passing_on = false;
    thread.repeats = repeats;
}

/* A handler that was installed since our last call got a fault, and has raised it for us. The fault
 * comes again, with its address, when both return. */
static bool is_relayed(const siginfo_t *info) {
    stack_t stack;
    return info->si_code == SI_TKILL && !thread.is_passing_on && sigaltstack(NULL, &stack) == 0 &&
           (stack.ss_flags & SS_ONSTACK) != 0;
}

static void on_fault(int number, siginfo_t *info, void *given) {
    if (info->si_code > 0) {
        site_escape_fault();
    }
    int error = errno;
    ucontext_t *context = given;
    Verdict verdict = info->si_code == SEGV_ACCERR
                          ? host_access_judge((uintptr_t)info->si_addr, fault_is_write(context))
                          : NOT_OURS;
    if (verdict == STEP_ONCE && !sigismember(&context->uc_sigmask, SIGTRAP)) {
        set_stepping(context, true);
    } else if (verdict == NOT_OURS && !is_relayed(info)) {
        pass_on(&for_faults, number, info, context);
    }
    errno = error;
}

static void on_trap(int number, siginfo_t *info, void *context) {
    int error = errno;
    if (thread.is_stepping) {
        set_stepping(context, false);
        host_access_done();
    } else {
        pass_on(&for_traps, number, info, context);
    }
    errno = error;
}

/* Not on the alternate stack, which is too small to write a finding on. */
static void install(int number, Handler *handler, Displaced *displaced) {
    struct sigaction ours = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_NODEFER}, old;
    if (sigaction(number, NULL, &old) == 0 && old.sa_sigaction != handler) {
        displaced->latest = old;
        sigaction(number, &ours, NULL);
    }
}

void check_keep_signals(void) {
    if (!atomic_flag_test_and_set(&is_installing)) {
        install(SIGSEGV, on_fault, &for_faults);
        install(SIGTRAP, on_trap, &for_traps);
        atomic_flag_clear(&is_installing);
    }
}

void signals_start(void) {
    check_keep_signals();
    for_faults.first = for_faults.latest;
    for_traps.first = for_traps.latest;
}
