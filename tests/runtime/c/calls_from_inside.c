/* Calls from callbacks and users' kernels, and threads that end with something left. */
#include "floats.h"

#include "pyacl/custom_op.h"
#include "pyacl/pyacl.h"

enum { WOULD_HANG = ACL_ERROR_RT_PARAM_INVALID };

static aclrtStream first, second;
static aclrtEvent event;
static Floats x;
static atomic_int steps;

static void set_up(void) {
    first = start_with_pool();
    second = new_stream();
    x = new_floats(POOLED, 1);
    OK(aclrtCreateEvent(&event));
}

static void second_follows_first(void) {
    OK(aclrtRecordEvent(event, first));
    OK(aclrtStreamWaitEvent(second, event));
}

static void call_back(aclrtCallback function, aclrtCallbackBlockType type) {
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), first));
    OK(aclrtLaunchCallback(function, NULL, type, first));
}

/* Callbacks */

static void compute_and_queue_more(void *unused) {
    (void)unused;
    OK(add(x, x, x, second));
    OK(aclrtSynchronizeStream(second));
    CHECK(all_are(x, 2));
    OK(add(x, x, x, first));
    OK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_BLOCK, first));
    IS(WOULD_HANG, aclrtSynchronizeDevice());
    IS(WOULD_HANG, aclrtDestroyStream(first));
    IS(WOULD_HANG, aclrtResetDevice(0));
    OK(aclrtDestroyStream(second));
}

CASE(a_callback_works_on_other_streams) {
    set_up();
    call_back(compute_and_queue_more, ACL_CALLBACK_BLOCK);
    OK(aclrtProcessReport(-1));
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(first));
    CHECK(all_are(x, 4));
}

static void wait_for_follower(void *unused) {
    (void)unused;
    IS(WOULD_HANG, aclrtSynchronizeStream(second));
    IS(WOULD_HANG, aclrtDestroyStream(second));
}

CASE(a_wait_that_leads_back_to_the_caller_is_refused) {
    set_up();
    call_back(wait_for_follower, ACL_CALLBACK_BLOCK);
    second_follows_first();
    OK(add(x, x, x, second));
    IS(WOULD_HANG, aclrtSynchronizeStream(second));
    SAYS("aclrtProcessReport");
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(second));
    CHECK(all_are(x, 2));
}

static void destroy_own_stream(void *unused) {
    (void)unused;
    OK(aclrtDestroyStreamForce(first));
    OK(aclFinalize());
    steps++;
}

CASE(a_callback_ends_everything) {
    set_up();
    call_back(destroy_own_stream, ACL_CALLBACK_BLOCK);
    OK(add(x, x, x, first));
    OK(aclrtProcessReport(-1));
    IS(1, steps);
    start();
}

/* Kernels */

static void (*in_kernel)(void);

static aclError run_in_kernel(pyaclCall *call) {
    (void)call;
    in_kernel();
    steps++;
    return ACL_SUCCESS;
}
PYACL_OPERATOR(Visit, NULL, run_in_kernel, PYACL_INOUT(x, "float32"))

static void queue_visit(void (*body)(void)) {
    in_kernel = body;
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnVisitGetWorkspaceSize(x.tensor, &size, &executor));
    OK(aclnnVisit(NULL, size, executor, first));
}

/* Often enough that both the stream's thread and the waiting one get to run it. */
static void visit(void (*body)(void)) {
    for (int i = 0; i < 50; i++) {
        queue_visit(body);
        OK(aclrtSynchronizeStream(first));
    }
    IS(50, steps);
}

static void use_own_context(void) {
    aclrtContext context = NULL;
    OK(aclrtCreateContext(&context, 0));
    Floats y = new_floats(8, 1);
    OK(add(y, y, y, NULL));
    CHECK(all_are(y, 2));
    free_floats(y);
    OK(aclrtDestroyContext(context));
}

CASE(a_kernel_leaves_the_waiting_threads_context_alone) {
    set_up();
    visit(use_own_context);
    OK(aclrtSynchronizeDevice());
}

static void hold_and_record(void) {
    await_count(&steps, 1);
    usleep(20000);
    OK(aclrtSetDevice(0));
    hold_for_ever(first);
    OK(aclrtRecordEvent(event, first));
}

CASE(a_record_that_returns_late_does_not_replace_a_later_one) {
    set_up();
    queue_visit(hold_and_record);
    for (int queued = 1; queued < 1024; queued++) {
        OK(aclrtMemsetAsync(x.data, 1, 0, 1, first));
    }
    steps++;
    OK(aclrtRecordEvent(event, first)); /* waits, since the stream is full */
    await_count(&steps, 2);
    IS(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, aclrtSynchronizeEventWithTimeout(event, 20));
}

