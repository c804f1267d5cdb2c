/* Each thread that has work takes a seat, and posts its loops there. The workers have the cores
 * that the seated threads leave, and are dealt out among the seats by their numbers. So nothing is
 * counted as they come and go. */
#include "pool/pool.h"

#include "base/float_mode.h"
#include "base/lock.h"
#include "base/thread.h"
#include "base/util.h"
#include "settings/settings.h"
enum {
    OPEN = 1 << 30,
    SEATS = 64,
    MAX_STRETCHES = 16,
    LOYAL_NS = 200 * 1000,     /* for which a worker awaits its own seat's next loop */
    TURN_NS = 4 * 1000 * 1000, /* of a worker that the seats cannot share evenly */
};

/* What is left of a part of a loop's range. */
typedef struct Stretch {
    _Alignas(64) _Atomic int64_t next;
    int64_t end;
} Stretch;

typedef struct Seat {
    ParallelBody *body;
    void *context;
    int64_t count, grain;
    int stretch_count, shares; /* a piece is one share of what is left of a stretch */

    Stretch stretches[MAX_STRETCHES];

    /* Counts the workers inside the loop, under a bit that says they may still enter. */
    _Alignas(64) atomic_uint attendance;
    atomic_bool owner_asleep;
} Seat;

typedef uint64_t SeatSet;

static struct {
    pthread_mutex_t staffing;
    pthread_t threads[MAX_THREADS];
    atomic_int started;
    atomic_bool stopping;
    atomic_int share; /* of the threads, counting the caller; 0 for all */

    Seat seats[SEATS];
    _Alignas(64) _Atomic SeatSet taken;

    /* Workers that have a core and no work sleep here. */
    _Alignas(64) atomic_uint loops_posted;
    atomic_int sleepers;

    /* And those that have no core, here. */
    _Alignas(64) atomic_uint cores_freed;
    atomic_int benched;
} pool = {.staffing = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
    Seat *seat;
    bool is_in_loop;
} own;

/* The threads stayed in the parent. */
static void start_afresh(void) {
    pthread_mutex_init(&pool.staffing, NULL);
    pool.started = pool.share = pool.sleepers = pool.benched = 0;
    pool.stopping = false;
    pool.taken = 0;
    own.seat = NULL;
    for (Seat *seat = pool.seats; seat < pool.seats + SEATS; seat++) {
        seat->attendance = 0;
        seat->owner_asleep = false;
    }
}

__attribute__((constructor)) static void start_afresh_after_fork(void) {
    pthread_atfork(NULL, NULL, start_afresh);
}

static int threads_in_use(void) {
    int share = atomic_load(&pool.share);
    return share != 0 ? share : settings()->threads;
}

static bool has_several(SeatSet seats) {
    return (seats & (seats - 1)) != 0;
}

/* Workers with numbers up to this have a core. */
static int workers_wanted(SeatSet taken) {
    return threads_in_use() - (has_several(taken) ? __builtin_popcountll(taken) : 1);
}

static bool has_core(int worker) {
    return worker <= workers_wanted(atomic_load(&pool.taken));
}

static void announce_free_core(void) {
    if (atomic_load(&pool.benched) > 0) {
        atomic_fetch_add(&pool.cores_freed, 1);
        futex_wake(&pool.cores_freed, MAX_THREADS);
    }
}

static bool may_leave_bench(const void *worker) {
    return atomic_load(&pool.stopping) || has_core(*(const int *)worker);
}

static void wait_for_core(int worker) {
    if (spin_until(may_leave_bench, &worker)) {
        return;
    }
    atomic_fetch_add(&pool.benched, 1);
    for (;;) {
        unsigned seen = atomic_load(&pool.cores_freed);
        if (may_leave_bench(&worker)) {
            break;
        }
        futex_wait(&pool.cores_freed, seen, INT64_MAX);
    }
    atomic_fetch_sub(&pool.benched, 1);
}

