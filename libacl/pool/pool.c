#include "pool/pool.h"

#include "base/float_mode.h"
#include "base/lock.h"
#include "base/thread.h"
#include "base/util.h"
#include "settings/settings.h"

/* `attendance` counts the workers inside the loop, under a bit that says they may still enter. */
enum { OPEN = 1 << 30 };

/* The pool serves one loop at a time; a second stream's loop runs on that stream's own thread. */
static struct {
    pthread_mutex_t owner;
    pthread_t threads[MAX_THREADS];
    int started;
    atomic_bool stopping;
    atomic_int share; /* of the threads, counting the caller; 0 for all */

    ParallelBody *body;
    void *context;
    int64_t count, grain;

    _Alignas(64) _Atomic int64_t next;
    _Alignas(64) atomic_uint attendance;
    atomic_bool owner_asleep;
    _Alignas(64) atomic_uint loops_posted;
    atomic_int sleepers;
} pool = {.owner = PTHREAD_MUTEX_INITIALIZER};

/* The threads stayed in the parent. */
static void start_afresh(void) {
    pthread_mutex_init(&pool.owner, NULL);
    pool.started = 0;
    pool.share = pool.sleepers = 0;
    pool.attendance = 0;
    pool.stopping = pool.owner_asleep = false;
}

__attribute__((constructor)) static void start_afresh_after_fork(void) {
    pthread_atfork(NULL, NULL, start_afresh);
}

static int threads_in_use(void) {
    int share = atomic_load_explicit(&pool.share, memory_order_relaxed);
    return share != 0 ? share : settings()->threads;
}

/* Pieces shrink as the range runs out, so a thread that arrives late still evens out the end. */
static void take_pieces(int worker) {
    int64_t shares = 2 * (int64_t)threads_in_use();
    int64_t begin = atomic_load_explicit(&pool.next, memory_order_relaxed);
    while (begin < pool.count) {
        int64_t left = pool.count - begin;
        int64_t end = begin + min_i64(left, max_i64(pool.grain, left / shares));
        if (atomic_compare_exchange_weak(&pool.next, &begin, end)) {
            pool.body(pool.context, begin, end, worker);
            begin = atomic_load_explicit(&pool.next, memory_order_relaxed);
        }
    }
}

static void join_loop(int worker) {
    unsigned attendance = atomic_load(&pool.attendance);
    do {
        if (!(attendance & OPEN)) {
            return;
        }
    } while (!atomic_compare_exchange_weak(&pool.attendance, &attendance, attendance + 1));
    IN_DEFAULT_FLOAT_MODE();
    take_pieces(worker);
    if (atomic_fetch_sub(&pool.attendance, 1) == 1 && atomic_load(&pool.owner_asleep)) {
        futex_wake(&pool.attendance, 1);
    }
}

static bool loop_posted_since(const void *seen) {
    return atomic_load(&pool.loops_posted) != *(const unsigned *)seen;
}

static void *work(void *number) {
    for (;;) {
        unsigned seen = atomic_load(&pool.loops_posted);
        if (atomic_load(&pool.stopping)) {
            return NULL;
        }
        join_loop((int)(intptr_t)number);
        if (!spin_until(loop_posted_since, &seen)) {
            atomic_fetch_add(&pool.sleepers, 1);
            futex_wait(&pool.loops_posted, seen, INT64_MAX);
            atomic_fetch_sub(&pool.sleepers, 1);
        }
    }
}

static void stop_threads(void) {
    atomic_store(&pool.stopping, true);
    atomic_fetch_add(&pool.loops_posted, 1);
    futex_wake(&pool.loops_posted, MAX_THREADS);
    for (; pool.started > 0; pool.started--) {
        thread_join(pool.threads[pool.started - 1]);
    }
    atomic_store(&pool.stopping, false);
}

static void adjust_threads(void) {
    if (pool.started >= threads_in_use()) {
        stop_threads();
    }
    while (pool.started < threads_in_use() - 1 &&
           thread_start(&pool.threads[pool.started], "pyacl-pool", work,
                        (void *)(intptr_t)(pool.started + 1)) == ACL_SUCCESS) {
        pool.started++;
    }
}

static bool workers_left(const void *unused) {
    (void)unused;
    return atomic_load(&pool.attendance) == 0;
}

static void wait_for_workers(void) {
    if (spin_until(workers_left, NULL)) {
        return;
    }
    atomic_store(&pool.owner_asleep, true);
    for (unsigned inside; (inside = atomic_load(&pool.attendance)) != 0;) {
        futex_wait(&pool.attendance, inside, INT64_MAX);
    }
    atomic_store(&pool.owner_asleep, false);
}

void parallel_for(int64_t count, int64_t grain, ParallelBody *body, void *context) {
    grain = max_i64(grain, 1);
    if (count <= grain || threads_in_use() == 1 || pthread_mutex_trylock(&pool.owner) != 0) {
        if (count > 0) {
            body(context, 0, count, 0);
        }
        return;
    }
    adjust_threads();
    pool.body = body;
    pool.context = context;
    pool.count = count;
    pool.grain = grain;
    atomic_store(&pool.next, 0);
    atomic_store(&pool.attendance, OPEN);
    atomic_fetch_add(&pool.loops_posted, 1);
    if (atomic_load(&pool.sleepers) > 0) {
        futex_wake(&pool.loops_posted, (int)min_i64(ceil_div(count, grain) - 1, pool.started));
    }
    take_pieces(0);
    /* Workers that are still waking up are not waited for. */
    atomic_fetch_and(&pool.attendance, ~(unsigned)OPEN);
    wait_for_workers();
    pthread_mutex_unlock(&pool.owner);
}

void pool_share_cores(int processes) {
    bool uses_all = processes == 1 || settings()->has_chosen_threads;
    pool.share = uses_all ? 0 : (int)max_i64(settings()->threads / processes, 1);
}

void pool_stop(void) {
    pthread_mutex_lock(&pool.owner);
    stop_threads();
    pthread_mutex_unlock(&pool.owner);
}
