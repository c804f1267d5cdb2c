/* Max pooling whose positions travel in a mask. A mask's layout is the device's own, and clients
 * size it for a chip. Here it begins with the positions, as int32, and FILLER
 * follows. One with no room for them is only filled, and the backward form finds the maxima again.
 */
#include "engines/map/copy.h"
#include "ops/pooling/pools.h"

enum { FILLER = -1 };

/* False if the mask has no room for the positions and one byte more. */
static bool split_mask(const Tensor *mask, const Windows *windows, Tensor *positions,
                       Tensor *rest) {
    int64_t count = shape_count(&windows->pooled), bytes = tensor_count(mask);
    int64_t room = count > 0 ? (bytes - 1) / count : 0;
    if (room < 4 || !tensor_is_contiguous(mask) || pool_in_size(&windows->pooling) > INT32_MAX) {
        return false;
    }
    *positions = *rest = *mask;
    positions->dtype = DT_I32;
    tensor_set_shape(positions, &windows->pooled);
    int64_t used = count * dtype_size(positions->dtype);
    tensor_set_shape(rest, SHAPE(bytes - used));
    rest->place.offset += used;
    return true;
}

Status plan_masked_max_pool(Plan *plan, const PoolingArguments *args) {
    Tensor *mask = args->mask;
    Windows windows;
    TRY(read_pool_windows(args, &windows));
    if (mask->state == TENSOR_PENDING) {
        TRY(plan_output(plan, mask, DT_I8, SHAPE(0)));
    }
    Tensor positions, rest = *mask;
    bool has_room = split_mask(mask, &windows, &positions, &rest);
    TRY(plan_window_max(plan, &windows, args->out, has_room ? &positions : NULL));
    return plan_copy(plan, INTEGER(FILLER), &rest);
}

static Status check_filler(const void *parameters, const Work *work) {
    const int8_t *filler = work_data(work, *(const Place *)parameters);
    if (*filler != FILLER) {
        return KERNEL_FAULT("mask holds no positions; pass the one that aclnnMaxPool2dWithMask "
                            "wrote for these shapes");
    }
    return ACL_SUCCESS;
}

Status plan_masked_max_pool_backward(Plan *plan, const PoolingArguments *args) {
    Windows windows;
    TRY(read_pool_windows(args, &windows));
    Tensor positions, rest;
    if (!split_mask(args->mask, &windows, &positions, &rest)) {
        return plan_window_max_backward(plan, &windows, args->grad_output, NULL, args->grad_input);
    }
    TRY(STEP(plan, check_filler, rest.place, 1, 1, CHECKS(&rest)));
    return plan_window_max_backward(plan, &windows, args->grad_output, &positions,
                                    args->grad_input);
}
