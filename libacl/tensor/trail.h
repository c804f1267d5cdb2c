/* The bytes that one run of an operator really touched, where its data chose them. The plan's
 * followers write it (plan/follow.h), and the checker reads it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TRAIL_OTHER = -1,    /* memory that is no argument's, or values that were just computed */
    TRAIL_COMPUTES = -2, /* as `to`: results are computed from the bytes */
};

/* Bytes that move from one argument to another. Offsets count from an argument's address. */
typedef struct Stretch {
    int to, from; /* an argument's number, or one of the above */
    int64_t to_offset, from_offset, bytes;
} Stretch;

typedef enum TrailState {
    TRAIL_NONE, /* the operator failed, or never ran */
    TRAIL_WHOLE,
    TRAIL_TOO_LONG,
} TrailState;

typedef struct Trail {
    Stretch *stretches; /* in the order of the work; for free() */
    int64_t count, capacity;
    TrailState state;
} Trail;
