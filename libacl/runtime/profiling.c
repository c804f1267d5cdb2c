#include "runtime/profiling.h"

#include "base/alloc.h"
#include "runtime/context.h"
#include "tools/trace.h"

Status profiling_start(const char *path, int clock) {
    return trace_start_recording(path, clock);
}

void profiling_stop(void) {
    trace_end_recording();
}

uint64_t profiling_devices(void) {
    return trace_recorded_devices();
}

void profiling_handover(const void *work, bool is_taken) {
    if (tracing) {
        trace_handover(work, is_taken);
    }
}

typedef struct MarkTask {
    Task task;
    uint64_t number;
} MarkTask;

static Status run_mark(Task *task) {
    (void)task;
    return ACL_SUCCESS;
}

static void dispose_mark(Task *task) {
    alloc_free(task);
}

static void describe_slice(const void *task) {
    trace_detail_number("number", ((const MarkTask *)task)->number);
}

static const SliceKind mark_slice = {"mark", describe_slice};

Status profiling_mark(aclrtStream handle, uint64_t number) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find(handle, &stream));
    if (stream_keeps_tasks(stream)) {
        return ACL_SUCCESS;
    }
    MarkTask *mark = alloc_bytes(sizeof *mark);
    if (mark == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *mark = (MarkTask){.task = {.run = run_mark,
                                .dispose = dispose_mark,
                                .call = "profiler's mark",
                                .slice_kind = &mark_slice,
                                .orders_only = true},
                       .number = number};
    Status status = stream_push(stream, &mark->task);
    if (status != ACL_SUCCESS) {
        alloc_free(mark);
    }
    return status;
}
