/* The plans of single.toml. */
#include "ops/resampling/nearest.h"
#include "plan/arguments.h"
#include "plans_resampling.h"
#include "tensor/layout.h"

Status plan_single_nearest(Plan *plan, const SingleNearestArguments *args) {
    const Tensor *x = args->x;
    IntArray size = args->size;
    TRY(require_supported(args->align_corners, 0, "align_corners"));
    TRY(require_supported(args->half_pixel_centers, 0, "half_pixel_centers"));
    TRY(require_rank(x, 4, 4));
    if (format_moves_channels(x->format)) {
        return FAIL(ACL_ERROR_FORMAT_NOT_MATCH, "x has the format %s; use NCHW",
                    format_name(x->format));
    }
    if (size.count != 2) {
        return INVALID_ARGUMENT("size", "is %s; give [height, width]",
                                DIMS_TEXT(size.values, size.count));
    }
    if (!args->is_gradient) {
        return plan_nearest(
            plan, &(ResizeArguments){.self = x, .output_size = size, .axes = 2, .out = args->y});
    }
    const int64_t sizes[] = {x->dims[0], x->dims[1], size.values[0], size.values[1]};
    ResizeArguments backward = {.grad_output = x,
                                .output_size = {x->dims + 2, 2},
                                .input_size = {sizes, 4},
                                .filter = FILTER_NEAREST,
                                .axes = 2,
                                .grad_input = args->y};
    return plan_resize_backward(plan, &backward);
}
