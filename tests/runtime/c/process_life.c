/* Starting again and again, forking, and exiting. */
#include "floats.h"

#include "forking.h"
#include "pyacl/custom_op.h"

#include <dirent.h>
#include <link.h>
#include <malloc.h>
#include <signal.h>
#include <sys/wait.h>

static void compute(float value) {
    Floats x = new_floats(4 * POOLED, value);
    aclrtStream stream = new_stream();
    OK(add(x, x, x, stream));
    OK(aclrtDestroyStream(stream));
    CHECK(all_are(x, 2 * value));
    free_floats(x);
}

static void one_life(float value) {
    OK(aclrtDestroyStream(start_with_pool()));
    compute(value);
    OK(aclFinalize());
}

/* Starting again */

static int count_entries(const char *folder) {
    int count = 0;
    DIR *entries = opendir(folder);
    while (readdir(entries) != NULL) {
        count++;
    }
    closedir(entries);
    return count;
}

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static int count_mappings(void) {
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;) {
        count += c == '\n';
    }
    fclose(maps);
    return count;
}

/* Leaves one of everything for aclFinalize to free. */
static void careless_life(void) {
    aclrtStream stream = start_with_pool();
    aclrtEvent event = NULL;
    aclmdlRI graph = NULL;
    aclrtContext context = NULL;
    void *pinned = NULL, *large = NULL;
    Floats x = new_floats(POOLED, 1);
    OK(aclrtMalloc(&large, 4 << 20, ACL_MEM_MALLOC_HUGE_FIRST));
    OK(aclrtMallocHost(&pinned, 64));
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
    OK(add(x, x, x, stream));
    OK(aclmdlRICaptureEnd(stream, &graph));
    hold(stream);
    OK(aclmdlRIExecuteAsync(graph, stream));
    OK(aclrtCreateEvent(&event));
    OK(aclrtRecordEvent(event, stream));
    OK(aclrtStreamWaitEvent(NULL, event));
    OK(aclrtProcessReport(-1));
    OK(aclrtCreateContext(&context, 0));
    OK(aclmdlRICaptureBegin(new_stream(), ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
    OK(aclDestroyTensor(x.tensor));
    OK(aclFinalize());
}

CASE(a_thousand_lives_leave_nothing) {
    for (int i = 0; i < 50; i++) {
        careless_life();
    }
    int threads = count_entries("/proc/self/task"), files = count_entries("/proc/self/fd");
    int mappings = count_mappings();
    size_t heap = heap_bytes();
    for (int i = 0; i < rounds(1000); i++) {
        careless_life();
    }
    /* A leak of the smallest block in each life is twice this. */
    CHECK(heap_bytes() < heap + 16000);
    CHECK(count_mappings() < mappings + 100);
    IS(files, count_entries("/proc/self/fd"));
    while (count_entries("/proc/self/task") > threads) { /* a joined thread stays for a moment */
        usleep(1000);
    }
}

/* Forking */

static pid_t start_child(void (*body)(void)) {
    pid_t child = fork_among_threads();
    if (child == 0) {
        alarm(60);
        body();
        exit(0);
    }
    return child;
}

static void expect_success(pid_t child) {
    int status = -1;
    IS(child, waitpid(child, &status, 0));
    IS(0, status);
}

static Floats kept;
static aclrtStream kept_stream;
static atomic_int laps;
static atomic_bool is_over;

static int skip_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    return 0;
}

static void meet_refusals(void) {
    void *made = NULL;
    IS(107002, aclInit(NULL));
    SAYS("forked");
    IS(107002, aclrtMalloc(&made, 1, ACL_MEM_MALLOC_HUGE_FIRST));
    IS(107002, aclrtFree(kept.data));
    IS(107002, aclrtMemset(kept.data, 4, 0, 4));
    IS(107002, add(kept, kept, kept, kept_stream));
    IS(107002, aclrtSynchronizeStream(kept_stream));
    IS(107002, aclrtProcessReport(-1));
    IS(107002, aclDestroyTensor(kept.tensor));
    IS(107002, aclrtResetDevice(0));
    IS(107002, aclFinalize());
    dl_iterate_phdr(skip_module, NULL); /* as an import or an exception would */
}

static void *compute_until_over(void *number) {
    OK(aclrtSetDevice(0));
    for (int32_t device = 0; !is_over; laps++) {
        if (number == NULL) {
            compute(1);
        } else {
            OK(aclrtGetDevice(&device));
        }
    }
    return NULL;
}

CASE(fork_while_other_threads_are_inside_calls) {
    kept_stream = start_with_pool();
    kept = new_floats(POOLED, 1);
    hold(kept_stream);
    OK(add(kept, kept, kept, kept_stream));
    Crowd others = start_threads(2, compute_until_over);
    for (int i = 0; i < rounds(20); i++) {
        await_count(&laps, laps + 2);
        expect_success(start_child(meet_refusals));
    }
    is_over = true;
    join_threads(others);
    OK(aclrtProcessReport(-1));
    OK(aclrtDestroyStream(kept_stream));
    CHECK(all_are(kept, 2));
    free_floats(kept);
    OK(aclFinalize());
}

static void childs_life(void) {
    one_life(5);
}

static void idle_loop(void *unused, int64_t begin, int64_t end, int worker) {
    (void)unused, (void)begin, (void)end, (void)worker;
}

static void *ask_until_over(void *unused) {
    for (int32_t device = 0; !is_over; laps++) {
        IS(107002, aclrtGetDevice(&device));
        OK(pyaclParallelFor(8, 1, idle_loop, NULL));
    }
    return unused;
}

CASE(fork_before_init_while_another_thread_is_inside_calls) {
    setenv("PYACL_NUM_THREADS", "3", 1);
    Crowd other = start_threads(1, ask_until_over);
    await_count(&laps, 1);
    for (int i = 0; i < rounds(5); i++) {
        expect_success(start_child(childs_life));
    }
    is_over = true;
    join_threads(other);
}

static int gate[2];

static void live_when_let(void) {
    char byte = 0;
    IS(1, read(gate[0], &byte, 1));
    childs_life();
}

CASE(fork_after_finalize_shares_no_memory) {
    one_life(1);
    OK(pipe(gate));
    pid_t child = start_child(live_when_let);
    OK(aclrtDestroyStream(start()));
    kept = new_floats(4 * POOLED, 3);
    IS(1, write(gate[1], "", 1));
    expect_success(child);
    CHECK(all_are(kept, 3));
    free_floats(kept);
    OK(aclFinalize());
}

static void see_one_device(void) {
    uint32_t count = 0;
    setenv("ASCEND_RT_VISIBLE_DEVICES", "1", 1);
    OK(aclrtGetDeviceCount(&count));
    IS(1, count);
}

CASE(a_child_may_choose_its_devices) {
    uint32_t count = 0;
    setenv("PYACL_DEVICE_COUNT", "4", 1);
    OK(aclrtGetDeviceCount(&count));
    IS(4, count);
    expect_success(start_child(see_one_device));
}

/* Exiting */

static void queue_much(void) {
    kept_stream = start_with_pool();
    kept = new_floats(4 * POOLED, 1);
    for (int i = 0; i < 100; i++) {
        OK(add(kept, kept, kept, kept_stream));
    }
}

CASE(exit_while_streams_and_threads_are_working) {
    for (int i = 0; i < rounds(5); i++) {
        expect_success(start_child(queue_much));
    }
    queue_much();
    OK(pthread_detach(start_threads(1, compute_until_over).threads[0]));
    await_count(&laps, 1);
}

static bool cleans_up_last;

static void compute_at_exit(void) {
    OK(aclrtSynchronizeStream(kept_stream));
    CHECK(all_are(kept, 0x1p100F));
    compute(1);
    cleans_up_last = true;
}

__attribute__((destructor)) static void clean_up_last(void) {
    if (cleans_up_last) {
        compute(2);
        free_floats(kept);
        OK(aclrtDestroyStream(kept_stream));
        OK(aclFinalize());
        _exit(0);
    }
}

CASE(calls_from_exit_handlers_and_destructors) {
    OK(atexit(compute_at_exit));
    queue_much();
    exit(1);
}

static void exit_now(int number) {
    (void)number;
    exit(0); /* NOLINT(bugprone-signal-handler): many programs do */
}

static void call_until_signalled(void) {
    aclrtEvent event = NULL;
    start();
    OK(aclrtCreateEvent(&event));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = exit_now}, NULL);
    IS(1, write(gate[1], "", 1));
    for (int32_t device = 0;;) {
        OK(aclrtGetDevice(&device));
    }
}

CASE(exit_from_a_signal_handler_inside_a_call) {
    OK(pipe(gate));
    for (int i = 0; i < rounds(10); i++) {
        char byte = 0;
        pid_t child = start_child(call_until_signalled);
        IS(1, read(gate[0], &byte, 1));
        usleep(1000);
        OK(kill(child, SIGUSR1));
        expect_success(child);
    }
}
