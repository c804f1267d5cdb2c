/* Memory and events between processes. Each case forks before aclInit, and talks through pipes. */
#include "floats.h"

#include "pyacl/custom_op.h"
#include "pyacl/pyacl.h"

#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { MIB = 1 << 20, GRANULE = 2 * MIB, ANY_PID = 1, GONE = ACL_ERROR_RT_INVALID_HANDLE };

static int inbox, outbox;
static pid_t other;
static aclrtStream stream;

/* Starts the runtime in this process and in a new one, and says whether this is the new one. */
static bool is_second(void) {
    int down[2], up[2];
    OK(pipe(down) || pipe(up));
    other = fork();
    inbox = other == 0 ? down[0] : up[0];
    outbox = other == 0 ? up[1] : down[1];
    close(other == 0 ? down[1] : up[1]);
    close(other == 0 ? up[0] : down[0]);
    stream = start();
    return other == 0;
}

#define SEND(value) IS(sizeof(value), write(outbox, &(value), sizeof(value)))
#define RECEIVE(value) IS(sizeof(value), read(inbox, &(value), sizeof(value)))

static void meet(void) {
    char byte = 0;
    SEND(byte);
    RECEIVE(byte);
}

static void await_other(void) {
    int status = 0;
    IS(other, waitpid(other, &status, 0));
    OK(status);
    other = 0;
}

/* It stays a zombie, as when a program waits for its event and not for it. */
static void kill_other(void) {
    siginfo_t info;
    OK(kill(other, SIGKILL));
    OK(waitid(P_PID, (id_t)other, &info, WEXITED | WNOWAIT));
    other = 0;
}

static void finish(void) {
    OK(aclrtDestroyStream(stream));
    OK(aclFinalize());
    if (other != 0) {
        await_other();
    }
}

typedef struct Key {
    char text[65];
} Key;

static Key send_key(void *memory, size_t size, uint64_t flags) {
    Key key;
    OK(aclrtIpcMemGetExportKey(memory, size, key.text, sizeof key.text, flags));
    SEND(key);
    return key;
}

static char *import(Key *key) {
    void *memory = NULL;
    RECEIVE(*key);
    OK(aclrtIpcMemImportByKey(&memory, key->text, 0));
    return memory;
}

static aclrtEvent new_shareable_event(void) {
    aclrtEvent event = NULL;
    OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC));
    return event;
}

static aclrtEvent send_event(aclrtEvent event) {
    aclrtIpcEventHandle handle;
    OK(aclrtIpcGetEventHandle(event, &handle));
    SEND(handle);
    return event;
}

static aclrtEvent receive_event(void) {
    aclrtIpcEventHandle handle;
    aclrtEvent event = NULL;
    RECEIVE(handle);
    OK(aclrtIpcOpenEventHandle(handle, &event));
    return event;
}

static bool is_complete(aclrtEvent event) {
    aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
    OK(aclrtQueryEventStatus(event, &status));
    return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

static void fill(char *memory, int byte, size_t size) {
    OK(aclrtMemset(memory, size, byte, size));
}

static void release(aclrtStream held) {
    OK(aclrtProcessReport(-1));
    OK(aclrtSynchronizeStream(held));
    OK(aclrtUnSubscribeReport((uint64_t)pthread_self(), held));
}

static size_t free_bytes(void) {
    size_t free = 0, total = 0;
    OK(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total));
    return free;
}