static void try_to_wait(void *unused, int64_t begin, int64_t end, int worker) {
    (void)unused, (void)begin, (void)end, (void)worker;
    IS(WOULD_HANG, aclrtSynchronizeStream(first));
    IS(WOULD_HANG, aclrtResetDevice(0));
    IS(WOULD_HANG, aclFinalize());
    usleep(100);
}

static void try_to_wait_in_a_loop(void) {
    OK(pyaclParallelFor(8, 1, try_to_wait, NULL));
}

CASE(no_thread_of_a_kernel_can_wait_for_it) {
    set_up();
    visit(try_to_wait_in_a_loop);
}

static void try_to_finalize(void *unused, int64_t begin, int64_t end, int worker) {
    (void)unused, (void)begin, (void)end, (void)worker;
    IS(WOULD_HANG, aclFinalize());
}

CASE(a_loop_cannot_stop_its_own_threads) {
    set_up();
    OK(pyaclParallelFor(8, 1, try_to_finalize, NULL));
    OK(aclFinalize());
}

/* Threads that end */

static void *work_and_leave(void *unused) {
    OK(aclrtSetDevice(0));
    hold(second);
    OK(add(x, x, x, second));
    return unused;
}

CASE(a_thread_ends_with_a_context_and_a_callback_due) {
    set_up();
    Crowd leaver = start_threads(1, work_and_leave);
    join_threads(leaver);
    IS(ACL_ERROR_RT_THREAD_SUBSCRIBE, aclrtSynchronizeStream(second));
    SAYS("has ended");
    CHECK(all_are(x, 2));
    OK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_NO_BLOCK, second));
    IS(ACL_ERROR_RT_THREAD_SUBSCRIBE, aclrtSynchronizeStream(second));
    OK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_BLOCK, second));
    IS(ACL_ERROR_RT_THREAD_SUBSCRIBE, aclrtSynchronizeStream(second));
    OK(aclrtUnSubscribeReport((uint64_t)leaver.threads[0], second));
    hold(second);
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(second));
    OK(aclFinalize());
}

static void end_thread(void *unused) {
    pthread_exit(unused);
}

static void *end_in_callback(void *unused) {
    OK(aclrtSetDevice(0));
    call_back(end_thread, ACL_CALLBACK_BLOCK);
    OK(add(x, x, x, first));
    aclrtProcessReport(-1);
    CHECK(false);
    return unused;
}

CASE(a_thread_ends_inside_a_callback) {
    set_up();
    join_threads(start_threads(1, end_in_callback));
    OK(aclrtSynchronizeStream(first));
    CHECK(all_are(x, 2));
    OK(aclFinalize());
}

static void *work_while_cancelled(void *unused) {
    OK(pthread_cancel(pthread_self()));
    OK(aclrtSetDevice(0));
    OK(aclrtMemsetAsync(device_zeros(2 << 20), 2 << 20, 1, 2 << 20, first));
    OK(add(x, x, x, first));
    OK(aclrtDestroyStream(first));
    steps++;
    pthread_testcancel();
    CHECK(false);
    return unused;
}

CASE(a_cancelled_thread_finishes_its_calls) {
    set_up();
    join_threads(start_threads(1, work_while_cancelled));
    IS(1, steps);
    CHECK(all_are(x, 2));
    OK(aclFinalize());
}

/* Interrupt checks */

static bool third_time(void *asked) {
    OK(add(x, x, x, second)); /* no lock is held */
    return ++*(int *)asked == 3;
}

CASE(an_interrupt_check_ends_each_kind_of_wait) {
    set_up();
    hold_for_ever(first);
    OK(aclrtMemsetAsync(x.data, 4, 0, 4, first));
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), second));
    int asked[3] = {0};
    pyaclSetInterruptCheck(third_time, &asked[0]);
    IS(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, aclrtSynchronizeStream(first));
    SAYS("aclrtSynchronizeStream: the wait was interrupted");
    IS(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, aclrtSynchronizeDevice());
    pyaclSetInterruptCheck(third_time, &asked[1]);
    IS(ACL_ERROR_RT_REPORT_TIMEOUT, aclrtProcessReport(100000));
    asked[2] = 2;
    pyaclSetInterruptCheck(third_time, &asked[2]);
    IS(ACL_ERROR_RT_INVALID_HANDLE, aclrtDestroyStream(first));
    SAYS("interrupted");
    pyaclSetInterruptCheck(NULL, NULL);
    OK(aclrtSynchronizeStream(second));
    IS(ACL_ERROR_RT_INVALID_HANDLE, aclrtMemcpy(&(float){0}, 4, x.data, 4, D2H));
}
