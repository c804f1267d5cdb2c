#include "check/order/comb.h"

#include "base/util.h"
#include "tensor/overlap.h"

/* Steps of at least `least` go from tooth to tooth, and shorter ones stay within a tooth. */
static Comb split_at(uintptr_t low, const Tensor *view, int64_t least) {
    Comb comb = {0, (int64_t)low, dtype_size(view->dtype)};
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t step = view_step(view, axis);
        if (step >= least) {
            comb.period = gcd(step, comb.period);
        } else if (step > 0) {
            comb.width += step * (view->dims[axis] - 1);
        }
    }
    return comb;
}

Comb comb_of(uintptr_t low, const Tensor *view) {
    Comb best = split_at(low, view, INT64_MAX);
    if (tensor_is_contiguous(view)) {
        return best;
    }
    double least_share = 1;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t step = view_step(view, axis);
        Comb comb = step > 0 ? split_at(low, view, step) : best;
        if ((double)comb.width < least_share * (double)comb.period) {
            least_share = (double)comb.width / (double)comb.period;
            best = comb;
        }
    }
    return best;
}

static int64_t shared_period(Comb a, Comb b) {
    return a.period == b.period ? a.period : gcd(a.period, b.period);
}

/* From a's start to the next of b's. */
static int64_t distance(Comb a, Comb b, int64_t period) {
    int64_t rest = (b.start - a.start) % period;
    return rest < 0 ? rest + period : rest;
}

Comb combs_join(Comb a, Comb b) {
    int64_t period = shared_period(a, b);
    if (period == 0) {
        int64_t start = min_i64(a.start, b.start);
        return (Comb){0, start, max_i64(a.start + a.width, b.start + b.width) - start};
    }
    int64_t ahead = distance(a, b, period);
    int64_t from_a = max_i64(a.width, ahead + b.width);
    int64_t from_b = max_i64(b.width, period - ahead + a.width);
    return (Comb){period, from_a <= from_b ? a.start : b.start,
                  min_i64(min_i64(from_a, from_b), period)};
}

bool combs_meet(Comb a, Comb b) {
    int64_t period = shared_period(a, b);
    if (period == 0) {
        return a.start < b.start + b.width && b.start < a.start + a.width;
    }
    int64_t ahead = distance(a, b, period);
    return ahead < a.width || period - ahead < b.width;
}
