#include "ops/convolution/convolution.h"

#include "engines/reduce/reduce.h"
#include "ops/convolution/correlate.h"
#include "plan/arguments.h"
#include "plans_convolution.h"
#include "tensor/view.h"

static Status check_list(IntArray list, const char *name, int axes, int64_t least, bool in_pairs) {
    if (list.count != 1 && list.count != axes && !(in_pairs && list.count == 2 * (int64_t)axes)) {
        return INVALID_ARGUMENT(
            name, "is %s; give one number, or one%s for each of the %d spatial axes",
            DIMS_TEXT(list.values, list.count), in_pairs ? " or two" : "", axes);
    }
    for (int64_t i = 0; i < list.count; i++) {
        if (list.values[i] < least || list.values[i] > INT32_MAX) {
            return INVALID_ARGUMENT(name, "is %s; use numbers from %" PRId64 " to %d",
                                    DIMS_TEXT(list.values, list.count), least, INT32_MAX);
        }
    }
    return ACL_SUCCESS;
}

static int64_t entry(IntArray list, int axis) {
    return list.count == 0 ? 0 : list.values[list.count == 1 ? 0 : axis];
}

static Status check_channels(const Convolution *c, const Tensor *input, const Tensor *weight) {
    if (c->groups < 1 || c->groups > INT32_MAX || weight->dims[0] % c->groups != 0) {
        return INVALID_ARGUMENT("groups",
                                "is %" PRId64
                                ", and %s has the shape %s; use a positive divisor of "
                                "its first dimension",
                                c->groups, weight->name, SHAPE_TEXT(&weight->shape));
    }
    int64_t read = c->transposed ? weight->dims[0] : saturating_mul(weight->dims[1], c->groups);
    if (input->dims[1] != read) {
        return INVALID_ARGUMENT(
            input->name,
            "has %" PRId64 " channels, but %s has the shape %s and groups is %" PRId64
            "; give it %" PRId64,
            input->dims[1], weight->name, SHAPE_TEXT(&weight->shape), c->groups, read);
    }
    return shape_product(&weight->shape, 2, weight->rank) > 0
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(weight->name,
                                  "has the shape %s; give its kernel at least one element",
                                  SHAPE_TEXT(&weight->shape));
}

