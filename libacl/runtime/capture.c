#include "runtime/capture.h"

#include "base/alloc.h"
#include "runtime/context.h"
#include "runtime/graph.h"

/* A stream that has taken part. */
typedef struct Member {
    Stream *stream; /* null once it is destroyed */
    int32_t stream_id;
    size_t joined_at; /* its first node */
    size_t awaited;   /* the origin waits for its nodes before this one */
} Member;

typedef struct Capture {
    Link link;
    uint64_t serial; /* from 1 */
    Graph *graph;
    aclmdlRICaptureMode mode;
    pthread_t thread;
    Member *members; /* the origin first */
    size_t member_count;
} Capture;

static List captures;
static _Atomic uint64_t captures_ever;
static atomic_int open_captures; /* so that a blocking call need not lock to find none */
static _Thread_local aclmdlRICaptureMode thread_mode;

static Capture *capture_at(Link *link) {
    return CONTAINER_OF(link, Capture, link);
}

/* Members */

/* Makes room for one more, so that `enrol` cannot fail. */
static Status reserve_member(Capture *capture) {
    Member *members = alloc_resize(capture->members, capture->member_count + 1, sizeof *members);
    if (members == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    capture->members = members;
    return ACL_SUCCESS;
}

static void enrol(Capture *capture, Stream *stream, size_t node) {
    capture->members[capture->member_count++] = (Member){stream, stream->id, .joined_at = node};
    stream->capture = capture;
}

static Member *member_of(const Capture *capture, int32_t stream_id) {
    Member *member = capture->members;
    while (member->stream_id != stream_id) {
        member++;
    }
    return member;
}

/* Goes back from the end, following each wait that the origin's end comes after. */
static Status require_rejoined(Capture *capture) {
    const Graph *graph = capture->graph;
    capture->members[0].awaited = graph->count;
    for (size_t i = graph->count; i-- > 0;) {
        const Node *node = &graph->nodes[i];
        const Member *member = member_of(capture, node->stream_id);
        bool is_work = node->kind != NODE_RECORD && node->kind != NODE_WAIT;
        if (i >= member->awaited && (is_work || i == member->joined_at)) {
            return FAIL(
                ACL_ERROR_RT_CAPTURE_NOT_REJOINED,
                "stream %d joined the capture and did not rejoin stream %d, so there is no "
                "graph; record an event after its last work, and make stream %d wait for it",
                node->stream_id, graph->origin_id, graph->origin_id);
        }
        if (i < member->awaited && node->kind == NODE_WAIT) {
            Member *other = member_of(capture, graph->nodes[node->record].stream_id);
            other->awaited = node->record < other->awaited ? other->awaited : node->record + 1;
        }
    }
    return ACL_SUCCESS;
}

static Status require_groups_ended(const Capture *capture) {
    for (size_t i = 0; i < capture->member_count; i++) {
        const Stream *stream = capture->members[i].stream;
        if (stream != NULL && stream->draft != NULL) {
            return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                        "stream (%p) is still in a task group, so there is no graph; call "
                        "aclmdlRICaptureTaskGrpEnd before the capture's end",
                        stream->handle);
        }
    }
    return ACL_SUCCESS;
}

/* Beginning and ending */

static void free_capture(Capture *capture) {
    alloc_free(capture->members);
    alloc_free(capture);
}

Status capture_begin(aclrtStream handle, aclmdlRICaptureMode mode) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    TRY(stream_require_not_capturing(stream));
    TRY(draft_require_none(stream));
    Capture *capture = alloc_bytes(sizeof *capture);
    if (capture == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *capture = (Capture){.serial = ++captures_ever, .mode = mode, .thread = pthread_self()};
    Status status = reserve_member(capture);
    if (status == ACL_SUCCESS) {
        status = graph_create(stream, &capture->graph);
    }
    if (status != ACL_SUCCESS) {
        free_capture(capture);
        return status;
    }
    enrol(capture, stream, 0);
    list_add(&captures, &capture->link);
    open_captures++;
    return ACL_SUCCESS;
}

static void close_capture(Capture *capture, bool keeps_graph) {
    for (size_t i = 0; i < capture->member_count; i++) {
        if (capture->members[i].stream != NULL) {
            capture->members[i].stream->capture = NULL;
            draft_discard(capture->members[i].stream);
        }
    }
    if (keeps_graph) {
        capture->graph->is_complete = true;
    } else {
        graph_discard(capture->graph);
    }
    list_remove(&captures, &capture->link);
    open_captures--;
    free_capture(capture);
}

Status capture_end(aclrtStream handle, aclmdlRI *graph) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find(handle, &stream));
    Capture *capture = stream->capture;
    if (capture == NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "stream (%p) is not capturing; call aclmdlRICaptureBegin first", handle);
    }
    if (capture->members[0].stream != stream) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "stream (%p) only joined the capture; end it on %p, where it began", handle,
                    capture->members[0].stream->handle);
    }
    Status status = require_groups_ended(capture);
    status = status == ACL_SUCCESS ? require_rejoined(capture) : status;
    *graph = status == ACL_SUCCESS ? capture->graph->handle : NULL;
    close_capture(capture, status == ACL_SUCCESS);
    return status;
}