static aclrtDrvMemHandle new_physical(size_t size) {
    aclrtPhysicalMemProp prop = {.location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
    aclrtDrvMemHandle handle = NULL;
    OK(aclrtMallocPhysical(&handle, size, &prop, 0));
    return handle;
}

static char *map(aclrtDrvMemHandle physical, size_t offset, size_t size) {
    void *address = NULL;
    OK(aclrtReserveMemAddress(&address, size, 0, NULL, 0));
    OK(aclrtMapMem(address, size, offset, physical, 0));
    return address;
}

/* Memory */

CASE(both_sides_see_each_others_writes) {
    static const size_t sizes[] = {3, 5000, GRANULE - 1, GRANULE, 35 * MIB + 7};
    bool imports = is_second();
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t last = sizes[i] - 1, before = free_bytes();
        Key key;
        char *memory = imports ? import(&key) : device_zeros(sizes[i]);
        if (imports) {
            IS(before, free_bytes());
            CHECK(peek(memory) == 1 && peek(memory + last / 2) == 0 && peek(memory + last) == 2);
            fill(memory + last / 2, 3, 1);
            meet();
            meet(); /* the exporter has written, and freed */
            CHECK(peek(memory) == 4 && peek(memory + last) == 2);
            OK(aclrtIpcMemClose(key.text));
        } else {
            fill(memory, 1, 1);
            fill(memory + last, 2, 1);
            key = send_key(memory, sizes[i], ANY_PID);
            meet();
            IS(3, peek(memory + last / 2));
            fill(memory, 4, 1);
            OK(aclrtIpcMemClose(key.text));
            OK(aclrtFree(memory));
            meet();
        }
    }
    finish();
}

CASE(a_part_of_an_allocation_is_shared_and_imports_are_counted) {
    enum { OFFSET = 70001 };
    if (is_second()) {
        Key key;
        char *memory = import(&key);
        void *again = NULL;
        OK(aclrtIpcMemImportByKey(&again, key.text, ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS));
        CHECK(again == memory);
        OK(aclrtIpcMemClose(key.text));
        CHECK(peek(memory) == 5 && peek(memory + 99) == 5);
        fill(memory + 1, 6, 1);
        OK(aclrtIpcMemClose(key.text));
        IS(GONE, aclrtIpcMemClose(key.text));
    } else {
        char *memory = device_zeros(MIB);
        fill(memory + OFFSET, 5, 100);
        send_key(memory + OFFSET, 100, ANY_PID);
        await_other();
        IS(6, peek(memory + OFFSET + 1));
        OK(aclrtFree(memory));
    }
    finish();
}

CASE(physical_memory_is_shared_wherever_it_is_mapped) {
    uint64_t shareable = 0;
    aclrtDrvMemHandle physical = NULL;
    if (is_second()) {
        size_t before = free_bytes();
        RECEIVE(shareable);
        OK(aclrtMemImportFromShareableHandle(shareable, 0, &physical));
        IS(before, free_bytes());
        char *whole = map(physical, 0, 2 * GRANULE);
        IS(7, peek(whole + GRANULE));
        fill(whole + GRANULE, 8, 1);
        meet();
        meet();
        IS(9, peek(whole));
        IS(GONE, aclrtMemImportFromShareableHandle(shareable, 0, &(aclrtDrvMemHandle){NULL}));
        OK(aclrtReleaseMemAddress(whole) || aclrtFreePhysical(physical));
        IS(before, free_bytes());
    } else {
        physical = new_physical(2 * GRANULE);
        aclrtDrvMemHandle neighbour = new_physical(GRANULE);
        char *whole = map(physical, 0, 2 * GRANULE), *half = map(physical, GRANULE, GRANULE);
        char *apart = map(neighbour, 0, GRANULE);
        fill(half, 7, 1);
        fill(apart, 1, 1);
        OK(aclrtMemExportToShareableHandle(physical, ACL_MEM_HANDLE_TYPE_NONE, 0, &shareable));
        OK(aclrtMemSetPidToShareableHandle(shareable, &(int32_t){other}, 1));
        SEND(shareable);
        meet();
        char *later = map(physical, 0, GRANULE);
        CHECK(peek(half) == 8 && peek(whole + GRANULE) == 8 && peek(apart) == 1);
        fill(later, 9, 1);
        OK(aclrtReleaseMemAddress(whole) || aclrtReleaseMemAddress(half));
        OK(aclrtReleaseMemAddress(later) || aclrtReleaseMemAddress(apart));
        OK(aclrtFreePhysical(physical) || aclrtFreePhysical(neighbour));
        meet();
    }
    finish();
}

