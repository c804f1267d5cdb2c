#include "runtime/submit.h"

#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/interrupt.h"
#include "runtime/notes.h"
#include "runtime/sequence.h"
#include "tools/delay.h"
#include "tools/trace.h"

static Status push_joint(Stream *stream, JointTask *task) {
    TRY(sequences_await(task, stream));
    TRY(task->task.accesses != NULL ? note_work(stream, task->task.accesses) : ACL_SUCCESS);
    TRY(queue_push(&stream->queue, &task->task));
    sequences_extend(task, stream);
    return ACL_SUCCESS;
}

Status stream_submit(aclrtStream handle, Task *task) {
    TRACE_CALL();
    TRY(runtime_require_up());
    task->orders_only = false;
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    if (stream_keeps_tasks(stream)) {
        return capture_task(stream, task);
    }
    if (task->is_joint) {
        return push_joint(stream, (JointTask *)task);
    }
    if (task->accesses != NULL) {
        TRY(note_work(stream, task->accesses));
    }
    return stream_push(stream, task);
}

Status stream_run_if_idle(aclrtStream handle, Task *task, bool *ran) {
    task->orders_only = false;
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    *ran = queue_is_idle(&stream->queue) && !stream_keeps_tasks(stream) && !delaying_streams;
    if (*ran) {
        TRACE_CALL();
        if (task->accesses != NULL) {
            check_queued(stream->timeline, task->accesses);
        }
        queue_run_now(&stream->queue, task);
    }
    return ACL_SUCCESS;
}

Status stream_submit_among(aclrtStream handle, Task *task, uint64_t peers) {
    Stream *stream = NULL;
    {
        LOCK_RUNTIME();
        TRY(stream_find_own(handle, &stream));
        if (!stream_keeps_tasks(stream)) {
            TRY(streams_wait(WAITER_PROGRAM, peers, NEVER));
        }
    }
    TRY(stream_submit(handle, task));
    /* The task is the stream's now, so nothing may fail or cut the wait short. */
    LOCK_RUNTIME();
    if (stream_find(handle, &stream) == ACL_SUCCESS && !stream_keeps_tasks(stream)) {
        Interrupter interrupter = interrupter_suspend();
        object_retain(&stream->object);
        stream_wait(stream, NEVER);
        object_release(&stream->object);
        interrupter_resume(&interrupter);
    }
    return ACL_SUCCESS;
}

Status stream_submit_value(aclrtStream handle, void *address, bool is_wait, uint64_t value) {
    TRACE_CALL();
    LOCK_RUNTIME();
    Stream *stream = NULL;
    GateCall *call = NULL;
    TRY(stream_find_own(handle, &stream));
    TRY(gate_call_on_word(address, is_wait, value, &call));
    Status status = stream->capture != NULL ? capture_gate(stream, call) : gate_push(call, stream);
    object_release(&call->object);
    return status;
}

Status stream_submit_callback(aclrtStream handle, CallbackCall call) {
    TRACE_CALL();
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    call.call = current_call();
    call.subscribed = stream->handle;
    if (stream->capture == NULL) {
        return callback_push(&call, stream);
    }
    TRY(callback_require_thread(&call));
    return capture_callback(stream, &call);
}
