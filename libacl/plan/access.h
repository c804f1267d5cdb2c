/* What a step declares that it touches: the arguments of STEP after its cost.
 *
 * Each takes a `const Tensor *`, and means that view's elements. Or it takes a Place, and means any
 * part of the temporary or argument that the place is in: that is for raw scratch, and for a table
 * in which the data choose the elements. A null tensor and a zeroed one, or a zeroed place, stand
 * for an absent operand. */
#pragma once

#include "tensor/tensor.h"

#define READS(what) STEP_ACCESS(what, STEP_READS)

/* Of a view: sets every element. Of a place: sets some, and keeps the rest. */
#define WRITES(what) STEP_ACCESS(what, STEP_WRITES)

#define UPDATES(what) STEP_ACCESS(what, STEP_READS | STEP_WRITES)

/* Reads it to look for a fault, so the step runs even if nothing needs its results. */
#define CHECKS(what) STEP_ACCESS(what, STEP_READS | STEP_MUST_RUN)

/* Writes and then reads it, and leaves nothing there that a later step needs. */
#define SCRATCH(what) STEP_ACCESS(what, STEP_SCRATCH)

/* Gives each thread this many bytes at work->scratch, for the length of one call of the step. */
#define PER_THREAD(size) ((StepAccess){.bytes = (size), .mode = STEP_SCRATCH | STEP_PER_THREAD})

enum {
    STEP_READS = 1,
    STEP_WRITES = 2,
    STEP_SCRATCH = 4,
    STEP_MUST_RUN = 8,
    STEP_ANYWHERE = 16, /* declared by a place */
    STEP_PER_THREAD = 32,
};

/* A view is looked at when the step is appended, and not kept. */
typedef struct StepAccess {
    union {
        const Tensor *view;
        int64_t bytes; /* with STEP_PER_THREAD */
    };
    int slot; /* with STEP_ANYWHERE */
    unsigned mode;
} StepAccess;

static inline StepAccess access_to_view(const Tensor *view, unsigned mode) {
    return (StepAccess){.view = view, .mode = mode};
}

static inline StepAccess access_to_place(Place place, unsigned mode) {
    return (StepAccess){.slot = place.slot, .mode = mode | STEP_ANYWHERE};
}

#define STEP_ACCESS(what, mode) \
    _Generic((what), Place: access_to_place, default: access_to_view)((what), (mode))