CASE(only_listed_processes_with_a_whole_key_import) {
    Key key;
    int32_t pid = 0;
    void *memory = NULL;
    if (is_second()) {
        RECEIVE(key);
        IS(ACL_ERROR_RT_PARAM_INVALID, aclrtIpcMemImportByKey(&memory, key.text, 0));
        SAYS("is not for process");
        OK(aclrtDeviceGetBareTgid(&pid));
        IS(GONE, aclrtIpcMemSetImportPid(key.text, &pid, 1));
        SEND(pid);
        meet();
        for (size_t i = 0; i < strlen(key.text); i++) {
            Key damaged = key;
            /* The first five digits are the exporter's socket; no other socket is tried. */
            damaged.text[i] = i >= 13 && i < 18 ? '?' : key.text[i] == '0' ? '1' : '0';
            CHECK(aclrtIpcMemImportByKey(&memory, damaged.text, 0) != ACL_SUCCESS);
            SAYS("damaged");
        }
        CHECK(memory == NULL);
        OK(aclrtIpcMemImportByKey(&memory, key.text, 0));
        OK(aclrtIpcMemClose(key.text));
        meet();
        meet();
        IS(GONE, aclrtIpcMemImportByKey(&memory, key.text, 0));
        SAYS("has since freed");
        meet();
    } else {
        memory = device_zeros(100);
        key = send_key(memory, 100, 0);
        RECEIVE(pid);
        IS(other, pid);
        OK(aclrtIpcMemSetImportPid(key.text, (int32_t[]){1, pid}, 2));
        meet();
        meet();
        OK(aclrtFree(memory));
        meet();
        meet();
    }
    finish();
}

CASE(queued_work_and_graphs_follow_an_export) {
    Key key;
    if (is_second()) {
        char *memory = import(&key);
        IS(0, peek(memory));
        meet();
        meet();
        CHECK(peek(memory) == 1 && peek(memory + 1) == 2);
        OK(aclrtIpcMemClose(key.text));
    } else {
        char *memory = device_zeros(GRANULE);
        aclmdlRI graph = NULL;
        OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
        OK(aclrtMemsetAsync(memory + 1, 1, 2, 1, stream));
        OK(aclmdlRICaptureEnd(stream, &graph));
        hold(stream);
        OK(aclrtMemsetAsync(memory, 1, 1, 1, stream));
        OK(aclmdlRIExecuteAsync(graph, stream));
        send_key(memory, GRANULE, ANY_PID);
        meet();
        release(stream);
        meet();
        OK(aclmdlRIDestroy(graph) || aclrtFree(memory));
    }
    finish();
}

CASE(a_small_allocation_in_a_graph_is_refused) {
    stream = start();
    char *memory = device_zeros(100);
    aclmdlRI graph = NULL;
    Key key;
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
    OK(aclrtMemsetAsync(memory, 1, 2, 1, stream));
    OK(aclmdlRICaptureEnd(stream, &graph));
    IS(ACL_ERROR_RT_PARAM_INVALID, aclrtIpcMemGetExportKey(memory, 1, key.text, sizeof key, 0));
    SAYS("allocate at least 2 MiB");
    OK(aclmdlRIDestroy(graph));
    OK(aclrtIpcMemGetExportKey(memory, 1, key.text, sizeof key, 0));
}

typedef struct Writer {
    char *memory;
    bool is_queued;
    atomic_int began, stops;
} Writer;

/* Copies rows of one byte, which is so slow that an export nearly always begins in the middle. */
static void *write_until_stopped(void *argument) {
    enum { ROWS = 1 << 20 };
    static char written[2 * ROWS], found[2 * ROWS];
    Writer *writer = argument;
    OK(aclrtSetDevice(0));
    aclrtStream own = new_stream();
    while (!writer->stops) {
        memset(written, 1, sizeof written);
        for (size_t row = 0; row < ROWS; row++) {
            written[2 * row] = (char)(writer->began + 2);
        }
        writer->began++;
        OK(writer->is_queued ? aclrtMemcpy2dAsync(writer->memory, 2, written, 2, 1, ROWS, H2D, own)
                             : aclrtMemcpy2d(writer->memory, 2, written, 2, 1, ROWS, H2D));
        OK(aclrtSynchronizeStream(own));
        OK(aclrtMemcpy(found, sizeof found, writer->memory, sizeof found, D2H));
        OK(memcmp(found, written, sizeof found));
    }
    OK(aclrtDestroyStream(own));
    return NULL;
}

