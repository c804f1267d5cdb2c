/* Telling that another host has gone quiet. */
#pragma once

#include "base/thread.h"
#include "base/util.h"

enum { HEARTBEAT_NS = 250 * 1000 * 1000, SILENCE_SECONDS = 4 };

/* A clock that all but stops while its own thread is stopped or starved, so that the others are not
 * blamed for that time. It must be read more often than hearts beat. */
typedef struct Watch {
    int64_t read_at, time;
} Watch;

static inline int64_t watch_read(Watch *watch) {
    int64_t now = clock_ns();
    watch->time += min_i64(now - watch->read_at, HEARTBEAT_NS);
    watch->read_at = now;
    return watch->time;
}

static inline bool is_long_silence(int64_t nanoseconds) {
    return nanoseconds > SILENCE_SECONDS * INT64_C(1000000000);
}
