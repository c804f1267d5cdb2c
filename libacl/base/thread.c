#include "base/thread.h"

#include "base/affinity.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <time.h>

enum { SPIN_NS = 200 * 1000, POLLS_PER_YIELD = 32 };

enum { OWN_STACK_BYTES = 8 << 20 };

Status thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument) {
    sigset_t blocked, previous;
    sigfillset(&blocked);
    /* Faults go to the thread that caused them, and the host's handlers should see those. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    sigdelset(&blocked, SIGTRAP);
    /* The default follows `ulimit -s`, or whatever the host has set. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, OWN_STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int error = pthread_create(thread, &attributes, body, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    if (error != 0) {
        return FAIL(ACL_ERROR_BAD_ALLOC, "cannot start a thread (%s); raise the process's limits",
                    strerror(error));
    }
    affinity_unpin(*thread);
    pthread_setname_np(*thread, name);
    return ACL_SUCCESS;
}

int64_t clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

bool spin_until(bool (*ready)(const void *), const void *argument) {
    for (int64_t deadline = 0;;) {
        for (int poll = 0; poll < POLLS_PER_YIELD; poll++) {
            if (ready(argument)) {
                return true;
            }
            relax();
        }
        int64_t now = clock_ns();
        if (deadline == 0) {
            deadline = now + SPIN_NS;
        } else if (now > deadline) {
            return false;
        }
        sched_yield();
    }
}
