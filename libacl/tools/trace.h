/* The timeline in the file that PYACL_TRACE names, as Chrome's JSON events.
 *
 * Times are clock_ns, which processes share. These may be called under any lock. */
#pragma once

#include "base/status.h"
#include "tools/track.h"

extern bool tracing;

Status trace_start(void);

/* A sort of work. `describe` gives a slice its details, by the two calls below. */
typedef struct SliceKind {
    const char *category;
    void (*describe)(const void *subject);
} SliceKind;

/* Details that do not fit in the event are only counted. `text` is the library's, and short. */
void trace_detail(const char *key, const char *text);
void trace_detail_number(const char *key, uint64_t number);

typedef struct Slice {
    const char *name;
    int64_t start;
    const SliceKind *kind; /* or null */
    const void *subject;
} Slice;

/* Records a slice that ends now: on a stream's track, or with null on the calling thread's. */
void trace_slice(Track *track, const Slice *slice);

/* From the slice that `from` was in at `time`, to the present moment of `to`. */
void trace_arrow(const Track *from, int64_t time, Track *to);

void trace_memory(int device, size_t bytes_in_use);

/* For TRACE_CALL. */
void trace_call_begins(Slice *slice, const SliceKind *kind, const void *subject);

static inline void trace_call_ends(const Slice *slice) {
    if (__builtin_expect(tracing, 0)) {
        trace_slice(NULL, slice);
    }
}

/* Shows the rest of the enclosing block on this thread's track, under the public call's name. */
#define TRACE_CALL_OF(kind, subject)                              \
    __attribute__((cleanup(trace_call_ends))) Slice traced_call_; \
    if (__builtin_expect(tracing, 0)) {                           \
        trace_call_begins(&traced_call_, (kind), (subject));      \
    }                                                             \
    (void)0
#define TRACE_CALL() TRACE_CALL_OF(NULL, NULL)
