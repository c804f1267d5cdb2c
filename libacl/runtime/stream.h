/* Streams: their handles, their owners, and their lives. The tasks are in queue.h. */
#pragma once

#include "base/handles.h"
#include "check/check.h"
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
    bool is_default;
    enum { STREAM_OPEN, STREAM_CLOSING, STREAM_CLOSED } state;
    Queue queue;
    Timeline *timeline;      /* null unless checking */
    struct Capture *capture; /* the one that it is in, or null */
} Stream;

/* These take the runtime's lock. Those that wait report the failures of what they waited for. */

Status stream_create(aclrtStream *handle);
Status stream_destroy(aclrtStream handle, bool force);
Status stream_synchronize(aclrtStream handle, Deadline deadline);
Status stream_synchronize_device(Deadline deadline);

/* As stream_submit, but runs the task here whatever it costs, and only if the stream is idle
 * and neither capturing nor being delayed. */
Status stream_run_if_idle(aclrtStream handle, Task *task, bool *ran);

/* As stream_submit, but after all the work now queued on `peers`, which has a bit for each device,
 * and before any later work: it waits for both. */
Status stream_submit_among(aclrtStream handle, Task *task, uint64_t peers);

/* These need the runtime's lock. A stream that they give stays valid while it is held. */

Status stream_open(aclrtContext context, int device, bool is_default, Stream **stream);

/* Null is the default stream of this thread's context. */
Status stream_find(aclrtStream handle, Stream **stream);

/* The same, but the stream must belong to this thread's context. */
Status stream_find_own(aclrtStream handle, Stream **stream);

Status stream_require_not_capturing(const Stream *stream);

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

/* In these two, a null context means every context. */
Status streams_require_outside_callback(aclrtContext context);

/* They are closed even if it fails, with what nobody has been told of. */
Status streams_close(aclrtContext context);