/* Pieces shrink as the stretch runs out, so a thread that arrives late still evens out the end. */
static bool take_piece_of(Seat *seat, Stretch *stretch, int worker) {
    int64_t begin = atomic_load_explicit(&stretch->next, memory_order_relaxed);
    while (begin < stretch->end) {
        int64_t left = stretch->end - begin;
        int64_t end = begin + min_i64(left, max_i64(seat->grain, left / seat->shares));
        if (atomic_compare_exchange_weak(&stretch->next, &begin, end)) {
            seat->body(seat->context, begin, end, worker);
            return true;
        }
    }
    return false;
}

/* A thread begins at the same stretch of every loop, and so finds in its own caches what it left
 * there in the last one. Then it helps with the others. */
static bool take_piece(Seat *seat, int worker) {
    for (int i = 0; i < seat->stretch_count; i++) {
        if (take_piece_of(seat, &seat->stretches[(worker + i) % seat->stretch_count], worker)) {
            return true;
        }
    }
    return false;
}

/* Works until the loop runs out, or else returns true: the worker must choose its seat anew. */
static bool help(Seat *seat, int worker) {
    unsigned attendance = atomic_load(&seat->attendance);
    do {
        if (!(attendance & OPEN)) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&seat->attendance, &attendance, attendance + 1));
    IN_DEFAULT_FLOAT_MODE();
    bool has_worked;
    do {
        has_worked = take_piece(seat, worker);
    } while (has_worked && !has_several(atomic_load(&pool.taken)));
    if (atomic_fetch_sub(&seat->attendance, 1) == 1 && atomic_load(&seat->owner_asleep)) {
        futex_wake(&seat->attendance, 1);
    }
    return has_worked;
}

static bool help_own_seat(SeatSet taken, int worker) {
    if (has_several(taken)) {
        int seats = __builtin_popcountll(taken);
        bool is_left_over = worker > workers_wanted(taken) / seats * seats;
        int64_t place = worker + (is_left_over ? clock_ns() / TURN_NS : 0);
        for (place %= seats; place > 0; place--) {
            taken &= taken - 1;
        }
    }
    return taken != 0 && help(&pool.seats[__builtin_ctzll(taken)], worker);
}

static bool help_any_seat(SeatSet taken, int worker) {
    for (; taken != 0; taken &= taken - 1) {
        if (help(&pool.seats[__builtin_ctzll(taken)], worker)) {
            return true;
        }
    }
    return false;
}

static bool loop_posted_since(const void *seen) {
    return atomic_load(&pool.loops_posted) != *(const unsigned *)seen;
}

/* A worker that left its seat in each pause between loops would be lost to whichever seat has the
 * longest pieces. */
static void *work(void *number) {
    const int worker = (int)(intptr_t)number;
    own.is_in_loop = true;
    for (int64_t loyal_until = 0;;) {
        unsigned seen = atomic_load(&pool.loops_posted);
        if (atomic_load(&pool.stopping)) {
            return NULL;
        }
        if (!has_core(worker)) {
            wait_for_core(worker);
            continue;
        }
        SeatSet taken = atomic_load(&pool.taken);
        if (help_own_seat(taken, worker)) {
            loyal_until = clock_ns() + LOYAL_NS;
            continue;
        }
        if ((has_several(taken) && clock_ns() >= loyal_until && help_any_seat(taken, worker)) ||
            spin_until(loop_posted_since, &seen) || help_any_seat(taken, worker)) {
            continue;
        }
        atomic_fetch_add(&pool.sleepers, 1);
        futex_wait(&pool.loops_posted, seen, INT64_MAX);
        atomic_fetch_sub(&pool.sleepers, 1);
    }
}

static void stop_threads(void) {
    atomic_store(&pool.stopping, true);
    atomic_fetch_add(&pool.loops_posted, 1);
    futex_wake(&pool.loops_posted, MAX_THREADS);
    announce_free_core();
    for (; pool.started > 0; pool.started--) {
        thread_join(pool.threads[pool.started - 1]);
    }
    atomic_store(&pool.stopping, false);
}

