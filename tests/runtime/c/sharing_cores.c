/* Loops that run at once share the pool's workers. Nothing is timed: a piece waits for what it
 * expects, so a pool that does otherwise never ends the case. */
#include "floats.h"

#include "pyacl/custom_op.h"

enum { CALLERS = 2, THREADS = 4, ITEMS = 4096 };

typedef struct Loop {
    atomic_int helped, is_inside[THREADS], visits[ITEMS];
} Loop;

static Loop loops[8];

static void visit(Loop *loop, int64_t begin, int64_t end, int worker) {
    CHECK(worker >= 0 && worker < THREADS);
    IS(0, atomic_exchange(&loop->is_inside[worker], 1));
    for (int64_t i = begin; i < end; i++) {
        loop->visits[i]++;
    }
    loop->is_inside[worker] = 0;
}

static void require_visits(const Loop *loop, int times) {
    for (int i = 0; i < ITEMS; i++) {
        IS(times, loop->visits[i]);
    }
}

static atomic_int callers_inside;

/* Each caller stays in a piece until a worker has been in its loop while both loops were open. */
static void wait_for_help(void *context, int64_t begin, int64_t end, int worker) {
    Loop *loop = context;
    static __thread bool has_arrived;
    if (worker == 0 && !has_arrived) {
        has_arrived = true;
        callers_inside++;
    }
    await_count(&callers_inside, CALLERS);
    loop->helped += worker != 0;
    for (int i = 0; worker == 0 && i < CALLERS; i++) {
        await_count(&loops[i].helped, 1);
    }
    visit(loop, begin, end, worker);
}

static void *run_until_helped(void *number) {
    OK(pyaclParallelFor(ITEMS, 1, wait_for_help, &loops[(intptr_t)number]));
    return NULL;
}

static aclrtStream start_with_threads(void) {
    setenv("PYACL_NUM_THREADS", "4", 1);
    return start();
}

CASE(workers_serve_both_of_two_loops) {
    start_with_threads();
    join_threads(start_threads(CALLERS, run_until_helped));
    for (int i = 0; i < CALLERS; i++) {
        require_visits(&loops[i], 1);
    }
}

static void only_visit(void *loop, int64_t begin, int64_t end, int worker) {
    visit(loop, begin, end, worker);
}

static void *run_many(void *number) {
    for (int i = 0; i < rounds(20); i++) {
        OK(pyaclParallelFor(ITEMS, 1, only_visit, &loops[(intptr_t)number]));
    }
    return NULL;
}

static atomic_int threads_inside;

static void wait_for_all(void *unused, int64_t begin, int64_t end, int worker) {
    (void)unused, (void)begin, (void)end, (void)worker;
    threads_inside++;
    await_count(&threads_inside, THREADS);
}

CASE(every_worker_returns_after_a_crowd_of_loops) {
    start_with_threads();
    join_threads(start_threads(8, run_many));
    for (int i = 0; i < 8; i++) {
        require_visits(&loops[i], rounds(20));
    }
    OK(pyaclParallelFor(THREADS, 1, wait_for_all, NULL));
}

static aclError need_every_thread(pyaclCall *call) {
    (void)call;
    return pyaclParallelFor(THREADS, 1, wait_for_all, NULL);
}
PYACL_OPERATOR(NeedEveryThread, NULL, need_every_thread, PYACL_INOUT(x, "float32"))

CASE(a_stream_that_has_finished_holds_no_core) {
    aclrtStream stream = start_with_threads(), other = new_stream();
    Floats x = new_floats(64 * POOLED, 1);
    OK(add(x, x, x, other));
    OK(aclrtSynchronizeStream(other));
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnNeedEveryThreadGetWorkspaceSize(x.tensor, &size, &executor));
    OK(aclnnNeedEveryThread(NULL, size, executor, stream));
    OK(aclrtSynchronizeStream(stream));
    IS(THREADS, threads_inside);
}
