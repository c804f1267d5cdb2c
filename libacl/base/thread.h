/* Threads of the library's own, and the monotonic clock. */
#pragma once

#include "base/status.h"

#include <pthread.h>

/* Starts a joinable thread that takes none of the host's asynchronous signals. `name` has at most
 * 15 characters. */
Status thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument);

/* As pthread_join, but the caller cannot be cancelled in it. */
static inline void thread_join(pthread_t thread) {
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(thread, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

int64_t clock_ns(void);

/* Polls `ready` for a fraction of a millisecond, giving the core to any thread that wants it, and
 * says whether it came true. Sleeping and being woken costs more than that. */
bool spin_until(bool (*ready)(const void *), const void *argument);