void capture_leave(Stream *stream) {
    Capture *capture = stream->capture;
    if (capture->members[0].stream == stream) {
        close_capture(capture, false);
    } else {
        member_of(capture, stream->id)->stream = NULL;
        stream->capture = NULL;
    }
}

Status capture_query(aclrtStream handle, aclmdlRI *graph) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find(handle, &stream));
    *graph = stream->capture != NULL ? stream->capture->graph->handle : NULL;
    return ACL_SUCCESS;
}

uint64_t capture_latest_open(void) {
    return open_captures > 0 ? captures_ever : 0;
}

/* Recording */

static Status append(Stream *stream, Node node) {
    TRY(draft_require_none(stream));
    node.stream_id = stream->id;
    return graph_append(stream->capture->graph, node);
}

Status capture_task(Stream *stream, Task *task) {
    if (task->why_not_captured != NULL) {
        return FAIL(ACL_ERROR_RT_STREAM_CAPTURING, "stream (%p) is capturing a graph, but %s",
                    stream->handle, task->why_not_captured);
    }
    TRY(stream->draft != NULL ? draft_add(stream, task)
                              : append(stream, (Node){NODE_WORK, .task = task}));
    if (task->accesses != NULL) {
        check_captured_blocks(task->accesses,
                              stream->capture != NULL ? stream->capture->serial : 0);
        check_captured(task->accesses);
    }
    return ACL_SUCCESS;
}

Status capture_gate(Stream *stream, GateCall *call) {
    TRY(append(stream, (Node){NODE_GATE, .gate = call}));
    object_retain(&call->object);
    return ACL_SUCCESS;
}

Status capture_callback(Stream *stream, const CallbackCall *call) {
    CallbackCall *kept = alloc_bytes(sizeof *kept);
    if (kept == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *kept = *call;
    Status status = append(stream, (Node){NODE_CALLBACK, .callback = kept});
    if (status != ACL_SUCCESS) {
        alloc_free(kept);
    }
    return status;
}

Status capture_record(Stream *stream, CapturedRecord *record) {
    Graph *graph = stream->capture->graph;
    TRY(append(stream, (Node){.kind = NODE_RECORD}));
    *record = (CapturedRecord){stream->capture->serial, graph->count - 1};
    return ACL_SUCCESS;
}

static Capture *capture_of(CapturedRecord record) {
    for (Link *link = captures.first; link != NULL; link = link->next) {
        if (capture_at(link)->serial == record.capture) {
            return capture_at(link);
        }
    }
    return NULL;
}

bool capture_is_open(CapturedRecord record) {
    return capture_of(record) != NULL;
}

Status capture_wait(Stream *stream, CapturedRecord record) {
    Capture *capture = capture_of(record);
    Graph *graph = capture->graph;
    bool joins = stream->capture != capture;
    if (joins && stream->capture != NULL) {
        return FAIL(ACL_ERROR_RT_STREAM_CAPTURING,
                    "event was recorded in one capture, and stream (%p) is in another; end one of "
                    "them first",
                    stream->handle);
    }
    TRY(draft_require_none(stream));
    TRY(joins ? reserve_member(capture) : ACL_SUCCESS);
    TRY(graph_append(graph, (Node){NODE_WAIT, stream->id, .record = record.node}));
    if (joins) {
        enrol(capture, stream, graph->count - 1);
    }
    return ACL_SUCCESS;
}

/* Task groups */

Status capture_begin_group(aclrtStream handle) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(handle, &stream));
    if (stream->capture == NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "stream (%p) is not capturing; call aclmdlRICaptureBegin first", handle);
    }
    return draft_begin(stream);
}

Status capture_end_group(aclrtStream handle, aclrtTaskGrp *group) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TaskGroup *made = NULL;
    TRY(stream_find_own(handle, &stream));
    if (stream->capture == NULL || stream->draft == NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "stream (%p) is not capturing a task group; call aclmdlRICaptureTaskGrpBegin "
                    "on it first",
                    handle);
    }
    TRY(graph_make_room(stream->capture->graph));
    TRY(draft_make_group(stream, &made));
    *group = made->handle;
    return append(stream, (Node){NODE_GROUP, .group = made});
}

/* Modes */

aclmdlRICaptureMode capture_exchange_mode(aclmdlRICaptureMode mode) {
    aclmdlRICaptureMode previous = thread_mode;
    thread_mode = mode;
    return previous;
}

Status capture_allow_blocking(Status refusal) {
    if (open_captures == 0 || thread_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED) {
        return ACL_SUCCESS;
    }
    LOCK_RUNTIME();
    for (Link *link = captures.first; link != NULL; link = link->next) {
        const Capture *capture = capture_at(link);
        bool is_own = pthread_equal(capture->thread, pthread_self());
        if (is_own ? capture->mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED
                   : capture->mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL &&
                         thread_mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL) {
            return FAIL(refusal,
                        "%s thread is capturing a graph on stream %d, and a blocking call cannot "
                        "be part of it; make the call outside the capture, or allow it with "
                        "aclmdlRICaptureThreadExchangeMode",
                        is_own ? "this" : "another", capture->graph->origin_id);
        }
    }
    return ACL_SUCCESS;
}
