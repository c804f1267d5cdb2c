/* Things are destroyed while other threads use them, or wait for them. */
#include "floats.h"

enum { USERS = 6, LONG_BYTES = 2 << 20 };

static aclrtContext context;
static aclrtStream stream, other;
static aclrtEvent event;
static aclmdlRI graph;
static aclOpExecutor *executor;
static Floats ones, total;
static char *scratch;
static atomic_int calls, accepted;
static atomic_bool is_over;

static void set_up(bool has_own_context) {
    start_with_pool();
    OK(has_own_context ? aclrtCreateContext(&context, 0) : aclrtGetCurrentContext(&context));
    stream = new_stream();
    other = new_stream();
    ones = new_floats(POOLED, 1);
    total = new_floats(POOLED, 0);
    scratch = device_zeros(LONG_BYTES);
    uint64_t size = 0;
    OK(aclrtCreateEvent(&event));
    OK(aclnnAddCustomGetWorkspaceSize(total.tensor, ones.tensor, total.tensor, &size, &executor));
    OK(aclSetAclOpExecutorRepeatable(executor));
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
    OK(add(total, ones, total, stream));
    OK(aclmdlRICaptureEnd(stream, &graph));
    calls = accepted = 0;
    is_over = false;
}

static aclError transpose_by_name(void) { /* in place, so it has a workspace of its own */
    aclTensorDesc *descs[] = {aclCreateTensorDesc(ACL_INT8, 2, (int64_t[]){64, 64}, ACL_FORMAT_ND),
                              aclCreateTensorDesc(ACL_INT64, 1, (int64_t[]){2}, ACL_FORMAT_ND)};
    aclDataBuffer *buffers[] = {aclCreateDataBuffer(scratch, 4096), aclCreateDataBuffer(NULL, 0)};
    OK(aclSetTensorConst(descs[1], (int64_t[]){1, 0}, 16));
    aclError status =
        aclopExecuteV2("Transpose", 2, descs, buffers, 1, descs, buffers, NULL, stream);
    for (int i = 0; i < 2; i++) {
        aclDestroyTensorDesc(descs[i]);
        OK(aclDestroyDataBuffer(buffers[i]));
    }
    return status;
}

static aclError counted(aclError status) {
    accepted += status == ACL_SUCCESS;
    return status;
}

static aclError call(unsigned choice) {
    void *left_behind = NULL;
    switch (choice % 12) {
    case 0:
        return counted(add(total, ones, total, stream));
    case 1:
        return counted(aclnnAddCustom(NULL, 0, executor, stream));
    case 2:
        return counted(aclmdlRIExecuteAsync(graph, stream));
    case 3:
        return aclrtMemsetAsync(scratch, LONG_BYTES, 0, LONG_BYTES, stream);
    case 4:
        return aclrtRecordEvent(event, stream);
    case 5:
        return aclrtStreamWaitEvent(other, event);
    case 6:
        return aclrtSynchronizeEvent(event);
    case 7:
        return aclrtSynchronizeStream(choice % 24 < 12 ? stream : other);
    case 8:
        return aclrtSynchronizeDevice();
    case 9:
        return transpose_by_name();
    case 10:
        return aclrtResetEvent(event, other);
    default:
        return aclrtMalloc(&left_behind, 1, ACL_MEM_MALLOC_HUGE_FIRST);
    }
}

static bool means_gone(aclError status) {
    return status == ACL_ERROR_RT_INVALID_HANDLE || status == ACL_ERROR_RT_CONTEXT_NULL ||
           status == ACL_ERROR_UNINITIALIZE || status == ACL_ERROR_RT_PARAM_INVALID ||
           status == ACLNN_ERR_PARAM_INVALID || status == ACL_ERROR_OP_INPUT_NOT_MATCH;
}

static atomic_int users_ready;
static atomic_bool has_struck;

static void *use(void *number) {
    OK(aclrtSetCurrentContext(context));
    unsigned seed = (unsigned)(intptr_t)number + USERS * (unsigned)users_ready++;
    for (; !is_over; calls++) {
        aclError status = call((unsigned)rand_r(&seed));
        IS(0, has_struck && means_gone(status) ? 0 : status);
    }
    return NULL;
}

static void strike_in_use(aclError (*strike)(void)) {
    has_struck = false;
    int ready = users_ready;
    Crowd users = start_threads(USERS, use);
    await_count(&users_ready, ready + USERS);
    await_count(&calls, 60);
    has_struck = true;
    OK(strike());
    await_count(&calls, calls + 30);
    is_over = true;
    join_threads(users);
}

