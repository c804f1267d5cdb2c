/* Capturing graphs, and replaying them. */
#include "harness.h"

#include "acl/acl_op_compiler.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_gather_v2.h"
#include "aclnnop/aclnn_nonzero.h"
#include "pyacl/custom_op.h"

#define GLOBAL ACL_MODEL_RI_CAPTURE_MODE_GLOBAL
#define LOCAL ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL
#define RELAXED ACL_MODEL_RI_CAPTURE_MODE_RELAXED

enum { BAD = 107000, STALE = 107017, UNJOINED = 107025, CAPTURING = 107027, BLOCKING = 107030 };
enum { WORKSPACE = 4096, PIECE = 2 << 20 };

static uint64_t size;
static aclOpExecutor *executor;

static aclTensor *vector(int64_t length, aclDataType dtype, void *data) {
    return aclCreateTensor(&length, 1, dtype, NULL, 0, ACL_FORMAT_ND, &length, 1, data);
}

/* Queues *x += amount, and leaves no descriptor. */
static void add(char *x, int64_t amount, aclrtStream stream) {
    int64_t one = 1;
    aclTensor *tensor = vector(1, ACL_INT8, x);
    aclScalar *other = aclCreateScalar(&amount, ACL_INT64), *by = aclCreateScalar(&one, ACL_INT64);
    OK(aclnnInplaceAddsGetWorkspaceSize(tensor, other, by, &size, &executor));
    OK(aclnnInplaceAdds(NULL, size, executor, stream));
    OK(aclDestroyTensor(tensor) || aclDestroyScalar(other) || aclDestroyScalar(by));
}

static aclmdlRI finish(aclrtStream stream) {
    aclmdlRI graph = NULL;
    OK(aclmdlRICaptureEnd(stream, &graph));
    return graph;
}

static aclmdlRI adding(char *x, int64_t amount, aclrtStream stream) {
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    add(x, amount, stream);
    return finish(stream);
}

static void replay(aclmdlRI graph, aclrtStream stream) {
    OK(aclmdlRIExecuteAsync(graph, stream));
    OK(aclrtSynchronizeStream(stream));
}

static aclmdlRI graph_of(aclrtStream stream) {
    aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED;
    aclmdlRI graph = &status;
    OK(aclmdlRICaptureGetInfo(stream, &status, &graph));
    IS(graph != NULL, status);
    return graph;
}

static aclrtEvent recorded(aclrtStream stream) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    OK(aclrtRecordEvent(event, stream));
    return event;
}

static void order(aclrtStream earlier, aclrtStream later) {
    aclrtEvent event = recorded(earlier);
    OK(aclrtStreamWaitEvent(later, event));
    OK(aclrtDestroyEvent(event));
}

CASE(a_graph_keeps_its_handle_and_outlives_its_stream) {
    aclrtStream stream = start();
    char *x = device_zeros(1), *y = device_zeros(2);
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    aclmdlRI graph = graph_of(stream);
    OK(aclrtMemsetAsync(y, 2, 9, 2, stream));
    add(x, 2, stream);
    OK(aclrtMemcpyAsync(y, 1, x, 1, D2D, stream));
    CHECK(finish(stream) == graph && graph_of(stream) == NULL);
    OK(aclrtSynchronizeStream(stream));
    IS(0, peek(x) | peek(y) | peek(y + 1));
    replay(graph, stream);
    OK(aclrtDestroyStream(stream));
    replay(graph, NULL);
    replay(graph, new_stream());
    CHECK(peek(x) == 6 && peek(y) == 6 && peek(y + 1) == 9);
}

static aclError twice(pyaclCall *call) {
    *(char *)pyaclGetArgument(call, "y")->data = 2 * *(char *)pyaclGetArgument(call, "x")->data;
    return ACL_SUCCESS;
}
PYACL_OPERATOR(Twice, NULL, twice, PYACL_INPUT(x, "int8"), PYACL_OUTPUT(y, "int8"))