CASE(no_write_is_lost_while_memory_is_exported) {
    enum { SIZE = 4 * MIB };
    stream = start();
    for (int round = 0; round < 4; round++) {
        aclrtDrvMemHandle physical = round % 2 != 0 ? new_physical(SIZE) : NULL;
        char *memory = physical != NULL ? map(physical, 0, SIZE) : device_zeros(SIZE);
        fill(memory, 1, SIZE);
        Writer writer = {memory, .is_queued = round >= 2};
        pthread_t thread;
        OK(pthread_create(&thread, NULL, write_until_stopped, &writer));
        await_count(&writer.began, 1);
        Key key;
        OK(physical != NULL ? aclrtMemExportToShareableHandle(physical, 0, 0, &(uint64_t){0})
                            : aclrtIpcMemGetExportKey(memory, SIZE, key.text, sizeof key, 0));
        writer.stops = true;
        OK(pthread_join(thread, NULL));
        OK(physical != NULL ? aclrtReleaseMemAddress(memory) || aclrtFreePhysical(physical)
                            : aclrtFree(memory));
    }
    finish();
}

static bool gives_up(void *unused) {
    return unused == NULL;
}

static atomic_int stage;

static aclError write_when_told(pyaclCall *call) {
    stage = 1;
    await_count(&stage, 2);
    *(char *)pyaclGetArgument(call, "y")->data = 5;
    return ACL_SUCCESS;
}

static char peek_through_export(char *memory) {
    Key key;
    void *imported = NULL;
    OK(aclrtIpcMemGetExportKey(memory, 1, key.text, sizeof key, 0));
    OK(aclrtIpcMemImportByKey(&imported, key.text, 0));
    return peek(imported);
}

CASE(an_export_waits_for_a_blocked_kernel_only_if_that_has_the_memory) {
    stream = start();
    char *used = device_zeros(GRANULE), *small = device_zeros(1);
    aclTensor *y = describe(used, 1, &(int64_t){1});
    pyaclOperator *op = NULL;
    aclOpExecutor *executor = NULL;
    OK(pyaclRegisterOperator("Late", "y: output", NULL, write_when_told, NULL,
                             PYACL_OPERATOR_MAY_BLOCK, &op));
    OK(pyaclPlanOperator(op, (const void *[]){&y}, 1, &(uint64_t){0}, &executor));
    OK(pyaclLaunchOperator(op, NULL, 0, executor, stream));
    OK(aclrtMemsetAsync(small, 1, 6, 1, stream));
    await_count(&stage, 1);
    IS(0, peek_through_export(device_zeros(GRANULE)));
    IS(0, peek_through_export(device_zeros(1)));
    for (int i = 0; i < 2; i++) {
        Key key;
        pyaclSetInterruptCheck(gives_up, NULL);
        IS(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
           aclrtIpcMemGetExportKey(i == 0 ? used : small, 1, key.text, sizeof key, 0));
    }
    pyaclSetInterruptCheck(NULL, NULL);
    stage = 2;
    IS(6, peek_through_export(small));
    IS(5, peek_through_export(used));
}

static int open_files(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(folder) != NULL) {
        count++;
    }
    closedir(folder);
    return count;
}

CASE(exports_take_few_files_and_give_them_back) {
    int before = open_files();
    stream = start();
    aclrtIpcEventHandle handle;
    Key key;
    for (int i = 0; i < 1000; i++) {
        OK(aclrtIpcGetEventHandle(new_shareable_event(), &handle));
    }
    OK(aclrtIpcMemGetExportKey(device_zeros(1), 1, key.text, sizeof key, 0));
    OK(aclrtIpcMemImportByKey(&(void *){NULL}, key.text, 0));
    CHECK(open_files() < before + 30);
    finish();
    IS(before, open_files());
}

