/* The timeline in the file that PYACL_TRACE names, as Chrome's JSON events.
 *
 * Times are clock_ns, which processes share. A profiler's recording gets the same slices, on its
 * own clock, and what ties each to the call that queued it. These may be called under any lock. */
#pragma once

#include "base/status.h"
#include "tools/track.h"

#include <stdatomic.h>

/* There is a file, or a recording, which may begin or end at any moment. */
extern atomic_bool tracing;

Status trace_start(void);

Status trace_start_recording(const char *path, int clock);
void trace_end_recording(void);

/* A bit for each device that has been given work in the latest recording. */
uint64_t trace_recorded_devices(void);

/* A sort of work. `describe` gives a slice its details, by the two calls below. */
typedef struct SliceKind {
    const char *category;
    void (*describe)(const void *subject);
} SliceKind;

/* Details that do not fit in the event are only counted. `text` is the library's, and short. */
void trace_detail(const char *key, const char *text);
void trace_detail_number(const char *key, uint64_t number);
void trace_detail_tensor(const char *key, const char *text, bool is_input, bool is_output);

typedef struct Slice {
    const char *name;
    int64_t start;
    const SliceKind *kind; /* or null */
    const void *subject;
    int64_t recorded_start; /* on the recording's clock; with 0 it is left out there */
    uint64_t ticket;        /* of a stream's task, which the parts of a graph share */
} Slice;

Slice trace_slice_begins(const char *name, const SliceKind *kind, const void *subject);

/* Records a slice that ends now: on a stream's track, or with null on the calling thread's. */
void trace_slice(Track *track, const Slice *slice);

/* From the slice that `from` was in at `time`, to the present moment of `to`. */
void trace_arrow(const Track *from, int64_t time, Track *to);

void trace_memory(int device, size_t bytes_in_use);

/* These three are only recorded. This thread queues a task, or is about to copy without a stream.
 */
void trace_queued(const Track *track, uint64_t ticket);
void trace_blocking_copy(int device);

/* This thread hands `work` to another, or takes it over. */
void trace_handover(const void *work, bool is_taken);

/* For TRACE_CALL. */
void trace_call_begins(Slice *slice, const SliceKind *kind, const void *subject);

static inline void trace_call_ends(const Slice *slice) {
    if (__builtin_expect(slice->name != NULL, 0)) {
        trace_slice(NULL, slice);
    }
}

/* Shows the rest of the enclosing block on this thread's track, under the public call's name. */
#define TRACE_CALL_OF(kind, subject)                              \
    __attribute__((cleanup(trace_call_ends))) Slice traced_call_; \
    traced_call_.name = NULL;                                     \
    if (__builtin_expect(tracing, 0)) {                           \
        trace_call_begins(&traced_call_, (kind), (subject));      \
    }                                                             \
    (void)0
#define TRACE_CALL() TRACE_CALL_OF(NULL, NULL)