/* Its input is its output, so it has a workspace that the library allocates. */
static void twice_by_name(char *x, aclrtStream stream) {
    aclTensorDesc *desc = aclCreateTensorDesc(ACL_INT8, 1, (int64_t[]){1}, ACL_FORMAT_ND);
    aclDataBuffer *buffer = aclCreateDataBuffer(x, 1);
    OK(aclopExecuteV2("Twice", 1, &desc, &buffer, 1, &desc, &buffer, NULL, stream));
    aclDestroyTensorDesc(desc);
    OK(aclDestroyDataBuffer(buffer));
}

CASE(single_and_users_operators_keep_the_addresses_of_their_launch) {
    aclrtStream stream = start();
    char *x = device_zeros(1), *y = device_zeros(1), *z = device_zeros(1);
    aclTensor *out = vector(1, ACL_INT8, y);
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    add(x, 1, stream);
    twice_by_name(x, stream);
    OK(aclnnTwiceGetWorkspaceSize(vector(1, ACL_INT8, x), out, &size, &executor));
    OK(aclSetAclOpExecutorRepeatable(executor));
    OK(aclnnTwice(NULL, 0, executor, stream));
    OK(aclSetTensorAddr(executor, 1, out, z) || aclDestroyAclOpExecutor(executor));
    aclmdlRI graph = finish(stream);
    replay(graph, stream);
    replay(graph, stream);
    CHECK(peek(x) == 6 && peek(y) == 12 && peek(z) == 0);
}

CASE(ordinary_sources_are_read_at_capture_and_pinned_ones_at_replay) {
    aclrtStream stream = start();
    char *x = device_zeros(2), *pinned = NULL, ordinary = 1;
    OK(aclrtMallocHost((void **)&pinned, 3));
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    OK(aclrtMemcpyAsync(x, 1, &ordinary, 1, H2D, stream));
    OK(aclrtMemcpyAsync(x + 1, 1, pinned, 1, H2D, stream));
    OK(aclrtMemcpyAsync(pinned + 1, 2, x, 2, D2H, stream));
    IS(CAPTURING, aclrtMemcpyAsync(&ordinary, 1, x, 1, D2H, stream));
    SAYS("aclrtMallocHost");
    aclmdlRI graph = finish(stream);
    IS(0, peek(x));
    ordinary = pinned[0] = 5;
    replay(graph, stream);
    CHECK(pinned[1] == 1 && pinned[2] == 5 && ordinary == 5);
}

CASE(refused_calls_leave_the_capture_whole) {
    aclrtStream stream = start(), other = new_stream();
    char *x = device_zeros(1), *out = device_zeros(8), byte = 0;
    aclmdlRI earlier = adding(x, 1, stream);
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), stream));
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    add(x, 3, stream);
    IS(CAPTURING, aclrtSynchronizeStream(stream));
    SAYS("aclmdlRICaptureEnd");
    IS(CAPTURING, aclrtSynchronizeDevice());
    IS(CAPTURING, aclrtSynchronizeEvent(recorded(stream)));
    IS(CAPTURING, aclrtQueryEventStatus(recorded(stream), &(aclrtEventRecordedStatus){0}));
    IS(CAPTURING, aclrtStreamQuery(stream, &(aclrtStreamStatus){0}));
    IS(BLOCKING, aclrtMemcpy(&byte, 1, x, 1, D2H));
    IS(BLOCKING, aclrtMemset(x, 1, 7, 1));
    IS(CAPTURING, aclmdlRICaptureBegin(stream, GLOBAL));
    IS(CAPTURING, aclmdlRIExecuteAsync(earlier, stream));
    IS(CAPTURING, aclmdlRIExecuteAsync(graph_of(stream), other));
    IS(CAPTURING, aclmdlRIDestroy(graph_of(stream)));
    aclTensor *found =
        aclCreateTensor((int64_t[]){1, 1}, 2, ACL_INT64, NULL, 0, ACL_FORMAT_ND, NULL, 0, out);
    OK(aclnnNonzeroGetWorkspaceSize(vector(1, ACL_INT8, x), found, &size, &executor));
    void *workspace = NULL;
    OK(aclrtMalloc(&workspace, size + 1, ACL_MEM_MALLOC_HUGE_FIRST));
    IS(CAPTURING, aclnnNonzero(workspace, size, executor, stream));
    SAYS("shape");
    OK(aclrtFree(workspace) || aclrtSynchronizeStream(other));
    replay(finish(stream), stream);
    IS(3, peek(x));
}

