/* Streams, events and callbacks. */
#include "harness.h"

CASE(a_wait_keeps_the_record_that_it_found) {
    aclrtStream a = start(), b = new_stream();
    char *x = device_zeros(1), *y = device_zeros(1);
    aclrtEvent event;
    aclrtEventRecordedStatus recorded;
    OK(aclrtCreateEvent(&event));
    OK(aclrtStreamWaitEvent(b, event));
    IS(107017, aclrtSynchronizeStream(event));
    hold(a);
    OK(aclrtMemsetAsync(x, 1, 5, 1, a));
    OK(aclrtRecordEvent(event, a));
    OK(aclrtStreamWaitEvent(b, event));
    OK(aclrtMemcpyAsync(y, 1, x, 1, D2D, b));
    IS(507046, aclrtSynchronizeStreamWithTimeout(b, 10));
    IS(507047, aclrtSynchronizeEventWithTimeout(event, 10));
    OK(aclrtRecordEvent(event, NULL));
    OK(aclrtQueryEventStatus(event, &recorded));
    IS(ACL_EVENT_RECORDED_STATUS_COMPLETE, recorded);
    OK(aclrtResetEvent(event, NULL));
    OK(aclrtDestroyEvent(event));
    IS(0, peek(x));
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(b));
    IS(5, peek(y));
}

static void wait_for_own_stream(void *stream) {
    IS(107000, aclrtSynchronizeStream(stream));
    IS(107000, aclFinalize());
}

CASE(callbacks) {
    aclrtStream stream = start();
    OK(aclrtSubscribeReport((uint64_t)getpid(), stream));
    OK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_NO_BLOCK, stream));
    OK(aclrtSynchronizeStream(stream));
    OK(aclrtProcessReport(0));
    OK(aclrtLaunchCallback(wait_for_own_stream, stream, ACL_CALLBACK_BLOCK, stream));
    IS(107000, aclrtSynchronizeStream(stream));
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
}

static void count_in_order(void *number) {
    static intptr_t next;
    IS(next++, (intptr_t)number);
}

static void *serve_reports(void *unused) {
    for (int served = 0; served < 1000;) {
        served += aclrtProcessReport(100) == ACL_SUCCESS;
    }
    return unused;
}

CASE(callbacks_outlive_their_subscription) {
    aclrtStream stream = start();
    pthread_t thread;
    OK(pthread_create(&thread, NULL, serve_reports, NULL));
    OK(aclrtSubscribeReport((uint64_t)thread, stream));
    for (intptr_t i = 0; i < 1000; i++) {
        aclrtCallbackBlockType type = i % 3 ? ACL_CALLBACK_NO_BLOCK : ACL_CALLBACK_BLOCK;
        OK(aclrtLaunchCallback(count_in_order, (void *)i, type, stream));
    }
    OK(aclrtUnSubscribeReport((uint64_t)thread, stream));
    OK(aclFinalize());
    OK(pthread_join(thread, NULL));
    count_in_order((void *)1000);
}

CASE(destroy_cancels_untaken_callbacks) {
    aclrtStream a = start(), b = new_stream();
    char *x = device_zeros(2);
    hold(a);
    hold(b);
    OK(aclrtMemsetAsync(x, 1, 1, 1, a));
    OK(aclrtMemsetAsync(x + 1, 1, 1, 1, b));
    OK(aclrtDestroyStreamForce(a));
    IS(107012, aclrtDestroyStream(b));
    SAYS("the callback never ran");
    IS(0, peek(x));
    IS(1, peek(x + 1));
}

CASE(limits) {
    aclrtStream stream = start(), extra;
    for (int i = 1; i < 2048; i++) {
        new_stream();
    }
    IS(207008, aclrtCreateStream(&extra));
    hold(stream);
    int queued = 0;
    aclError status;
    while ((status = aclrtMemsetAsync(NULL, 0, 0, 0, stream)) == ACL_SUCCESS) {
        queued++;
    }
    IS(507002, status);
    CHECK(queued >= 1 << 20);
    OK(aclrtDestroyStreamForce(stream));
    new_stream();
}

static void *use_until_destroyed(void *stream) {
    OK(aclrtSetDevice(0));
    char *memory = device_zeros(2 << 20);
    aclrtEvent event;
    OK(aclrtCreateEvent(&event));
    aclError status = ACL_SUCCESS;
    for (int i = 0; status == ACL_SUCCESS; i++) {
        status = aclrtMemsetAsync(memory, 2 << 20, i, i % 8 == 0 ? 2 << 20 : 8, stream);
        status = status ? status : aclrtRecordEvent(event, stream);
        OK(aclrtStreamWaitEvent(NULL, event));
        OK(i % 2 ? aclrtSynchronizeEvent(event) : aclrtSynchronizeDevice());
    }
    IS(107017, status);
    return NULL;
}

CASE(destroy_under_other_threads) {
    aclrtStream stream = start();
    pthread_t threads[8];
    for (int i = 0; i < 8; i++) {
        OK(pthread_create(&threads[i], NULL, use_until_destroyed, stream));
    }
    usleep(200000);
    OK(aclrtDestroyStream(stream));
    for (int i = 0; i < 8; i++) {
        OK(pthread_join(threads[i], NULL));
    }
    OK(aclFinalize());
}
