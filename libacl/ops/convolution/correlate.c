#include "engines/map/copy.h"
#include "ops/convolution/methods.h"
#include "tensor/view.h"

static const Method *method_for(const Window *window, bool spreads, const Tensor *input,
                                const Tensor *filter, const Tensor *results) {
    if (filter->dtype == DT_I64) {
        return &by_integers;
    }
    bool is_depthwise = filter->dims[GROUP_AXIS] > 1 && shape_product(&filter->shape, 1, 3) == 1;
    if (!is_depthwise) {
        return &by_products;
    }
    if (suits_planes(window, spreads, input, filter, results)) {
        return &by_planes;
    }
    return suits_sweeps(window, spreads, input, filter, results) ? &by_sweeps : &by_channels;
}

static Status stage(Plan *plan, const Method *method, const Tensor *images, const Tensor *filter,
                    Tensor *staged) {
    *staged = *images;
    return method->stage != NULL ? method->stage(plan, images, filter, staged) : ACL_SUCCESS;
}

/* What a result holds where nothing is summed. */
static Status fill(Plan *plan, const Tensor *bias, Tensor *result) {
    return plan_copy(plan, bias != NULL ? bias : REAL(0), result);
}

Status plan_correlate(Plan *plan, const Window *window, const Tensor *x, const Tensor *filter,
                      const Tensor *bias, Tensor *y) {
    if (tensor_count(x) == 0 || tensor_count(y) == 0) {
        return fill(plan, bias, y);
    }
    const Method *method = suits_winograd(window, x, filter, y)
                               ? &by_winograd
                               : method_for(window, false, x, filter, y);
    Tensor staged;
    TRY(stage(plan, method, x, filter, &staged));
    return method->correlate(plan, window, &staged, filter, bias, y);
}

Status plan_filter_gradient(Plan *plan, const Window *window, const Tensor *x, const Tensor *y,
                            Tensor *filter) {
    if (tensor_count(x) == 0 || tensor_count(y) == 0) {
        return fill(plan, NULL, filter);
    }
    const Method *method = method_for(window, false, x, filter, y);
    Tensor staged;
    TRY(stage(plan, method, x, filter, &staged));
    return method->filter_gradient(plan, window, &staged, y, filter);
}

/* The elements of x that are a whole number of steps apart, a phase, are reached by the same taps,
 * which are a period apart. So each phase is a correlation of y with those taps, run backwards, and
 * no product is spent on the gaps. */
Status plan_spread(Plan *plan, const Window *window, const Tensor *y, const Tensor *filter,
                   const Tensor *bias, Tensor *x) {
    if (tensor_count(x) == 0 || tensor_count(y) == 0) {
        return fill(plan, bias, x);
    }
    const Method *method =
        suits_folds(window, y, filter, x) ? &by_folds : method_for(window, true, y, filter, x);
    if (method->spread != NULL) {
        return method->spread(plan, window, y, filter, bias, x);
    }
    int64_t periods[SPATIAL_AXES], phases[SPATIAL_AXES], count = 1;
    bool has_gaps = false;
    for (int i = 0; i < SPATIAL_AXES; i++) {
        periods[i] = window->step[i] / gcd(window->step[i], window->dilation[i]);
        phases[i] = min_i64(periods[i], filter->dims[FIRST_SPATIAL_AXIS + i]);
        has_gaps |= phases[i] < window->step[i];
        count *= phases[i];
    }
    if (has_gaps) {
        TRY(fill(plan, bias, x));
    }
    Tensor staged;
    TRY(stage(plan, method, y, filter, &staged));
    for (int64_t phase = 0; phase < count; phase++) {
        Tensor taps = *filter, reached = *x;
        Window own;
        int64_t rest = phase;
        for (int i = SPATIAL_AXES - 1; i >= 0; rest /= phases[i--]) {
            int axis = FIRST_SPATIAL_AXIS + i;
            int64_t step = window->step[i], tap = rest % phases[i];
            int64_t origin = tap * window->dilation[i] - window->before[i];
            int64_t first = (origin % step + step) % step;
            taps = view_slice(&taps, axis, tap, ceil_div(taps.dims[axis] - tap, periods[i]),
                              periods[i]);
            reached = view_slice(&reached, axis, first,
                                 ceil_div(max_i64(x->dims[axis] - first, 0), step), step);
            own.step[i] = 1;
            own.dilation[i] = -(window->dilation[i] * periods[i] / step);
            own.before[i] = (origin - first) / step;
        }
        if (tensor_count(&reached) == 0) {
            continue;
        }
        /* Staging that no phase reads is left out of the plan. */
        TRY(suits_winograd(&own, y, &taps, &reached)
                ? by_winograd.correlate(plan, &own, y, &taps, bias, &reached)
                : method->correlate(plan, &own, &staged, &taps, bias, &reached));
    }
    return ACL_SUCCESS;
}