static void forget_descriptors(void) {
    aclDestroyAclOpExecutor(executor);
    aclDestroyTensor(ones.tensor);
    aclDestroyTensor(total.tensor);
}

/* Whatever was accepted has run. */
static void nothing_is_lost_to(aclError (*strike)(void)) {
    for (int round = 0; round < rounds(3); round++) {
        set_up(true);
        strike_in_use(strike);
        OK(aclrtSetDevice(0));
        OK(aclrtSynchronizeDevice());
        CHECK(all_are(total, (float)accepted));
        forget_descriptors();
        OK(aclFinalize());
    }
}

#define STRIKE(name, call)                \
    static aclError strike_##name(void) { \
        return call;                      \
    }

STRIKE(stream, aclrtDestroyStream(stream))
STRIKE(event, aclrtDestroyEvent(event))
STRIKE(context, aclrtDestroyContext(context))
STRIKE(graph, aclmdlRIDestroy(graph))
STRIKE(tensor, aclDestroyTensor(ones.tensor))
STRIKE(executor, aclDestroyAclOpExecutor(executor))
STRIKE(memory, aclrtFree(ones.data) | aclrtFree(scratch))
STRIKE(by_force, aclrtDestroyStreamForce(stream))
STRIKE(device, aclrtResetDevice(0))

CASE(a_stream) {
    nothing_is_lost_to(strike_stream);
}

CASE(an_event) {
    nothing_is_lost_to(strike_event);
}

CASE(a_context) {
    nothing_is_lost_to(strike_context);
}

CASE(a_graph) {
    nothing_is_lost_to(strike_graph);
}

CASE(a_tensor) {
    nothing_is_lost_to(strike_tensor);
}

CASE(an_executor) {
    nothing_is_lost_to(strike_executor);
}

CASE(memory) {
    nothing_is_lost_to(strike_memory);
}

static void expect_empty_device(void) {
    size_t available = 0, all = 0;
    OK(aclrtSetDevice(0));
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &all));
    IS(all, available);
}

static void nothing_is_left_by(aclError (*strike)(void)) {
    for (int round = 0; round < rounds(5); round++) {
        set_up(false);
        strike_in_use(strike);
        forget_descriptors();
        aclInit(NULL);
        if (strike == strike_by_force) {
            OK(aclrtResetDevice(0));
        }
        expect_empty_device();
        OK(aclFinalize());
    }
}

CASE(a_stream_by_force) {
    nothing_is_left_by(strike_by_force);
}

CASE(the_device) {
    nothing_is_left_by(strike_device);
}

CASE(the_runtime) {
    nothing_is_left_by(aclFinalize);
}

static void *allocate_until_refused(void *unused) {
    OK(aclrtSetCurrentContext(context));
    users_ready++;
    void *memory = NULL;
    while (aclrtMalloc(&memory, LONG_BYTES, ACL_MEM_MALLOC_HUGE_FIRST) !=
           ACL_ERROR_RT_CONTEXT_NULL) {
        aclrtFree(rand() % 8 != 0 ? memory : NULL);
    }
    return unused;
}

CASE(no_allocation_outlives_a_reset) {
    OK(aclInit(NULL));
    for (int round = 1; round <= rounds(40); round++) {
        expect_empty_device();
        OK(aclrtGetCurrentContext(&context));
        Crowd users = start_threads(2, allocate_until_refused);
        await_count(&users_ready, 2 * round);
        OK(aclrtResetDevice(0));
        join_threads(users);
    }
}

static void *wait_for_dropped_work(void *number) {
    users_ready++;
    IS(ACL_ERROR_RT_INVALID_HANDLE,
       number != NULL ? aclrtSynchronizeStream(stream) : aclrtSynchronizeEvent(event));
    return NULL;
}

CASE(waiters_are_told_of_dropped_work) {
    stream = start();
    hold_for_ever(stream);
    OK(aclrtMemsetAsync(device_zeros(1), 1, 1, 1, stream));
    OK(aclrtCreateEvent(&event));
    OK(aclrtRecordEvent(event, stream));
    Crowd waiters = start_threads(2, wait_for_dropped_work);
    await_count(&users_ready, 2);
    usleep(20000);
    OK(aclrtDestroyStreamForce(stream));
    join_threads(waiters);
    IS(ACL_ERROR_RT_INVALID_HANDLE, aclrtSynchronizeEvent(event));
    SAYS("destroyed by force");
    OK(aclrtSynchronizeDevice());
}