CASE(an_export_past_a_limit_fails_and_keeps_the_bytes) {
    stream = start();
    char *memory = device_zeros(GRANULE);
    fill(memory, 3, 1);
    Key key;
    struct rlimit usual;
    OK(getrlimit(RLIMIT_FSIZE, &usual));
    OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, usual.rlim_max}));
    IS(ACL_ERROR_BAD_ALLOC, aclrtIpcMemGetExportKey(memory, 1, key.text, sizeof key, 0));
    SAYS("ulimit -f");
    OK(setrlimit(RLIMIT_FSIZE, &usual));
    OK(aclrtIpcMemGetExportKey(memory, 1, key.text, sizeof key, 0));
    IS(3, peek(memory));
}

/* Events */

CASE(events_order_work_in_both_directions) {
    Key key;
    aclrtEvent event = NULL;
    if (is_second()) {
        char *memory = import(&key);
        event = receive_event();
        CHECK(!is_complete(event));
        IS(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, aclrtSynchronizeEventWithTimeout(event, 1));
        OK(aclrtStreamWaitEvent(stream, event));
        OK(aclrtMemcpyAsync(memory + 1, 1, memory, 1, D2D, stream));
        OK(aclrtRecordEvent(event, stream));
        meet();
        OK(aclrtSynchronizeEvent(event));
        OK(aclrtIpcMemClose(key.text));
    } else {
        char *memory = device_zeros(GRANULE);
        aclrtStream second = new_stream();
        send_key(memory, 2, ANY_PID);
        event = new_shareable_event();
        hold(stream);
        OK(aclrtMemsetAsync(memory, 1, 7, 1, stream));
        OK(aclrtRecordEvent(event, stream));
        send_event(event);
        meet();
        /* Only the other process orders this after the first stream's fill. */
        OK(aclrtStreamWaitEvent(second, event));
        OK(aclrtMemcpyAsync(memory + 2, 2, memory, 2, D2D, second));
        CHECK(!is_complete(event));
        release(stream);
        OK(aclrtDestroyStream(second));
        CHECK(is_complete(event) && peek(memory + 2) == 7 && peek(memory + 3) == 7);
        OK(aclrtFree(memory));
    }
    OK(aclrtDestroyEvent(event));
    finish();
}

CASE(a_wait_is_for_the_record_that_was_the_latest) {
    aclrtEvent event = NULL;
    if (is_second()) {
        event = receive_event();
        OK(aclrtSynchronizeEvent(event)); /* it has no record */
        meet();
        meet();
        OK(aclrtStreamWaitEvent(stream, event));
        meet();
        meet(); /* a later record, on another stream, is complete */
        CHECK(is_complete(event));
        IS(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, aclrtSynchronizeStreamWithTimeout(stream, 100));
        aclrtEventWaitStatus waits = ACL_EVENT_WAIT_STATUS_COMPLETE;
        OK(aclrtQueryEventWaitStatus(event, &waits));
        IS(ACL_EVENT_WAIT_STATUS_NOT_READY, waits);
        meet();
        OK(aclrtSynchronizeStream(stream));
    } else {
        event = send_event(new_shareable_event());
        meet();
        hold(stream);
        OK(aclrtRecordEvent(event, stream));
        meet();
        meet();
        OK(aclrtRecordEvent(event, NULL) || aclrtSynchronizeEvent(event));
        meet();
        meet();
        release(stream);
    }
    OK(aclrtDestroyEvent(event));
    finish();
}

/* The other process shares a byte and an event, whose record is never complete. */
static aclrtEvent event_that_never_completes(Key *key, char **memory) {
    if (is_second()) {
        send_key(device_zeros(1), 1, ANY_PID);
        aclrtEvent event = new_shareable_event();
        hold(stream);
        OK(aclrtRecordEvent(event, stream));
        send_event(event);
        _exit(read(inbox, &(char){0}, 1) != 0);
    }
    *memory = import(key);
    return receive_event();
}

