/* The target for sequences of calls. Any call may fail, but aclFinalize must work at the end, and
 * leave no handle or memory behind. A second thread runs the callbacks. */
#include "hccl/hccl.h"
#include "pyacl/pyacl.h"
#include "sequence.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RECENT = 4, MOST_KEPT = 4096 };

static const uint8_t *next_byte, *input_end;
static bool is_verbose;
static pthread_t server;

static struct {
    int count;
    void *objects[MOST_KEPT];
} pools[POOL_COUNT];

int take(int limit) {
    return next_byte < input_end ? *next_byte++ % limit : 0;
}

size_t take_size(void) {
    static const size_t rare[] = {0, 1, (1 << 20) + 64, 2 << 20, 1ULL << 40, 1ULL << 63, SIZE_MAX};
    int choice = take(64);
    return choice >= 57 ? rare[choice - 57] : (size_t)64 << choice % 5;
}

void keep(Pool pool, void *object) {
    if (object != NULL && pools[pool].count < MOST_KEPT) {
        pools[pool].objects[pools[pool].count++] = object;
    }
}

void *pick(Pool pool) {
    int choice = take(32);
    bool is_address = pool >= MEMORY && pool <= PHYSICAL;
    if (choice == 31) {
        pool = is_address ? MEMORY + take(3) : take(POOL_COUNT);
    }
    int count = pools[pool].count, age = choice < 20 ? 0 : choice % RECENT;
    if (choice == 30 || count == 0) {
        return NULL;
    }
    void **object = &pools[pool].objects[count - 1 - age % count];
    while (choice < 27 && !is_address && object > pools[pool].objects &&
           !CALL(pyaclIsLiveHandle(*object))) {
        object--;
    }
    return *object;
}

intptr_t note(const char *call, intptr_t result) {
    if (is_verbose) {
        fprintf(stderr, "%s = %ld\n", call, (long)result);
    }
    return result;
}

static int32_t take_device(void) {
    static const int32_t devices[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, -1, INT32_MAX};
    return devices[take(COUNT_OF(devices))];
}

/* Something to work with on this device. */
static void furnish(int32_t device) {
    NOTE(aclrtSetDevice(device));
    MAKE(COMMS, HcclCommInitAll(1, &device, &made));
    for (int i = 0; i < 2; i++) {
        MAKE(STREAMS, aclrtCreateStream(&made));
        MAKE(EVENTS, aclrtCreateEvent(&made));
        MAKE(MEMORY, aclrtMalloc(&made, 1024, ACL_MEM_MALLOC_HUGE_FIRST));
    }
}

static void lifetime_step(void) {
    int32_t number;
    // clang-format off
    switch (take(16)) {
    case 0: NOTE(aclFinalize()); forget_pinned(); break;
    case 1: NOTE(aclrtResetDevice(take_device())); break;
    case 2: MAKE(CONTEXTS, aclrtCreateContext(&made, take_device())); break;
    case 3: NOTE(aclrtDestroyContext(pick(CONTEXTS))); break;
    case 4: NOTE(aclrtSetCurrentContext(pick(CONTEXTS))); break;
    case 5: MAKE(CONTEXTS, aclrtGetCurrentContext(&made)); break;
    case 6: NOTE(aclrtGetDevice(&number)); break;
    case 7: NOTE(aclrtGetPrimaryCtxState(take_device(), NULL, &number)); break;
    case 8: NOTE(aclrtSynchronizeDevice()); break;
    case 9: NOTE(aclrtSynchronizeDeviceWithTimeout(take(2))); break;
    default: NOTE(aclInit(NULL)); furnish(take_device());
    }
    // clang-format on
}

/* Keeps its stream busy for a moment, so that work queues up behind it. */
static void callback(void *stream) {
    usleep(200);
    if (stream != NULL) {
        aclrtSynchronizeStreamWithTimeout(stream, 0);
    }
}

static void *serve(void *unused) {
    for (;;) {
        if (aclrtProcessReport(100) != ACL_SUCCESS) {
            usleep(500);
        }
    }
    return unused;
}

