/* A plan is an operator's work with everything decided but the addresses: a list of steps, each a
 * parallel loop. Plan functions validate their arguments and append steps, and may call each other
 * with temporaries for outputs. After a failure the plan is thrown away.
 *
 * A step declares all that it reads and writes (plan/access.h), and the rest follows from that:
 * - A temporary lives from the first step that declares it to the last. It keeps its values all
 *   that time, starts with none, and shares its memory with temporaries that live at other times.
 * - A step is left out if it checks nothing and what it writes is empty, or is never used.
 * - The checker learns which arguments are never read.
 *
 * A wrong declaration does not pass unseen. Planning fails with an internal error for a view that
 * leaves its temporary or argument, a write to an input, or a read of a temporary that nothing
 * wrote. In a plan with temporaries a step gets the addresses of only what its loop declared, so
 * any other access crashes the first test that reaches it. */
#pragma once

#include "base/arena.h"
#include "base/util.h"
#include "plan/access.h"
#include "tensor/tensor.h"

#include <inttypes.h>

/* List arguments. They last as long as the plan, so a step may keep their pointers. */

typedef struct TensorList {
    Tensor *items;
    int64_t count;
} TensorList;

typedef struct IntArray {
    const int64_t *values;
    int64_t count;
} IntArray;

typedef struct FloatArray {
    const float *values;
    int64_t count;
} FloatArray;

typedef struct BoolArray {
    const bool *values;
    int64_t count;
} BoolArray;

/* A share of one step, for one thread. */
typedef struct Work {
    int64_t begin, end; /* the items to do */
    int worker;         /* below settings()->threads */
    char *const *bases; /* by slot */
    void *scratch;      /* this thread's own, if the step declared PER_THREAD */
} Work;

static inline void *work_data(const Work *work, Place place) {
    return (void *)((uintptr_t)work->bases[place.slot] + (uintptr_t)place.offset);
}

/* Must not allocate, and must give each item the same result however the items are shared out. */
typedef Status StepFunction(const void *parameters, const Work *work);

/* What a step returns for bad data, such as an index out of range. Later steps do not run. */
#define KERNEL_FAULT(...) FAIL(ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, __VA_ARGS__)

typedef struct Step Step; /* see steps.h */
typedef struct Temporary Temporary;
struct Group; /* see collective.h */

typedef struct Plan {
    Arena arena;
    Step *first, *last;
    Temporary *temporaries;
    int temporary_count, argument_count;
    int64_t temporary_bytes;                /* of them all, end to end */
    int64_t workspace_size, reserved_bytes; /* known once the plan is finished */
    int64_t cost;
    struct DynamicOutput *dynamic_outputs; /* see dynamic.h */
    Status (*find_group)(struct Plan *, const char *name, const char *argument, struct Group *);
    bool prepares_weight; /* its first tensor may afterwards be described as FRACTAL_NZ */
} Plan;

/* Appends a step of `items` independent items, with a copy of its parameters. `item_cost` is an
 * item's time, where moving one byte is 1: it decides whether threads are worth waking. */
Status plan_step(Plan *plan, StepFunction *run, const void *parameters, size_t parameters_size,
                 int64_t items, int64_t item_cost, const StepAccess *accesses, int count);

/* STEP(plan, run_scale, job, rows, 8 * width, READS(&x), WRITES(&y)), where `job` is a struct. */
#define STEP(plan, run, parameters, items, item_cost, ...)                            \
    plan_step((plan), (run), &(parameters), sizeof(parameters), (items), (item_cost), \
              (const StepAccess[]){__VA_ARGS__},                                      \
              (int)COUNT_OF(((const StepAccess[]){__VA_ARGS__})))

/* Pieces of a plan that do not depend on each other, such as the members of a list. Call
 * siblings_join after planning each: neighbours of one step each then share a parallel loop. */
typedef struct Siblings {
    const Step *last;
    bool last_is_single;
} Siblings;

static inline Siblings siblings_begin(const Plan *plan) {
    return (Siblings){plan->last, false};
}

void siblings_join(Plan *plan, Siblings *siblings);

/* Declares that `out` receives a result of this type and shape. A pending `out` takes them, and
 * keeps a type that it already has. Any other must have the shape, and a type that the result can
 * be cast to. Either way, `out` may then have any strides and a type other than `dtype`. */
Status plan_output(Plan *plan, Tensor *out, DType dtype, const Shape *shape);

/* A new contiguous tensor in the workspace. */
Status plan_temporary(Plan *plan, Tensor *tensor, DType dtype, const Shape *shape);

/* A temporary of raw bytes. Like any, it lies at a multiple of 64 from the workspace's start. */
Status plan_scratch(Plan *plan, Place *place, int64_t bytes);

/* A contiguous tensor that holds a copy of the host memory at `data`. */
Status plan_constant(Plan *plan, Tensor *tensor, DType dtype, const Shape *shape, const void *data);