typedef struct Attempt {
    aclmdlRICaptureMode mode;
    bool is_refused;
} Attempt;

static void *try_blocking_calls(void *argument) {
    Attempt attempt = *(Attempt *)argument;
    char from = 0, to = 0;
    OK(aclrtSetDevice(0) || aclmdlRICaptureThreadExchangeMode(&attempt.mode));
    IS(GLOBAL, attempt.mode);
    IS(attempt.is_refused ? BLOCKING : 0, aclrtMemcpy(&to, 1, &from, 1, ACL_MEMCPY_HOST_TO_HOST));
    IS(attempt.is_refused ? CAPTURING : 0, aclrtSynchronizeDevice());
    OK(aclmdlRICaptureThreadExchangeMode(&attempt.mode));
    return NULL;
}

CASE(the_modes_say_which_threads_may_block) {
    aclrtStream stream = start();
    for (aclmdlRICaptureMode began = GLOBAL; began <= RELAXED; began++) {
        OK(aclmdlRICaptureBegin(stream, began));
        for (aclmdlRICaptureMode own = GLOBAL; own <= RELAXED; own++) {
            try_blocking_calls(&(Attempt){own, began != RELAXED && own != RELAXED});
            Attempt elsewhere = {own, began == GLOBAL && own == GLOBAL};
            pthread_t thread;
            OK(pthread_create(&thread, NULL, try_blocking_calls, &elsewhere));
            OK(pthread_join(thread, NULL));
        }
        IS(CAPTURING, aclrtSynchronizeStream(stream));
        replay(finish(stream), stream);
    }
    IS(BAD, aclmdlRICaptureBegin(stream, 3));
}

CASE(streams_join_and_rejoin_through_each_other) {
    aclrtStream a = start(), b = new_stream(), c = new_stream();
    char *x = device_zeros(1);
    OK(aclmdlRICaptureBegin(a, GLOBAL));
    add(x, 1, a);
    order(a, b);
    CHECK(graph_of(b) == graph_of(a) && graph_of(c) == NULL);
    IS(BAD, aclmdlRICaptureEnd(b, &(aclmdlRI){0}));
    OK(aclmdlRICaptureBegin(c, GLOBAL));
    IS(CAPTURING, aclrtStreamWaitEvent(c, recorded(b)));
    finish(c);
    order(b, c);
    twice_by_name(x, c);
    order(c, b);
    OK(aclrtDestroyStream(c));
    add(x, 5, b);
    aclrtEvent done = recorded(b);
    OK(aclrtStreamWaitEvent(a, done));
    aclmdlRI graph = finish(a);
    OK(aclrtStreamWaitEvent(b, done));
    CHECK(graph_of(b) == NULL);
    replay(graph, b);
    IS(7, peek(x));
}

CASE(every_way_not_to_rejoin_drops_the_graph) {
    aclrtStream a = start(), b = new_stream();
    char *x = device_zeros(1);
    for (int steps = 0; steps < 3; steps++) {
        OK(aclmdlRICaptureBegin(a, GLOBAL));
        aclmdlRI begun = graph_of(a), graph = begun;
        order(a, b);
        if (steps > 1) {
            order(b, a); /* too early */
        }
        if (steps > 0) {
            add(x, 1, b);
        }
        IS(UNJOINED, aclmdlRICaptureEnd(a, &graph));
        CHECK(graph == NULL && graph_of(a) == NULL && graph_of(b) == NULL);
        IS(STALE, aclmdlRIExecuteAsync(begun, a));
    }
    OK(aclrtSynchronizeDevice());
    IS(0, peek(x));
    IS(BAD, aclmdlRICaptureEnd(a, &(aclmdlRI){0}));
}