static void stream_step(void) {
    aclrtStream stream = pick(STREAMS);
    aclrtStreamStatus status;
    int32_t id;
    // clang-format off
    switch (take(16)) {
    case 0: NOTE(aclrtDestroyStream(stream)); break;
    case 1: NOTE(aclrtDestroyStreamForce(stream)); break;
    case 2: NOTE(aclrtSynchronizeStream(stream)); break;
    case 3: NOTE(aclrtSynchronizeStreamWithTimeout(stream, take(3) - 1)); break;
    case 4: NOTE(aclrtStreamQuery(stream, &status)); break;
    case 5: NOTE(aclrtSetStreamFailureMode(stream, (uint64_t)take(3))); break;
    case 6: NOTE(aclrtStreamGetId(stream, &id)); break;
    case 7: MAKE(STREAMS, aclrtCtxGetCurrentDefaultStream(&made)); break;
    case 8: NOTE(aclrtUnSubscribeReport((uint64_t)server, stream)); break;
    case 9: case 10: NOTE(aclrtSubscribeReport((uint64_t)server, stream)); __attribute__((fallthrough));
    case 11: NOTE(aclrtLaunchCallback(callback, pick(STREAMS), take(3), stream)); break;
    default: MAKE(STREAMS, aclrtCreateStream(&made));
    }
    // clang-format on
}

static void event_step(void) {
    aclrtEvent event = pick(EVENTS);
    aclrtEventRecordedStatus recorded;
    aclrtEventWaitStatus waited;
    float milliseconds;
    // clang-format off
    switch (take(16)) {
    case 0: NOTE(aclrtDestroyEvent(event)); break;
    case 1: NOTE(aclrtResetEvent(event, pick(STREAMS))); break;
    case 2: NOTE(aclrtSynchronizeEvent(event)); break;
    case 3: NOTE(aclrtSynchronizeEventWithTimeout(event, take(2))); break;
    case 4: NOTE(aclrtQueryEventStatus(event, &recorded)); break;
    case 5: NOTE(aclrtQueryEventWaitStatus(event, &waited)); break;
    case 6: NOTE(aclrtEventElapsedTime(&milliseconds, event, pick(EVENTS))); break;
    case 7: case 8: case 9: NOTE(aclrtRecordEvent(event, pick(STREAMS))); break;
    case 10: case 11: NOTE(aclrtRecordEvent(event, pick(STREAMS))); __attribute__((fallthrough));
    case 12: case 13: NOTE(aclrtStreamWaitEvent(pick(STREAMS), event)); break;
    default: MAKE(EVENTS, aclrtCreateEvent(&made));
    }
    // clang-format on
}

static void group_step(void) {
    aclrtStream stream = pick(STREAMS);
    bool updates = take(2);
    int left_out = take(16); /* the beginning, or the end */
    if (left_out != 14) {
        NOTE(updates ? aclmdlRICaptureTaskUpdateBegin(stream, pick(TASK_GROUPS))
                     : aclmdlRICaptureTaskGrpBegin(stream));
    }
    for (int i = take(3); i > 0; i--) {
        (void (*[])(void)){operator_step, memory_step, operator_step, event_step}[take(4)]();
    }
    if (left_out != 15 && updates) {
        NOTE(aclmdlRICaptureTaskUpdateEnd(stream));
    } else if (left_out != 15) {
        MAKE(TASK_GROUPS, aclmdlRICaptureTaskGrpEnd(stream, &made));
    }
}

/* A stream of its own answers the wait, and the event stays recorded, so that nothing hangs. */
static void external_step(void) {
    aclrtStream answers = NULL;
    aclrtEvent event = NULL;
    NOTE(aclrtCreateStream(&answers));
    if (answers == NULL) {
        return;
    }
    if (NOTE(aclrtCreateEventWithFlag(&event, ACL_EVENT_EXTERNAL)) == ACL_SUCCESS) {
        NOTE(aclrtStreamWaitEvent(pick(STREAMS), event));
        NOTE(aclmdlRIExecuteAsync(pick(GRAPHS), pick(STREAMS)));
        NOTE(aclrtRecordEvent(pick(EVENTS), pick(STREAMS)));
        NOTE(aclrtStreamWaitEvent(pick(STREAMS), pick(EVENTS)));
        NOTE(aclrtLaunchHostFunc(pick(STREAMS), callback, NULL));
        if (take(4) == 0) {
            NOTE(aclrtRecordEvent(event, pick(STREAMS)));
        }
        NOTE(aclrtRecordEvent(event, answers));
        NOTE(aclrtDestroyEvent(event));
    }
    NOTE(aclrtDestroyStream(answers));
}

