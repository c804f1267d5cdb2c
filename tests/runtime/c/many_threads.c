/* 64 threads at once, with their results checked. */
#include "floats.h"

enum { THREADS = 64 };

static aclrtStream shared_stream;
static Floats ones, total;
static aclOpExecutor *shared_executor;
static aclrtEvent shared_event;
static aclmdlRI shared_graph;

static void set_up(void) {
    shared_stream = start_with_pool();
    ones = new_floats(POOLED, 1);
    total = new_floats(POOLED, 0);
}

static void expect_total(int additions) {
    OK(aclrtSynchronizeDevice());
    CHECK(all_are(total, (float)additions));
    free_floats(ones);
    free_floats(total);
    OK(aclFinalize());
}

/* The same descriptors from every thread. */
static void *add_to_total(void *number) {
    OK(aclrtSetDevice(0));
    for (int i = 0; i < rounds(20); i++) {
        OK(add(total, ones, total, shared_stream));
        OK((i + (intptr_t)number) % 7 == 0 ? aclrtSynchronizeStream(shared_stream) : 0);
    }
    return NULL;
}

CASE(one_stream_and_the_same_descriptors) {
    set_up();
    join_threads(start_threads(THREADS, add_to_total));
    expect_total(THREADS * rounds(20));
}

static void *launch_shared(void *unused) {
    OK(aclrtSetDevice(0));
    for (int i = 0; i < rounds(10); i++) {
        OK(aclnnAddCustom(NULL, 0, shared_executor, shared_stream));
    }
    return unused;
}

CASE(one_repeatable_executor) {
    set_up();
    uint64_t size = 0;
    OK(aclnnAddCustomGetWorkspaceSize(total.tensor, ones.tensor, total.tensor, &size,
                                      &shared_executor));
    OK(aclSetAclOpExecutorRepeatable(shared_executor));
    join_threads(start_threads(THREADS, launch_shared));
    OK(aclDestroyAclOpExecutor(shared_executor));
    expect_total(THREADS * rounds(10));
}

static void *replay_on_own_stream(void *unused) {
    OK(aclrtSetDevice(0));
    aclrtStream stream = new_stream();
    for (int i = 0; i < rounds(5); i++) {
        OK(aclmdlRIExecuteAsync(shared_graph, stream));
    }
    OK(aclrtDestroyStream(stream));
    return unused;
}

CASE(replays_of_one_graph_take_turns) {
    set_up();
    OK(aclmdlRICaptureBegin(shared_stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
    OK(add(total, ones, total, shared_stream));
    OK(add(total, ones, total, shared_stream));
    OK(aclmdlRICaptureEnd(shared_stream, &shared_graph));
    join_threads(start_threads(THREADS, replay_on_own_stream));
    expect_total(THREADS * rounds(5) * 2);
}

/* Hands its sum back and forth between two streams. Odd threads have contexts of their own. */
static void *add_on_own_streams(void *number) {
    aclrtContext context = NULL;
    OK((intptr_t)number % 2 ? aclrtCreateContext(&context, 0) : aclrtSetDevice(0));
    aclrtStream streams[] = {new_stream(), new_stream()};
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    Floats sum = new_floats(POOLED, (float)(intptr_t)number);
    char *ballast = device_zeros(2 << 20);
    OK(aclrtMemsetAsync(ballast, 2 << 20, 1, 2 << 20, streams[0])); /* too large to run at once */
    for (int i = 0; i < rounds(12); i++) {
        OK(add(sum, ones, sum, streams[i % 2]));
        OK(aclrtRecordEvent(event, streams[i % 2]));
        OK(aclrtStreamWaitEvent(streams[(i + 1) % 2], event));
    }
    OK(aclrtSynchronizeEvent(event));
    CHECK(all_are(sum, (float)((intptr_t)number + rounds(12))));
    free_floats(sum);
    OK(aclrtFree(ballast));
    OK(context != NULL ? aclrtDestroyContext(context) : aclrtResetDevice(0));
    return NULL;
}

CASE(separate_streams_and_contexts) {
    set_up();
    join_threads(start_threads(THREADS, add_on_own_streams));
    expect_total(0);
}

/* Whoever recorded last, the event covers this thread's work. */
static void *record_shared_event(void *unused) {
    enum { BYTES = 64 << 10 };
    OK(aclrtSetDevice(0));
    char *memory = device_zeros(BYTES);
    for (int i = 1; i <= rounds(300); i++) {
        OK(aclrtMemsetAsync(memory, BYTES, i, i % 16 ? 1 : BYTES, shared_stream));
        OK(aclrtRecordEvent(shared_event, shared_stream));
        OK(aclrtSynchronizeEvent(shared_event));
        IS((char)i, peek(memory));
    }
    return unused;
}

CASE(one_event) {
    set_up();
    OK(aclrtCreateEvent(&shared_event));
    join_threads(start_threads(THREADS, record_shared_event));
    expect_total(0);
}

static atomic_int winners;
static pthread_barrier_t line;

static void *race_to_start_and_stop(void *unused) {
    pthread_barrier_wait(&line);
    aclError status = aclInit(NULL);
    CHECK(status == ACL_SUCCESS || status == ACL_ERROR_REPEAT_INITIALIZE);
    winners += status == ACL_SUCCESS;
    OK(aclrtSetDevice(0));
    pthread_barrier_wait(&line);
    status = aclFinalize();
    CHECK(status == ACL_SUCCESS || status == ACL_ERROR_REPEAT_FINALIZE);
    winners += status == ACL_SUCCESS;
    return unused;
}

CASE(one_thread_starts_the_runtime_and_one_stops_it) {
    OK(pthread_barrier_init(&line, NULL, THREADS));
    join_threads(start_threads(THREADS, race_to_start_and_stop));
    IS(2, winners);
}
