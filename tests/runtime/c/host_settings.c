/* Hosts with odd floating-point modes, small stacks and many signals. */
#include "floats.h"

#include "aclnnop/aclnn_mul.h"
#include "aclnnop/aclnn_reduce_sum.h"

#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>

/* Rounding, flushing and traps */

#if defined(__x86_64__)
static uint64_t float_mode(void) {
    return __builtin_ia32_stmxcsr() & ~0x3FU;
}

static void flush_subnormals(void) {
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
}
#else
static uint64_t float_mode(void) {
    uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void flush_subnormals(void) {
    __asm__ volatile("msr fpcr, %0" : : "r"(float_mode() | 1 << 24));
}
#endif

/* On the caller, on the pool, and on the stream's thread. */
static void sum_is(float a, float b, float sum) {
    uint64_t mode = float_mode();
    aclrtStream stream = start_with_pool();
    for (int64_t count = 8; count <= 8 * POOLED; count *= 16) {
        Floats x = new_floats(count, a), y = new_floats(count, b);
        OK(add(x, y, y, stream));
        OK(aclrtSynchronizeStreamWithTimeout(stream, 100000));
        CHECK(all_are(y, sum));
    }
    IS(mode, float_mode());
}

CASE(the_hosts_rounding_mode_changes_no_result) {
    OK(fesetround(FE_UPWARD));
    sum_is(1, 0x1p-30F, 1);
    IS(1, aclFloatToFloat16(0x1.1p-24F));

    /* A scalar is rounded when the operator is planned. */
    Floats x = new_floats(8, 1);
    aclScalar *factor = aclCreateScalar(&(double){0x1.00000001p0}, ACL_DOUBLE);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnInplaceMulsGetWorkspaceSize(x.tensor, factor, &size, &executor));
    OK(aclnnInplaceMuls(NULL, size, executor, NULL));
    OK(aclrtSynchronizeDevice());
    CHECK(all_are(x, 1));
    IS(FE_UPWARD, fegetround());
}

CASE(the_hosts_flushing_changes_no_result) {
    flush_subnormals();
    sum_is(0x1p-140F, 0x1p-140F, 0x1p-139F);
}

CASE(the_hosts_traps_do_not_fire) {
    feenableexcept(FE_OVERFLOW | FE_INVALID | FE_DIVBYZERO); /* most Arm cores have none */
    sum_is(0x1p127F, 0x1p127F, INFINITY);
}

/* Stacks */

static void *sum_columns(void *unused) {
    enum { ROWS = 64, COLUMNS = 48 };
    aclrtStream stream = start_with_pool();
    Floats x = new_floats(ROWS * COLUMNS, 1), sums = new_floats(COLUMNS, 0);
    aclTensor *matrix = describe(x.data, 2, (int64_t[]){ROWS, COLUMNS});
    aclIntArray *axes = aclCreateIntArray((int64_t[]){0}, 1);
    for (int i = 0; i < 20; i++) {
        uint64_t size = 0;
        aclOpExecutor *executor = NULL;
        OK(aclnnReduceSumGetWorkspaceSize(matrix, axes, false, ACL_FLOAT, sums.tensor, &size,
                                          &executor));
        OK(aclnnReduceSum(device_zeros(size + 1), size, executor, stream));
        OK(aclrtSynchronizeStream(stream));
    }
    CHECK(all_are(sums, ROWS));
    OK(aclFinalize());
    return unused;
}

CASE(small_stacks_for_every_thread) {
    enum { SMALL = 48 << 10 };
    pthread_attr_t attributes;
    OK(pthread_attr_init(&attributes));
    OK(pthread_attr_setstacksize(&attributes,
                                 SMALL > PTHREAD_STACK_MIN ? SMALL : (size_t)PTHREAD_STACK_MIN));
    OK(pthread_setattr_default_np(&attributes));
    join_threads(start_threads(1, sum_columns));
}

/* Signals */

static atomic_int signals;
static pthread_t main_thread;

static void count_signal(int number) {
    (void)number;
    CHECK(pthread_equal(pthread_self(), main_thread));
    signals++;
}

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

CASE(signals_neither_shorten_waits_nor_reach_the_librarys_threads) {
    main_thread = pthread_self();
    OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL));
    OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL));
    aclrtStream stream = start_with_pool(), held = new_stream();
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    hold_for_ever(held);
    OK(aclrtRecordEvent(event, held));
    OK(aclrtSubscribeReport((uint64_t)main_thread, stream));
    int64_t began = now_ms();
    IS(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, aclrtSynchronizeStreamWithTimeout(held, 20));
    IS(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, aclrtSynchronizeEventWithTimeout(event, 20));
    IS(ACL_ERROR_RT_REPORT_TIMEOUT, aclrtProcessReport(20));
    CHECK(now_ms() - began >= 60);

    Floats ones = new_floats(4 * POOLED, 1), total = new_floats(4 * POOLED, 0);
    int additions = 0;
    for (int enough = signals + 40; signals < enough; additions += 2) {
        OK(add(total, ones, total, stream));
        OK(add(total, ones, total, stream));
        OK(aclrtSynchronizeStream(stream));
    }
    CHECK(all_are(total, (float)additions));
    OK(aclrtDestroyStreamForce(held));
    OK(aclFinalize());
}
