/* A plan is an operator's work with everything decided but the addresses: a list of steps, each a
 * parallel loop. Plan functions validate their arguments and append steps, and may call each other
 * with temporaries for outputs. After a failure the plan is thrown away. */
#pragma once

#include "base/arena.h"
#include "base/util.h"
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
    int worker;         /* below settings()->threads; picks per-thread scratch */
    char *const *bases; /* by slot */
} Work;

static inline void *work_data(const Work *work, Place place) {
    return (void *)((uintptr_t)work->bases[place.slot] + (uintptr_t)place.offset);
}

/* Must not allocate, and must give each item the same result however the items are shared out. */
typedef Status StepFunction(const void *parameters, const Work *work);

/* What a step returns for bad data, such as an index out of range. Later steps do not run. */
#define KERNEL_FAULT(...) FAIL(ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, __VA_ARGS__)

typedef struct Step {
    struct Step *next;
    StepFunction *run;
    int64_t items, cost;
    bool joins_previous; /* the two are independent, and share one parallel loop */
    _Alignas(16) char parameters[];
} Step;

/* Workspace bytes after a temporary, which no step may touch. Kept for the address sanitizer. */
typedef struct Gap {
    const struct Gap *next;
    int64_t offset, size;
} Gap;

typedef struct Plan {
    Arena arena;
    Step *first, *last;
    int64_t workspace_size;
    int64_t cost;
    struct DynamicOutput *dynamic_outputs; /* see dynamic.h */
    uint64_t ignored_slots;
    const Gap *gaps;
    bool prepares_weight; /* its first tensor may afterwards be described as FRACTAL_NZ */
} Plan;

/* Tells the checker that this input, one of the first 62 tensors, is not read this time. */
static inline void plan_ignore(Plan *plan, const Tensor *input) {
    plan->ignored_slots |= input->place.slot < 64 ? (uint64_t)1 << input->place.slot : 0;
}

/* Appends a step of `items` independent items, and gives room for its parameters, or null when
 * memory is out. `item_cost` is an item's time, where moving one byte is 1: it decides whether
 * threads are worth waking. */
void *plan_new_step(Plan *plan, StepFunction *run, size_t parameters_size, int64_t items,
                    int64_t item_cost);

/* The same, with the parameters copied from a struct. */
Status plan_step(Plan *plan, StepFunction *run, const void *parameters, size_t parameters_size,
                 int64_t items, int64_t item_cost);

#define STEP(plan, run, parameters, items, item_cost) \
    plan_step((plan), (run), &(parameters), sizeof(parameters), (items), (item_cost))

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

/* Workspace bytes, at a multiple of 64 from its start. */
Status plan_scratch(Plan *plan, Place *place, int64_t bytes);

/* A contiguous tensor that holds a copy of the host memory at `data`. */
Status plan_constant(Plan *plan, Tensor *tensor, DType dtype, const Shape *shape, const void *data);

/* Runs every step. bases[SLOT_CONSTANT] is null. */
Status plan_run(const Plan *plan, char *const *bases);
