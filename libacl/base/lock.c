#include "base/lock.h"

#include "base/thread.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void sleep_on(int operation, atomic_uint *word, unsigned value, int64_t deadline) {
    struct timespec until = {deadline / 1000000000, deadline % 1000000000};
    syscall(SYS_futex, word, operation, value, deadline == INT64_MAX ? NULL : &until, NULL,
            FUTEX_BITSET_MATCH_ANY);
}

void futex_wait(atomic_uint *word, unsigned value, int64_t deadline) {
    sleep_on(FUTEX_WAIT_BITSET_PRIVATE, word, value, deadline);
}

void futex_wait_shared(atomic_uint *word, unsigned value, int64_t deadline) {
    sleep_on(FUTEX_WAIT_BITSET, word, value, deadline);
}

void futex_wake_shared(atomic_uint *word, int threads) {
    syscall(SYS_futex, word, FUTEX_WAKE, threads, NULL, NULL, 0);
}

void futex_wake(atomic_uint *word, int threads) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads, NULL, NULL, 0);
}

static bool take_if_open(const void *argument) {
    Lock *lock = (Lock *)argument;
    return atomic_load_explicit(&lock->state, memory_order_relaxed) == LOCK_OPEN && lock_try(lock);
}

void lock_wait(Lock *lock) {
    if (spin_until(take_if_open, lock)) {
        return;
    }
    while (atomic_exchange(&lock->state, LOCK_HELD_WITH_SLEEPERS) != LOCK_OPEN) {
        futex_wait(&lock->state, LOCK_HELD_WITH_SLEEPERS, INT64_MAX);
    }
}
