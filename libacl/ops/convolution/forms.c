/* Convolutions whose arguments are given in another way. */
#include "engines/map/stage.h"
#include "ops/convolution/convolution.h"
#include "ops/matmul/matmul.h"
#include "plan/arguments.h"
#include "plans_convolution.h"
#include "tensor/view.h"

Status plan_conv_depthwise2d(Plan *plan, const ConvDepthwise2dArguments *args) {
    const Tensor *weight = args->weight;
    IntArray kernel = args->kernel_size;
    TRY(require_rank(args->self, 4, 4));
    TRY(require_rank(weight, 4, 4));
    if (kernel.count != 2 || kernel.values[0] != weight->dims[2] ||
        kernel.values[1] != weight->dims[3]) {
        return INVALID(
            "kernelSize is %s; give the last two dimensions of weight, whose shape is %s",
            DIMS_TEXT(kernel.values, kernel.count), SHAPE_TEXT(&weight->shape));
    }
    Convolution convolution = {.stride = args->stride,
                               .padding = args->padding,
                               .dilation = args->dilation,
                               .groups = args->self->dims[1]};
    return plan_convolve(plan, convolution, args->self, weight, args->bias, args->out);
}

/* From [time, batch, channels]. */
static Tensor as_signals(const Tensor *tensor) {
    return view_move_axis(tensor, 0, 2);
}

static Status read_tbc(const ConvTbcArguments *args, Convolution *convolution, Shape *result) {
    static const int64_t one = 1;
    const Tensor *self = args->self, *weight = args->weight;
    TRY(require_rank(self, 3, 3));
    TRY(require_rank(weight, 3, 3));
    TRY(require_shape(weight, SHAPE(weight->dims[0], self->dims[2], weight->dims[2])));
    TRY(require_shape(args->bias, SHAPE(weight->dims[2])));
    if (weight->dims[0] == 0) {
        return INVALID("weight has the shape %s; give it at least one tap",
                       SHAPE_TEXT(&weight->shape));
    }
    int64_t least = ceil_div(max_i64(weight->dims[0] - self->dims[0], 0), 2);
    if (args->pad < least || args->pad > INT32_MAX) {
        return INVALID("pad is %" PRId64 "; use %" PRId64 " to %d", args->pad, least, INT32_MAX);
    }
    *convolution = (Convolution){
        .stride = {&one, 1}, .padding = {&args->pad, 1}, .dilation = {&one, 1}, .groups = 1};
    *result =
        *SHAPE(self->dims[0] + 2 * args->pad - weight->dims[0] + 1, self->dims[1], weight->dims[2]);
    return ACL_SUCCESS;
}

/* A product for each tap, of the steps that it meets, so that no padded copy is made. The tap
 * `pad` must meet them all. */
static Status plan_taps_in_turn(Plan *plan, const ConvTbcArguments *args) {
    Tensor sums, filter = view_select(args->weight, 0, args->pad);
    TRY(stage_output(plan, args->out, DT_F32, &sums));
    Tensor x = view_slice(args->self, 0, 0, sums.dims[0], 1);
    TRY(plan_matmul_adding(plan, &x, &filter, (Addend){args->bias, INTEGER(1), INTEGER(1)}, &sums));
    for (int64_t tap = 0; tap < args->weight->dims[0]; tap++) {
        int64_t shift = tap - args->pad, first = max_i64(-shift, 0);
        int64_t count = min_i64(sums.dims[0], args->self->dims[0] - shift) - first;
        if (shift != 0 && count > 0) {
            Tensor part = view_slice(&sums, 0, first, count, 1);
            x = view_slice(args->self, 0, first + shift, count, 1);
            filter = view_select(args->weight, 0, tap);
            TRY(plan_matmul_adding(plan, &x, &filter, (Addend){&part, INTEGER(1), INTEGER(1)},
                                   &part));
        }
    }
    return plan_copy(plan, &sums, args->out);
}

Status plan_conv_tbc(Plan *plan, const ConvTbcArguments *args) {
    Convolution convolution;
    Shape shape;
    TRY(read_tbc(args, &convolution, &shape));
    TRY(plan_output(plan, args->out, args->self->dtype, &shape));
    if (tensor_count(args->out) == 0) {
        return ACL_SUCCESS;
    }
    enum { MANY_CHANNELS = 128, FEW_TAPS = 64 };
    const int64_t taps = args->weight->dims[0];
    if (args->self->dims[2] >= MANY_CHANNELS && taps <= FEW_TAPS && args->pad < (taps + 1) / 2) {
        return plan_taps_in_turn(plan, args);
    }
    /* With each sequence's steps together, a window is one run, and the whole is one product. */
    Tensor sequences = view_transpose(args->self, 0, 1), padded, filter;
    int64_t steps = sequences.dims[1], depth = args->weight->dims[0] * sequences.dims[2];
    const int64_t dims[] = {sequences.dims[0], steps + 2 * args->pad, sequences.dims[2]};
    Shape extended;
    TRY(read_shape((IntArray){dims, 3}, sequences.dtype, "self with its padding", &extended));
    TRY(plan_temporary(plan, &padded, sequences.dtype, &extended));
    Tensor before = view_slice(&padded, 1, 0, args->pad, 1);
    Tensor middle = view_slice(&padded, 1, args->pad, steps, 1);
    Tensor after = view_slice(&padded, 1, args->pad + steps, args->pad, 1);
    TRY(plan_copy(plan, INTEGER(0), &before));
    TRY(plan_copy(plan, &sequences, &middle));
    TRY(plan_copy(plan, INTEGER(0), &after));
    TRY(stage_reshaped(plan, args->weight, SHAPE(depth, shape.dims[2]), &filter));
    Tensor windows = padded, out = view_transpose(args->out, 0, 1);
    windows.shape = *SHAPE(dims[0], shape.dims[0], depth);
    return plan_matmul_adding(plan, &windows, &filter, (Addend){args->bias, INTEGER(1), INTEGER(1)},
                              &out);
}

Status plan_conv_tbc_backward(Plan *plan, const ConvTbcArguments *args) {
    Convolution convolution;
    Shape shape;
    TRY(read_tbc(args, &convolution, &shape));
    TRY(require_shape(args->grad_output, &shape));
    TRY(plan_output(plan, args->grad_input, args->self->dtype, &args->self->shape));
    TRY(plan_output(plan, args->grad_weight, args->weight->dtype, &args->weight->shape));
    Tensor grad = as_signals(args->grad_output), input = as_signals(args->self);
    Tensor weight = view_transpose(args->weight, 0, 2);
    Tensor grad_input = as_signals(args->grad_input);
    Tensor grad_weight = view_transpose(args->grad_weight, 0, 2);
    return plan_convolve_gradients(plan, convolution, &grad, &input, &weight,
                                   (Tensor *[]){&grad_input, &grad_weight, args->grad_bias});
}
