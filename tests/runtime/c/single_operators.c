/* Single operators on a stream that is held back. */
#include "harness.h"

enum { SIDE = 256, BYTES = SIDE * SIDE };

static size_t free_bytes(void) {
    size_t available = 0, total = 0;
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
    return available;
}

/* In place, which takes a workspace of BYTES. `perm` is in device memory, or null for {1, 0}. */
static aclError transpose(void *x, void *perm, aclrtStream stream) {
    aclTensorDesc *descs[] = {
        aclCreateTensorDesc(ACL_INT8, 2, (int64_t[]){SIDE, SIDE}, ACL_FORMAT_ND),
        aclCreateTensorDesc(ACL_INT64, 1, (int64_t[]){2}, ACL_FORMAT_ND)};
    aclDataBuffer *buffers[] = {aclCreateDataBuffer(x, BYTES), aclCreateDataBuffer(perm, 16)};
    if (perm == NULL) {
        OK(aclSetTensorConst(descs[1], (int64_t[]){1, 0}, 16));
    }
    aclError status =
        aclopExecuteV2("Transpose", 2, descs, buffers, 1, descs, buffers, NULL, stream);
    for (int i = 0; i < 2; i++) {
        aclDestroyTensorDesc(descs[i]);
        OK(aclDestroyDataBuffer(buffers[i]));
    }
    return status;
}

/* Zeros, with 7 in row 0 and column 1. */
static char *new_matrix(void) {
    char *x = device_zeros(BYTES);
    OK(aclrtMemset(x + 1, 1, 7, 1));
    return x;
}

static pthread_barrier_t subscribed;

static void *let_go_soon(void *unused) {
    pthread_barrier_wait(&subscribed);
    usleep(20000);
    OK(aclrtProcessReport(-1));
    return unused;
}

/* Holds the stream for long enough that a call which does not wait finds it held. */
static pthread_t hold_briefly(aclrtStream stream) {
    pthread_t thread;
    OK(pthread_barrier_init(&subscribed, NULL, 2));
    OK(pthread_create(&thread, NULL, let_go_soon, NULL));
    OK(aclrtSubscribeReport((uint64_t)thread, stream));
    OK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_BLOCK, stream));
    pthread_barrier_wait(&subscribed);
    return thread;
}

CASE(workspace_counts_until_the_work_is_done) {
    aclrtStream stream = start();
    char *x = new_matrix();
    size_t before = free_bytes();
    hold(stream);
    OK(transpose(x, NULL, stream));
    IS(before - BYTES, free_bytes());
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(stream));
    IS(before, free_bytes());
    IS(7, peek(x + SIDE));
}

CASE(workspace_waits_for_room_and_fails_without_any) {
    setenv("PYACL_DEVICE_MEMORY", "128K", 1);
    aclrtStream stream = start();
    char *x = new_matrix();
    pthread_t thread = hold_briefly(stream);
    for (int i = 0; i < 3; i++) {
        OK(transpose(x, NULL, stream));
    }
    OK(aclrtSynchronizeStream(stream));
    OK(pthread_join(thread, NULL));
    device_zeros(1);
    IS(ACL_ERROR_RT_MEMORY_ALLOCATION, transpose(x, NULL, stream));
    IS(7, peek(x + SIDE));
}

CASE(constant_in_device_memory_is_read_after_queued_work) {
    aclrtStream stream = start();
    char *x = new_matrix(), *perm = device_zeros(16);
    pthread_t thread = hold_briefly(stream);
    OK(aclrtMemsetAsync(perm, 1, 1, 1, stream));
    OK(transpose(x, perm, stream));
    OK(aclrtSynchronizeStream(stream));
    OK(pthread_join(thread, NULL));
    IS(7, peek(x + SIDE));
}
