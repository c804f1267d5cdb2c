/* Streams: the objects, and the list of them. The tasks are in queue.h. */
#pragma once

#include "base/handles.h"
#include "check/check.h"
#include "runtime/agenda.h"
#include "runtime/list.h"
#include "runtime/queue.h"

/* A device's limit. Default streams do not count. */
enum { MAX_STREAMS = 2048 };

/* Retained and released under the runtime's lock. */
typedef struct Stream {
    Object object;
    Link link;
    aclrtStream handle;
    aclrtContext context;
    int device;
    int32_t id;
    uint32_t core_limits[2]; /* by aclrtDevResLimitType, or 0 for the device's */
    bool is_default;
    enum { STREAM_OPEN, STREAM_CLOSING, STREAM_CLOSED } state;
    Queue queue;
    Agenda agenda;
    uint64_t records;        /* how many times the program has recorded an event on it */
    Timeline *timeline;      /* null unless checking */
    Moment *last_shareable;  /* its latest record of an event that can be shared, if checking */
    struct Capture *capture; /* the one that it is in, or null */
    struct TaskList *draft;  /* the task group that it is capturing or updating, or null */
    void *updated;           /* the handle of the group that it is updating, or null */
} Stream;

/* Whether the tasks that it is given go into a graph. */
static inline bool stream_keeps_tasks(const Stream *stream) {
    return stream->capture != NULL || stream->draft != NULL;
}

/* All of these need the runtime's lock. A stream that they give stays valid while it is held. */

Status stream_open(aclrtContext context, int device, bool is_default, Stream **stream);

Status stream_require_not_capturing(const Stream *stream);

/* The checker's moment for the work queued so far, or null. The caller releases it. */
Moment *stream_mark(Stream *stream);

void stream_drop_work(Stream *stream, Drop why);

/* Once it has no work or thread: drops the reference that its handle had. */
void stream_mark_closed(Stream *stream);

/* Each waits for the work queued so far, and reports no failure of it. `devices` has a bit for
 * each. */
Status stream_wait(Stream *stream, Deadline deadline);
Status streams_wait(Waiter waiter, uint64_t devices, Deadline deadline);

/* Waits for all the work now queued, and tells the checker nothing: the program cannot count on it.
 */
Status streams_let_finish(void);

/* Whether the stream is idle, for a program that is then told so. */
bool stream_query(Stream *stream);

/* queue_push with backpressure. It may give up the lock once the task has its ticket. */
Status stream_push(Stream *stream, Task *task);

/* A walk over every stream, whose body may wait but not leave early. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declarator */
#define FOR_EACH_STREAM(stream) \
    for (Stream *stream = streams_first(); (stream) != NULL; (stream) = streams_next(stream))
/* NOLINTEND(bugprone-macro-parentheses) */
Stream *streams_first(void);
Stream *streams_next(Stream *stream);

/* For a walk that does not wait. */
const List *streams_list(void);

static inline Stream *stream_at(Link *link) {
    return link != NULL ? CONTAINER_OF(link, Stream, link) : NULL;
}
