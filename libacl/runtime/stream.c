#include "runtime/stream.h"

#include "base/alloc.h"
#include "settings/settings.h"

/* A stream stays listed until its last reference goes, so a walk that holds one may wait. */
static List streams;
static int created_streams[MAX_DEVICES];
static uint32_t streams_ever;

const List *streams_list(void) {
    return &streams;
}

static Stream *retained(Link *link) {
    Stream *stream = stream_at(link);
    if (stream != NULL) {
        object_retain(&stream->object);
    }
    return stream;
}

Stream *streams_first(void) {
    return retained(streams.first);
}

/* Moves a walk's reference on to the next stream. */
Stream *streams_next(Stream *stream) {
    Stream *next = retained(stream->link.next);
    object_release(&stream->object);
    return next;
}

static void free_stream(Object *object) {
    Stream *stream = (Stream *)object;
    failures_clear(&stream->queue.failures);
    queue_resume(&stream->queue);
    list_remove(&streams, &stream->link);
    alloc_free(object);
}

Status stream_open(aclrtContext context, int device, bool is_default, Stream **stream) {
    if (!is_default && created_streams[device] == MAX_STREAMS) {
        return FAIL(ACL_ERROR_RT_NO_STREAM_RESOURCE,
                    "device %d already has %d streams, which is the limit; destroy or reuse some",
                    device, MAX_STREAMS);
    }
    Stream *made = alloc_zeroed(1, sizeof *made);
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&made->object, free_stream);
    list_add(&streams, &made->link);
    made->context = context;
    made->device = device;
    made->id = (int32_t)(streams_ever++ % INT32_MAX);
    made->is_default = is_default;
    made->queue.track = (Track){.device = device, .stream_id = made->id};
    TRY(handle_publish(&made->object, HANDLE_STREAM, &made->handle));
    created_streams[device] += !is_default;
    made->timeline = checking ? check_stream_opened(made->id) : NULL;
    *stream = made;
    return ACL_SUCCESS;
}

Status stream_require_not_capturing(const Stream *stream) {
    if (stream->capture != NULL) {
        return FAIL(ACL_ERROR_RT_STREAM_CAPTURING,
                    "stream (%p) is capturing a graph, which this call cannot be part of; make it "
                    "before the capture, or after aclmdlRICaptureEnd",
                    stream->handle);
    }
    return ACL_SUCCESS;
}

Status stream_push(Stream *stream, Task *task) {
    TRY(queue_push(&stream->queue, task));
    if (queue_is_long(&stream->queue)) {
        object_retain(&stream->object);
        queue_throttle(&stream->queue);
        object_release(&stream->object);
    }
    return ACL_SUCCESS;
}

typedef struct LateMark {
    AgendaStep step;
    Timeline *timeline;
    Moment *promise;
} LateMark;

static Headway take_mark(AgendaStep *step) {
    LateMark *mark = (LateMark *)step;
    check_keep_promise(mark->promise, mark->timeline);
    check_release(mark->promise);
    alloc_free(mark);
    return HEADWAY_DONE;
}

Moment *stream_mark(Stream *stream) {
    if (!checking) {
        return NULL;
    }
    LateMark *mark = agenda_is_stalled(&stream->agenda) ? alloc_bytes(sizeof *mark) : NULL;
    if (mark == NULL) {
        return check_mark(stream->timeline);
    }
    Moment *promise = check_promise();
    *mark = (LateMark){{.take = take_mark}, stream->timeline, check_retain(promise)};
    agenda_add(&stream->agenda, &stream->queue, &mark->step);
    return promise;
}

void stream_drop_work(Stream *stream, Drop why) {
    queue_drop_work(&stream->queue, why);
    agendas_advance();
}

static Status wait_as(Waiter waiter, Stream *stream, Deadline deadline) {
    Moment *moment = stream_mark(stream);
    Status status = queue_wait(&stream->queue, stream->queue.submitted, deadline,
                               ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    if (checking) {
        check_waited(waiter, status == ACL_SUCCESS ? moment : NULL);
        check_release(moment);
    }
    return status;
}

Status stream_wait(Stream *stream, Deadline deadline) {
    return wait_as(WAITER_PROGRAM, stream, deadline);
}

bool stream_query(Stream *stream) {
    bool is_idle = queue_is_idle(&stream->queue);
    if (is_idle && checking) {
        stream_wait(stream, NEVER);
    }
    return is_idle;
}

Status streams_wait(Waiter waiter, uint64_t devices, Deadline deadline) {
    Status status = ACL_SUCCESS;
    FOR_EACH_STREAM(stream) {
        if (status == ACL_SUCCESS && (devices >> stream->device & 1) != 0) {
            status = wait_as(waiter, stream, deadline);
        }
    }
    return status;
}

void stream_mark_closed(Stream *stream) {
    stream->state = STREAM_CLOSED;
    if (checking) {
        check_stream_closed(stream->timeline);
        check_release(stream->last_shareable);
        stream->timeline = NULL;
        stream->last_shareable = NULL;
    }
    created_streams[stream->device] -= !stream->is_default;
    object_release(&stream->object);
}

Status streams_let_finish(void) {
    Status status = ACL_SUCCESS;
    FOR_EACH_STREAM(stream) {
        if (status == ACL_SUCCESS) {
            status = queue_wait(&stream->queue, stream->queue.submitted, NEVER,
                                ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
        }
    }
    return status;
}