CASE(waits_fail_when_the_recorder_is_killed) {
    Key key;
    char *memory = NULL;
    aclrtEvent event = event_that_never_completes(&key, &memory);
    OK(aclrtStreamWaitEvent(stream, event));
    kill_other();
    IS(GONE, aclrtSynchronizeStream(stream));
    SAYS("recorded the event, and ended");
    IS(GONE, aclrtSynchronizeEvent(event));
    IS(GONE, aclrtQueryEventStatus(event, &(aclrtEventRecordedStatus){0}));
    IS(GONE, aclrtIpcMemImportByKey(&(void *){NULL}, key.text, 0));
    SAYS("its exporter has ended");
    fill(memory, 1, 1);
    IS(1, peek(memory));
    OK(aclrtRecordEvent(event, stream) || aclrtSynchronizeEvent(event));
}

CASE(a_wait_fails_when_an_importer_exits_and_its_forked_child_lives) {
    if (is_second()) {
        aclrtEvent event = receive_event();
        hold(stream);
        OK(aclrtRecordEvent(event, stream));
        _exit(fork() == 0 && read(inbox, &(char){0}, 1) != 0);
    }
    aclrtEvent event = send_event(new_shareable_event());
    await_other();
    IS(GONE, aclrtSynchronizeEvent(event));
}

CASE(waits_can_be_interrupted_and_dropped) {
    Key key;
    char *memory = NULL;
    aclrtEvent event = event_that_never_completes(&key, &memory);
    OK(aclrtStreamWaitEvent(stream, event) || aclrtMemsetAsync(memory, 1, 1, 1, stream));
    OK(aclrtDestroyStreamForce(stream));
    IS(0, peek(memory));

    pyaclSetInterruptCheck(gives_up, NULL);
    IS(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, aclrtSynchronizeEvent(event));
    SAYS("interrupted");
    pyaclSetInterruptCheck(NULL, NULL);

    OK(aclrtStreamWaitEvent(NULL, event));
    OK(pyaclFinishAtExit(true));
    OK(aclrtSynchronizeStream(NULL));
}

CASE(dropped_work_fails_a_wait_in_another_process) {
    if (is_second()) {
        aclrtEvent event = send_event(new_shareable_event());
        aclrtStream doomed = new_stream();
        hold(doomed);
        OK(aclrtMemsetAsync(device_zeros(1), 1, 1, 1, doomed) || aclrtRecordEvent(event, doomed));
        OK(aclrtDestroyStreamForce(doomed));
        meet();
        meet();
        OK(aclrtRecordEvent(event, stream));
        meet();
    } else {
        aclrtEvent event = receive_event();
        meet();
        OK(aclrtStreamWaitEvent(stream, event));
        IS(GONE, aclrtSynchronizeStream(stream));
        SAYS("before it recorded the event");
        SAYS("destroyed by force");
        meet();
        meet();
        OK(aclrtSynchronizeEvent(event));
    }
    finish();
}

CASE(only_an_export_restricts_an_event) {
    stream = start();
    aclrtEvent plain = NULL, event = new_shareable_event();
    aclrtIpcEventHandle handle;
    float ms = 0;
    OK(aclrtCreateEvent(&plain));
    IS(ACL_ERROR_RT_PARAM_INVALID, aclrtIpcGetEventHandle(plain, &handle));
    SAYS("ACL_EVENT_IPC");
    OK(aclrtResetEvent(event, stream) || aclrtRecordEvent(event, stream));
    OK(aclrtSynchronizeEvent(event) || aclrtEventElapsedTime(&ms, event, event));
    OK(aclrtIpcGetEventHandle(event, &handle));
    IS(ACL_ERROR_RT_PARAM_INVALID, aclrtResetEvent(event, stream));
    IS(ACL_ERROR_RT_PARAM_INVALID, aclrtEventElapsedTime(&ms, event, event));
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
    IS(ACL_ERROR_RT_PARAM_INVALID, aclrtRecordEvent(event, stream));
    SAYS("recorded in a capture");
    OK(aclrtDestroyEvent(event));
    IS(GONE, aclrtIpcOpenEventHandle(handle, &event));
}
