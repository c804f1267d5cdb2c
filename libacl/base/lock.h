/* A lock for sections of a few dozen instructions. A launch takes about ten, and inlined they cost
 * a fifth of what pthread's do. Zeroed memory is an open lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { LOCK_OPEN, LOCK_HELD, LOCK_HELD_WITH_SLEEPERS };

typedef struct Lock {
    atomic_uint state;
} Lock;

/* Sleeps unless `*word` differs from `value`, until woken or `deadline` (clock_ns; INT64_MAX for
 * none). It may also return for no reason. */
void futex_wait(atomic_uint *word, unsigned value, int64_t deadline);
void futex_wake(atomic_uint *word, int threads);

/* The same, for a word that other processes have mapped too. */
void futex_wait_shared(atomic_uint *word, unsigned value, int64_t deadline);
void futex_wake_shared(atomic_uint *word, int threads);

void lock_wait(Lock *lock);

static inline bool lock_try(Lock *lock) {
    unsigned open = LOCK_OPEN;
    return atomic_compare_exchange_strong(&lock->state, &open, LOCK_HELD);
}

static inline void lock_acquire(Lock *lock) {
    if (!lock_try(lock)) {
        lock_wait(lock);
    }
}

static inline void lock_release(Lock *lock) {
    if (atomic_exchange(&lock->state, LOCK_OPEN) == LOCK_HELD_WITH_SLEEPERS) {
        futex_wake(&lock->state, 1);
    }
}