CASE(queued_replays_outlive_their_graph_and_its_memory) {
    aclrtStream stream = start();
    char *x = device_zeros(1), *y = device_zeros(1);
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    add(x, 4, stream);
    OK(aclrtMemcpyAsync(y, 1, x, 1, D2D, stream));
    aclmdlRI graph = finish(stream);
    hold(stream);
    OK(aclmdlRIExecuteAsync(graph, stream) || aclmdlRIExecuteAsync(graph, stream));
    OK(aclmdlRIDestroy(graph) || aclrtFree(x));
    IS(STALE, aclmdlRIExecuteAsync(graph, stream));
    IS(STALE, aclmdlRIDestroy(graph));
    IS(STALE, aclmdlRIDestroy(stream));
    OK(aclrtProcessReport(-1) || aclrtSynchronizeStream(stream));
    IS(8, peek(y));
}

CASE(freed_or_unmapped_memory_fails_the_replay) {
    aclrtStream stream = start();
    char *x = device_zeros(1);
    aclmdlRI graph = adding(x, 1, stream);
    OK(aclrtFree(device_zeros(1)));
    replay(graph, stream);
    OK(aclrtFree(x));
    device_zeros(1);
    IS(BAD, aclmdlRIExecuteAsync(graph, stream));
    SAYS("aclnnInplaceAdds was freed");
    IS(BAD, aclmdlRIExecuteAsync(graph, stream));

    aclrtDrvMemHandle physical = NULL;
    aclrtPhysicalMemProp where = {.location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
    OK(aclrtReserveMemAddress((void **)&x, PIECE, 0, NULL, 1));
    OK(aclrtMallocPhysical(&physical, PIECE, &where, 0) || aclrtMapMem(x, PIECE, 0, physical, 0));
    graph = adding(x, 1, stream);
    OK(aclrtUnmapMem(x));
    IS(BAD, aclmdlRIExecuteAsync(graph, stream));
    SAYS("unmapped");
    OK(aclrtMapMem(x, PIECE, 0, physical, 0) || aclrtMemset(x, 1, 4, 1));
    replay(graph, stream);
    IS(5, peek(x));
}

CASE(a_fault_spoils_only_its_own_results_in_that_replay) {
    aclrtStream stream = start();
    char *x = device_zeros(1), *index = device_zeros(8), *out = device_zeros(1);
    char *workspace = device_zeros(WORKSPACE);
    OK(aclnnGatherV2GetWorkspaceSize(vector(1, ACL_INT8, x), 0, vector(1, ACL_INT64, index),
                                     vector(1, ACL_INT8, out), &size, &executor));
    OK(aclmdlRICaptureBegin(stream, GLOBAL));
    OK(aclnnGatherV2(workspace, WORKSPACE, executor, stream));
    add(x, 1, stream);
    aclmdlRI graph = finish(stream);
    OK(aclrtMemset(index, 1, 1, 1) || aclmdlRIExecuteAsync(graph, stream));
    IS(507035, aclrtSynchronizeStream(stream));
    SAYS("aclnnGatherV2");
    IS(507035, aclrtMemcpy(&(char){0}, 1, out, 1, D2H));
    OK(aclrtMemset(index, 1, 0, 1));
    replay(graph, stream);
    IS(1, peek(out));
    IS(2, peek(x));
}

CASE(a_capture_goes_with_its_stream_and_a_graph_with_the_runtime) {
    setenv("PYACL_DEVICE_COUNT", "2", 1);
    aclrtStream a = start(), b = new_stream();
    char *x = device_zeros(1);
    aclmdlRI graph = adding(x, 1, a);
    OK(aclmdlRICaptureBegin(a, GLOBAL));
    aclmdlRI dropped = graph_of(a);
    order(a, b);
    add(x, 1, b);
    OK(aclrtDestroyStream(a) || aclrtSynchronizeStream(b));
    IS(0, peek(x));
    IS(STALE, aclmdlRIDestroy(dropped));
    OK(aclrtSetDevice(1));
    IS(107003, aclmdlRIExecuteAsync(graph, NULL));
    OK(aclmdlRICaptureBegin(NULL, GLOBAL) || aclFinalize());
    a = start();
    IS(STALE, aclmdlRIExecuteAsync(graph, a));
    IS(0, peek(device_zeros(1)));
}
