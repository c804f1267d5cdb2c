/* The engine under sorts and selections. Its time is linear in the length of a row. */
#pragma once

#include "plan/plan.h"

/* Which of a row's ranked elements are the result. */
typedef enum Pick { PICK_ALL, PICK_LAST, PICK_MEDIAN, PICK_MEDIAN_OF_NUMBERS } Pick;

typedef struct Ranking {
    int axis;
    int64_t count; /* how many to rank: at most the axis's length, and all of it for a median */
    bool descending;
    Pick pick;
    bool drops_axis; /* from the outputs; not for PICK_ALL */
} Ranking;

/* A rank-0 tensor is a row of one. */
static inline int64_t row_length(const Tensor *self, int axis) {
    return self->rank == 0 ? 1 : self->dims[axis];
}

/* Equal elements keep their order. Either output may be null. */
Status plan_ranking(Plan *plan, const Tensor *self, Ranking ranking, Tensor *values,
                    Tensor *indices);
