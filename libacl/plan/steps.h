/* A plan's insides, for the code that finishes, checks and runs it. Operators need only plan.h. */
#pragma once

#include "base/poison.h"
#include "plan/packing.h"
#include "plan/plan.h"

enum { WORKSPACE_ALIGNMENT = 64 };

/* A declared access that is not empty, to a temporary or an argument. */
typedef struct Declaration {
    int slot;
    unsigned mode;

    /* Both are zero with STEP_ANYWHERE: which part is touched is known only as the step runs. */
    Extent extent; /* from the slot's address */
    int64_t bytes; /* of the view's elements */
} Declaration;

struct Step {
    Step *next;
    StepFunction *run;
    int64_t items, cost;
    int declaration_count;
    int scratch_slot;    /* of the temporary that the threads divide, or 0 */
    bool joins_previous; /* the two are independent, and share one parallel loop */
    bool must_run;
    bool spares_ram;      /* it writes zeros, and leaves out what was never touched */
    bool reads_unwritten; /* a temporary that no earlier step writes */
    _Alignas(16) Declaration declarations[]; /* the parameters follow them */
};

static inline const void *step_parameters(const Step *step) {
    return &step->declarations[step->declaration_count];
}

/* The step after the loop that begins with `first`. */
static inline Step *loop_end(const Step *first) {
    Step *step = first->next;
    while (step != NULL && step->joins_previous) {
        step = step->next;
    }
    return step;
}

struct Temporary {
    int64_t bytes;
    bool is_written, is_needed;

    /* Set by plan_finish. It lives through the loops that begin with these steps, and between. */
    const Step *first_loop, *last_loop;
    PackedRange range;
};

/* Temporaries have the slots from -1 down. */
static inline Temporary *temporary_in(const Plan *plan, int slot) {
    return &plan->temporaries[-1 - slot];
}

#define WRONG_DECLARATION(format, ...)                                                      \
    FAIL(ACL_ERROR_INTERNAL_ERROR, "a step of the plan " format "; this is a bug in pyacl", \
         __VA_ARGS__)

/* Fails unless `declaration` lies within `bounds`. */
static inline Status declaration_check(const Declaration *declaration, Extent bounds,
                                       const char *name) {
    Extent own = declaration->extent;
    if (declaration->bytes > 0 && (own.first < bounds.first || own.end > bounds.end)) {
        return WRONG_DECLARATION("touches the bytes [%" PRId64 ", %" PRId64
                                 ") of %s, which has [%" PRId64 ", %" PRId64 ")",
                                 own.first, own.end, name, bounds.first, bounds.end);
    }
    return ACL_SUCCESS;
}

/* Once every step is there: drops those whose results nothing needs, gives each temporary its
 * offset, and sets `workspace_size`. The workspace's first `reserved` bytes are left alone. */
Status plan_finish(Plan *plan, int argument_count, int64_t reserved);

/* Without temporaries no step could reach memory that is another's, so only the sanitizer's build
 * takes the time to withhold addresses. */
static inline bool plan_withholds(const Plan *plan) {
    return plan->temporary_count > 0 || RED_ZONE > 0;
}

/* What a step finds in a slot that it did not declare. No memory can be there. */
#define WITHHELD_ADDRESS ((char *)(uintptr_t)0x5ead000000000000)

/* How many pointers plan_run needs. */
static inline size_t plan_base_count(const Plan *plan) {
    size_t slots = SLOT_ARGUMENTS + (size_t)plan->argument_count;
    return plan_withholds(plan) ? 2 * slots + (size_t)plan->temporary_count : slots;
}

/* Runs every step. `bases` begins with the address of each slot from SLOT_WORKSPACE up, that of
 * SLOT_CONSTANT being null. The rest is the run's own. */
Status plan_run(const Plan *plan, char **bases);

/* Where a step that declares `place` will find it, in a run with these bases. */
char *plan_address(const Plan *plan, char *const *bases, Place place);
