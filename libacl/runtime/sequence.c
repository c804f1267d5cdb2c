#include "runtime/sequence.h"

#include "base/alloc.h"

typedef struct Wait {
    Task task;
    Queue *waiter;
    Sequence awaited;
    const Sequence *of; /* only to compare */
    Link link;
} Wait;

static List waits; /* the latest first */

static bool is_unfinished(const Sequence *sequence) {
    return sequence->stream != NULL && sequence->stream->queue.completed < sequence->ticket;
}

static void sequence_end(Sequence *sequence) {
    if (sequence->stream != NULL) {
        object_release(&sequence->stream->object);
        sequence->stream = NULL;
    }
}

static Status run_wait(Task *task) {
    Wait *wait = (Wait *)task;
    LOCK_RUNTIME();
    queue_wait_as_task(wait->waiter, &wait->awaited.stream->queue, wait->awaited.ticket);
    return ACL_SUCCESS;
}

static void dispose_wait(Task *task) {
    LOCK_RUNTIME();
    list_remove(&waits, &((Wait *)task)->link);
    sequence_end(&((Wait *)task)->awaited);
    alloc_free(task);
}

Status sequence_await(const Sequence *sequence, Stream *stream) {
    if (sequence->stream == stream || !is_unfinished(sequence)) {
        return ACL_SUCCESS;
    }
    Wait *wait = alloc_bytes(sizeof *wait);
    if (wait == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *wait = (Wait){{.run = run_wait,
                    .dispose = dispose_wait,
                    .call = current_call(),
                    .may_block = true,
                    .orders_only = true},
                   &stream->queue,
                   *sequence,
                   .of = sequence};
    Status status = queue_push(&stream->queue, &wait->task);
    if (status == ACL_SUCCESS) {
        object_retain(&sequence->stream->object);
        list_add(&waits, &wait->link);
    } else {
        alloc_free(wait);
    }
    return status;
}

Status sequences_await(const JointTask *task, Stream *stream) {
    for (size_t i = 0; i < task->sequence_count; i++) {
        if (task->sequences[i]->is_closed) {
            return FAIL(ACL_ERROR_RT_INVALID_HANDLE,
                        "this would run %s, whose communicator has been destroyed; destroy that "
                        "after its graphs and groups",
                        task->task.call);
        }
        TRY(sequence_await(task->sequences[i], stream));
    }
    return ACL_SUCCESS;
}

void sequence_extend(Sequence *sequence, Stream *stream) {
    object_retain(&stream->object);
    sequence_end(sequence);
    *sequence = (Sequence){stream, stream->queue.submitted, .thread = (uint64_t)pthread_self()};
}

void sequences_extend(const JointTask *task, Stream *stream) {
    for (size_t i = 0; i < task->sequence_count; i++) {
        sequence_extend(task->sequences[i], stream);
    }
}

const Queue *sequence_next_queue(const Sequence *sequence) {
    const Sequence *earliest = sequence;
    for (Link *link = waits.first; link != NULL; link = link->next) {
        const Wait *wait = CONTAINER_OF(link, Wait, link);
        earliest =
            wait->of == sequence && is_unfinished(&wait->awaited) ? &wait->awaited : earliest;
    }
    return is_unfinished(earliest) ? &earliest->stream->queue : NULL;
}

void sequence_close(Sequence *sequence) {
    sequence_end(sequence);
    sequence->is_closed = true;
}