static void capture(aclmdlRICaptureMode mode) {
    aclrtStream stream = pick(STREAMS);
    NOTE(aclmdlRICaptureBegin(stream, mode));
    for (int i = take(8); i > 0; i--) {
        (void (*[])(void)){event_step,      memory_step, operator_step,
                           collective_step, group_step,  external_step}[take(6)]();
    }
    MAKE(GRAPHS, aclmdlRICaptureEnd(stream, &made));
}

static void graph_step(void) {
    aclmdlRICaptureStatus status;
    aclmdlRICaptureMode mode = take(4);
    uint32_t id;
    // clang-format off
    switch (take(16)) {
    case 12: case 13: group_step(); break;
    case 14: external_step(); break;
    case 0: NOTE(aclmdlRICaptureBegin(pick(STREAMS), mode)); break;
    case 1: case 2: capture(mode); break;
    case 3: case 4: MAKE(GRAPHS, aclmdlRICaptureEnd(pick(STREAMS), &made)); break;
    case 5: MAKE(GRAPHS, aclmdlRICaptureGetInfo(pick(STREAMS), &status, &made)); break;
    case 6: NOTE(aclmdlRICaptureThreadExchangeMode(&mode)); break;
    case 7: NOTE(aclmdlRIGetId(pick(GRAPHS), &id)); break;
    case 8: NOTE(aclmdlRIDestroy(pick(GRAPHS))); break;
    default: NOTE(aclmdlRIExecuteAsync(pick(GRAPHS), pick(STREAMS)));
    }
    // clang-format on
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    is_verbose = getenv("FUZZ_VERBOSE") != NULL;
    setenv("PYACL_DEVICE_COUNT", "2", 1);
    setenv("PYACL_DEVICE_MEMORY", "64M", 1);
    return pthread_create(&server, NULL, serve, NULL);
}

static void begin(void) {
    size_t free_bytes = 0, total = 0;
    MUST(aclInit(NULL));
    for (int32_t device = 1; device >= 0; device--) {
        MUST(aclrtSetDevice(device));
        MUST(aclrtGetMemInfo(ACL_HBM_MEM, &free_bytes, &total));
        if (free_bytes != total) {
            finding("%zu bytes outlived aclFinalize", total - free_bytes);
        }
    }
    MUST(aclrtResetDevice(1));
    MUST(aclmdlRICaptureThreadExchangeMode(&(aclmdlRICaptureMode){0}));
    furnish(0);
}

static void end(void) {
    NOTE(aclInit(NULL));
    NOTE(aclFinalize()); /* it gives any fault that is left */
    MUST(aclInit(NULL));
    MUST(aclFinalize());
    forget_pinned();
    for (Pool pool = 0; pool < POOL_COUNT; pool++) {
        while (pools[pool].count > 0) {
            void *object = pools[pool].objects[--pools[pool].count];
            if (pool >= TENSORS && pyaclIsLiveHandle(object)) {
                destroy_object(pool, object);
            }
            if ((pool < MEMORY || pool >= TENSORS) && pyaclIsLiveHandle(object)) {
                finding("a handle of pool %d is still live", pool);
            }
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const steps[])(void) = {
        lifetime_step, stream_step,   stream_step,     event_step,     event_step,
        graph_step,    memory_step,   memory_step,     memory_step,    operator_step,
        operator_step, operator_step, collective_step, collective_step};
    allow_seconds(20);
    next_byte = data;
    input_end = data + size;
    begin();
    while (next_byte < input_end) {
        steps[take(COUNT_OF(steps))]();
    }
    end();
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    for (unsigned i = 0; i <= seed % 8; i++) {
        size = LLVMFuzzerMutate(data, size, (size_t)min_i64((int64_t)capacity, 1000));
    }
    return size;
}
