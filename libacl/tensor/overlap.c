/* Both questions come down to whether sum(step[i] * x[i]) can equal a target, for whole x[i] from
 * 0 to most[i]. The search takes the largest steps first, which leaves few choices for each. */
#include "tensor/overlap.h"

#include "base/util.h"

#include <stdlib.h>

enum { MAX_TERMS = 2 * MAX_RANK + 1, SEARCH_EFFORT = 1 << 16 };

typedef struct Term {
    int64_t step, most;
} Term;

/* In ascending order of step. */
typedef struct Sum {
    int count;
    Term terms[MAX_TERMS];
} Sum;

static void add_term(Sum *sum, int64_t step, int64_t most) {
    int at = sum->count++;
    for (; at > 0 && sum->terms[at - 1].step > step; at--) {
        sum->terms[at] = sum->terms[at - 1];
    }
    sum->terms[at] = (Term){step, most};
}

static void add_axes(Sum *sum, const Tensor *tensor, int64_t scale) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] > 1) {
            add_term(sum, llabs(tensor->strides[axis]) * scale, tensor->dims[axis] - 1);
        }
    }
}

/* A term, with what it and all smaller ones can add up to. */
typedef struct Level {
    Term term;
    int64_t reach, divisor;
} Level;

static bool search(const Level *levels, int count, int64_t target, int *effort) {
    if (count == 0) {
        return target == 0;
    }
    const Level *level = &levels[count - 1];
    if (target < 0 || target > level->reach || target % level->divisor != 0) {
        return false;
    }
    int64_t step = level->term.step;
    int64_t below = level->reach - step * level->term.most;
    int64_t last = min_i64(level->term.most, target / step);
    for (int64_t x = ceil_div(max_i64(target - below, 0), step); x <= last; x++) {
        if (--*effort < 0 || search(levels, count - 1, target - x * step, effort)) {
            return true;
        }
    }
    return false;
}

static bool can_reach(const Sum *sum, int64_t target) {
    Level levels[MAX_TERMS];
    int count = 0;
    for (int i = 0; i < sum->count; i++) {
        Term term = sum->terms[i];
        if (term.step == 0 || term.most == 0) {
            continue;
        }
        Level *last = count > 0 ? &levels[count - 1] : NULL;
        if (last && term.step % last->term.step == 0 &&
            term.step / last->term.step <= last->term.most + 1) {
            /* Together they leave no gap, so they are one longer term. */
            last->term.most += term.step / last->term.step * term.most;
            last->reach += term.step * term.most;
        } else {
            levels[count++] = (Level){term, (last ? last->reach : 0) + term.step * term.most,
                                      gcd(term.step, last ? last->divisor : 0)};
        }
    }
    int effort = SEARCH_EFFORT;
    return search(levels, count, target, &effort);
}

bool views_overlap(const Tensor *a, const Tensor *b, int64_t distance) {
    if (tensor_count(a) == 0 || tensor_count(b) == 0) {
        return false;
    }
    /* Walk up from a's lowest byte and down from b's highest, until they meet. */
    Sum sum = {0};
    add_axes(&sum, a, dtype_size(a->dtype));
    add_axes(&sum, b, dtype_size(b->dtype));
    add_term(&sum, 1, dtype_size(a->dtype) + dtype_size(b->dtype) - 2);
    return can_reach(&sum, distance + tensor_extent(b).end - 1 - tensor_extent(a).first);
}

bool view_overlaps_itself(const Tensor *tensor) {
    if (tensor_is_contiguous(tensor)) {
        return false;
    }
    Sum axes = {0}, smaller = {0};
    add_axes(&axes, tensor, 1);
    int64_t reach = 0;
    for (int i = 0; i < axes.count; i++) {
        /* Can one or more steps along this axis be undone along those with smaller strides? */
        Term axis = axes.terms[i];
        if (axis.step <= reach) {
            Sum sum = smaller;
            add_term(&sum, axis.step, axis.most - 1);
            if (can_reach(&sum, reach - axis.step)) {
                return true;
            }
        }
        add_term(&smaller, axis.step, 2 * axis.most);
        reach += axis.step * axis.most;
    }
    return false;
}

bool same_layout(const Tensor *a, const Tensor *b) {
    bool same = dtype_size(a->dtype) == dtype_size(b->dtype) && shape_equal(&a->shape, &b->shape);
    for (int axis = 0; same && axis < a->rank; axis++) {
        same = a->dims[axis] == 1 || a->strides[axis] == b->strides[axis];
    }
    return same;
}

int64_t view_step(const Tensor *view, int axis) {
    return view->dims[axis] > 1 ? llabs(view->strides[axis]) * dtype_size(view->dtype) : 0;
}