static void adjust_threads(void) {
    if (pool.started == threads_in_use() - 1 || pthread_mutex_trylock(&pool.staffing) != 0) {
        return;
    }
    if (pool.started >= threads_in_use() && !has_several(atomic_load(&pool.taken))) {
        stop_threads();
    }
    while (pool.started < threads_in_use() - 1 &&
           thread_start(&pool.threads[pool.started], "pyacl-pool", work,
                        (void *)(intptr_t)(pool.started + 1)) == ACL_SUCCESS) {
        pool.started++;
    }
    pthread_mutex_unlock(&pool.staffing);
}

static bool workers_left(const void *seat) {
    return atomic_load(&((const Seat *)seat)->attendance) == 0;
}

static void wait_for_workers(Seat *seat) {
    if (spin_until(workers_left, seat)) {
        return;
    }
    atomic_store(&seat->owner_asleep, true);
    for (unsigned inside; (inside = atomic_load(&seat->attendance)) != 0;) {
        futex_wait(&seat->attendance, inside, INT64_MAX);
    }
    atomic_store(&seat->owner_asleep, false);
}

void pool_take_seat(void) {
    SeatSet taken = own.seat == NULL ? atomic_load(&pool.taken) : UINT64_MAX;
    while (taken != UINT64_MAX) {
        if (atomic_compare_exchange_weak(&pool.taken, &taken, taken | (taken + 1))) {
            own.seat = &pool.seats[__builtin_ctzll(~taken)];
            break;
        }
    }
}

void pool_leave_seat(void) {
    if (own.seat != NULL && !own.is_in_loop) {
        SeatSet seat = (SeatSet)1 << (own.seat - pool.seats);
        own.seat = NULL;
        if (has_several(atomic_fetch_and(&pool.taken, ~seat))) {
            announce_free_core();
        }
    }
}

static void cut_into_stretches(Seat *seat) {
    int threads = threads_in_use();
    int count = (int)min_i64(min_i64(threads, MAX_STRETCHES), ceil_div(seat->count, seat->grain));
    seat->stretch_count = count;
    seat->shares = 2 * (int)ceil_div(threads, count);
    for (int64_t i = 0, begin = 0; i < count; i++) {
        atomic_store_explicit(&seat->stretches[i].next, begin, memory_order_relaxed);
        begin += ceil_div(seat->count - begin, count - i);
        seat->stretches[i].end = begin;
    }
}

static void post_loop(Seat *seat) {
    cut_into_stretches(seat);
    atomic_store(&seat->attendance, OPEN);
    atomic_fetch_add(&pool.loops_posted, 1);
    if (atomic_load(&pool.sleepers) > 0) {
        /* Any of the sleepers may be those that have no core. */
        int64_t coreless = max_i64(pool.started - workers_wanted(atomic_load(&pool.taken)), 0);
        int64_t helpers = min_i64(ceil_div(seat->count, seat->grain) - 1, MAX_THREADS);
        futex_wake(&pool.loops_posted, (int)(helpers + coreless));
    }
}

void parallel_for(int64_t count, int64_t grain, ParallelBody *body, void *context) {
    grain = max_i64(grain, 1);
    bool was_seated = own.seat != NULL;
    bool is_shared = count > grain && threads_in_use() > 1 && !own.is_in_loop;
    if (is_shared) {
        pool_take_seat();
    }
    Seat *seat = own.seat;
    if (!is_shared || seat == NULL) {
        if (count > 0) {
            body(context, 0, count, 0);
        }
        return;
    }
    adjust_threads();
    seat->body = body;
    seat->context = context;
    seat->count = count;
    seat->grain = grain;
    post_loop(seat);
    own.is_in_loop = true;
    while (take_piece(seat, 0)) {
    }
    own.is_in_loop = false;
    /* Workers that are still waking up are not waited for. */
    atomic_fetch_and(&seat->attendance, ~(unsigned)OPEN);
    wait_for_workers(seat);
    if (!was_seated) {
        pool_leave_seat();
    }
}

void pool_share_cores(int processes) {
    bool uses_all = processes == 1 || settings()->has_chosen_threads;
    pool.share = uses_all ? 0 : (int)max_i64(settings()->threads / processes, 1);
    announce_free_core();
}

void pool_stop(void) {
    pthread_mutex_lock(&pool.staffing);
    stop_threads();
    pthread_mutex_unlock(&pool.staffing);
}
