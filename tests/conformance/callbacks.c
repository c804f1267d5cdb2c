/* Host callbacks, and the threads that run them. */
#include "conformance.h"

STREAM_CASE(a_thread_with_no_stream_gets_no_reports) {
    IS(107012, aclrtProcessReport(1));
}

STREAM_CASE(a_stream_with_no_thread_takes_no_callbacks) {
    IS(107015, aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_BLOCK, stream));
}

STREAM_CASE(a_wait_for_a_report_times_out) {
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), stream));
    IS(507012, aclrtProcessReport(1));
    OK(aclrtUnSubscribeReport((uint64_t)pthread_self(), stream));
}

enum { CALLBACKS = 20 };
static intptr_t served;
static char *downloaded;

static void count_in_order(void *number) {
    IS(++served, (intptr_t)number);
    IS(served, downloaded[0]);
}

static void *serve(void *unused) {
    OK(aclrtSetDevice(0));
    while (served < CALLBACKS) {
        aclrtProcessReport(100);
    }
    return unused;
}

STREAM_CASE(a_blocking_callback_runs_between_its_neighbours) {
    char *x = device_zeros(BYTES);
    downloaded = pinned_bytes(0);
    pthread_t thread;
    OK(pthread_create(&thread, NULL, serve, NULL));
    OK(aclrtSubscribeReport((uint64_t)thread, stream));
    for (intptr_t i = 1; i <= CALLBACKS; i++) {
        OK(aclrtMemsetAsync(x, BYTES, (int32_t)i, BYTES, stream));
        OK(aclrtMemcpyAsync(downloaded, BYTES, x, BYTES, D2H, stream));
        OK(aclrtLaunchCallback(count_in_order, (void *)i, ACL_CALLBACK_BLOCK, stream));
    }
    OK(aclrtSynchronizeStream(stream));
    OK(aclrtUnSubscribeReport((uint64_t)thread, stream));
    OK(pthread_join(thread, NULL));
    IS(CALLBACKS, served);
}