/* Checks the arguments, and gives the window and the result's shape. */
static Status read_geometry(const Convolution *c, const Tensor *input, const Tensor *weight,
                            Window *window, Shape *shape) {
    TRY(require_rank(input, 3, 2 + SPATIAL_AXES));
    TRY(require_rank(weight, input->rank, input->rank));
    TRY(check_channels(c, input, weight));
    int axes = input->rank - 2;
    TRY(check_list(c->stride, "stride", axes, 1, false));
    TRY(check_list(c->padding, "padding", axes, 0, true));
    TRY(check_list(c->dilation, "dilation", axes, 1, false));
    if (c->transposed && c->output_padding.count > 0) {
        TRY(check_list(c->output_padding, "outputPadding", axes, 0, false));
    }
    *window = (Window){{1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
    *shape = input->shape;
    shape->dims[1] = c->transposed ? saturating_mul(weight->dims[1], c->groups) : weight->dims[0];
    bool in_pairs = c->padding.count > axes;
    for (int i = 0; i < axes; i++) {
        int own = SPATIAL_AXES - axes + i;
        int64_t step = window->step[own] = entry(c->stride, i);
        int64_t dilation = window->dilation[own] = entry(c->dilation, i);
        int64_t before = window->before[own] = entry(c->padding, in_pairs ? 2 * i : i);
        int64_t padding = before + entry(c->padding, in_pairs ? 2 * i + 1 : i);
        int64_t span = saturating_add(saturating_mul(weight->dims[2 + i] - 1, dilation), 1);
        int64_t size = input->dims[2 + i], result = 0;
        if (!c->transposed) {
            result = size + padding < span ? 0 : (size + padding - span) / step + 1;
        } else if (entry(c->output_padding, i) >= max_i64(step, dilation)) {
            return INVALID("outputPadding is %s; keep it below the stride or the dilation",
                           DIMS_TEXT(c->output_padding.values, c->output_padding.count));
        } else {
            result = saturating_add(saturating_mul(size, step), span);
            result = saturating_add(result, entry(c->output_padding, i)) - step - padding;
        }
        if (result < 1) {
            return INVALID_ARGUMENT(
                input->name,
                "has the shape %s, which leaves no result on axis %d with a kernel "
                "that spans %" PRId64 " and %" PRId64 " of padding; use a larger one",
                SHAPE_TEXT(&input->shape), 2 + i, span, padding);
        }
        shape->dims[2 + i] = result;
    }
    return ACL_SUCCESS;
}

/* With three spatial axes, and a first axis of groups split off `axis`. */
static Tensor grouped(const Tensor *tensor, int axis, int64_t groups) {
    Tensor view = *tensor;
    while (view.rank < 2 + SPATIAL_AXES) {
        view = view_unsqueeze(&view, 2);
    }
    view = view_unsqueeze(&view, GROUP_AXIS);
    view.dims[GROUP_AXIS] = groups;
    view.dims[axis + 1] /= groups;
    view.strides[GROUP_AXIS] = view.strides[axis + 1] * view.dims[axis + 1];
    return view;
}

/* A weight's first axis is the one that plan_correlate writes, and plan_spread reads. */
static Tensor correlation_filter(const Tensor *weight, int64_t groups) {
    Tensor filter = grouped(weight, 0, groups);
    return view_transpose(&filter, 1, 2);
}

static Status apply(Plan *plan, const Window *window, int64_t groups, bool spreads,
                    const Tensor *from, const Tensor *weight, const Tensor *bias, Tensor *to) {
    Tensor offsets;
    if (bias != NULL) {
        TRY(require_shape(bias, SHAPE(to->dims[1])));
        offsets = view_unsqueeze(bias, 0);
        offsets = grouped(&offsets, 1, groups);
        bias = &offsets;
    }
    Tensor source = grouped(from, 1, groups), target = grouped(to, 1, groups);
    Tensor filter = spreads ? grouped(weight, 0, groups) : correlation_filter(weight, groups);
    return (spreads ? plan_spread : plan_correlate)(plan, window, &source, &filter, bias, &target);
}

Status plan_convolve(Plan *plan, Convolution convolution, const Tensor *input, const Tensor *weight,
                     const Tensor *bias, Tensor *out) {
    Window window;
    Shape shape;
    TRY(read_geometry(&convolution, input, weight, &window, &shape));
    TRY(plan_output(plan, out, dtype_promote(input->dtype, weight->dtype), &shape));
    return apply(plan, &window, convolution.groups, convolution.transposed, input, weight, bias,
                 out);
}

Status plan_convolve_back(Plan *plan, Convolution convolution, const Tensor *input,
                          const Tensor *weight, const Tensor *bias, Tensor *out) {
    Window window;
    Shape shape;
    TRY(read_geometry(&convolution, out, weight, &window, &shape));
    /* Output padding of a stride or more, which a wide dilation allows, adds windows. */
    for (int axis = 2; axis < shape.rank && axis < input->rank; axis++) {
        int own = SPATIAL_AXES - shape.rank + axis;
        int64_t spare = (window.dilation[own] - 1) / max_i64(window.step[own], 1);
        if (input->dims[axis] < shape.dims[axis] && input->dims[axis] >= shape.dims[axis] - spare) {
            shape.dims[axis] = input->dims[axis];
        }
    }
    TRY(require_shape(input, &shape));
    return apply(plan, &window, convolution.groups, true, input, weight, bias, out);
}

static Convolution convolution_of(const ConvolutionArguments *args) {
    return (Convolution){args->stride,         args->padding,    args->dilation,
                         args->output_padding, args->transposed, args->groups};
}

Status plan_convolution(Plan *plan, const ConvolutionArguments *args) {
    return plan_convolve(plan, convolution_of(args), args->input, args->weight, args->bias,
                         args->output);
}

Status plan_convolve_gradients(Plan *plan, Convolution convolution, const Tensor *grad,
                               const Tensor *input, const Tensor *weight, Tensor *const grads[3]) {
    Window window;
    Shape shape;
    TRY(read_geometry(&convolution, input, weight, &window, &shape));
    TRY(require_shape(grad, &shape));
    int64_t groups = convolution.groups;
    bool transposed = convolution.transposed;
    if (grads[0] != NULL) {
        TRY(plan_output(plan, grads[0], input->dtype, &input->shape));
        TRY(apply(plan, &window, groups, !transposed, grad, weight, NULL, grads[0]));
    }
    if (grads[1] != NULL) {
        TRY(plan_output(plan, grads[1], weight->dtype, &weight->shape));
        Tensor x = grouped(transposed ? grad : input, 1, groups);
        Tensor y = grouped(transposed ? input : grad, 1, groups);
        Tensor filter = correlation_filter(grads[1], groups);
        TRY(plan_filter_gradient(plan, &window, &x, &y, &filter));
    }
    return grads[2] != NULL ? plan_sum_axes(plan, grad, all_axes(grad) & ~AXIS(1), false, grads[2])
                            : ACL_SUCCESS;
}

Status plan_convolution_backward(Plan *plan, const ConvolutionArguments *args) {
    Tensor *grads[] = {args->grad_input, args->grad_weight, args->grad_bias};
    TRY(check_output_mask(plan, args->output_mask, 3, grads,
                          (const char *const[]){"gradInput", "gradWeight", "gradBias"}));
    for (int i = 0; i < 3; i++) {
        grads[i] = args->output_mask.values[i] ? grads[i] : NULL;
    }
    return plan_convolve_gradients(plan, convolution_of(args), args->grad_output, args->input,
                                   args->weight, grads);
}
