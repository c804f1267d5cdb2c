/* Tensors cut along an axis into parts, chunks or windows. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_layout.h"
#include "tensor/view.h"

Status plan_split_with_size(Plan *plan, const SplitWithSizeArguments *args) {
    const Tensor *self = args->self;
    IntArray sizes = args->split_size;
    int axis = 0;
    TRY(require_rank(self, 1, MAX_RANK));
    TRY(read_axis(self, args->dim, "dim", &axis));
    int64_t left = self->dims[axis];
    for (int64_t i = 0; i < sizes.count && left >= 0; i++) {
        left = sizes.values[i] >= 0 ? left - sizes.values[i] : -1;
    }
    if (left != 0 || sizes.count != args->out.count) {
        return INVALID("splitSize is %s; give a length for each of the %" PRId64
                       " members of out, adding up to %" PRId64,
                       DIMS_TEXT(sizes.values, sizes.count), args->out.count, self->dims[axis]);
    }
    for (int64_t i = 0, start = 0; i < sizes.count; start += sizes.values[i++]) {
        Tensor part = view_slice(self, axis, start, sizes.values[i], 1);
        TRY(plan_output(plan, &args->out.items[i], self->dtype, &part.shape));
        TRY(plan_copy(plan, &part, &args->out.items[i]));
    }
    return ACL_SUCCESS;
}

/* The elements that a chunk of `member` has after the leading axes. */
static int64_t chunk_width(const Tensor *member, int axis, int64_t chunks) {
    return ceil_div(member->dims[axis], chunks) *
           shape_product(&member->shape, axis + 1, member->rank);
}

/* `part` is [the leading axes, chunks, width]. The member fills its first elements. */
static Status plan_chunks(Plan *plan, const Tensor *member, int axis, Tensor *part) {
    int64_t chunks = part->dims[axis], width = part->dims[axis + 1];
    int64_t length = shape_product(&member->shape, axis, member->rank), whole = length / width;
    Shape shape = member->shape;
    shape.rank = axis + 1;
    shape.dims[axis] = length;
    Tensor flat;
    TRY(stage_reshaped(plan, member, &shape, &flat));

    Tensor from = view_unsqueeze(&flat, axis), to = view_slice(part, axis, 0, whole, 1);
    from.shape = to.shape;
    from.strides[axis] = width * from.strides[axis + 1];
    TRY(plan_copy(plan, &from, &to));
    if (whole == chunks) {
        return ACL_SUCCESS;
    }
    Tensor padded = view_slice(part, axis, whole, chunks - whole, 1);
    TRY(plan_copy(plan, INTEGER(0), &padded));
    from = view_slice(&flat, axis, whole * width, length % width, 1);
    to = view_select(part, axis, whole);
    to = view_slice(&to, axis, 0, length % width, 1);
    return plan_copy(plan, &from, &to);
}

Status plan_chunk_cat(Plan *plan, const ChunkCatArguments *args) {
    TensorList tensors = args->tensors;
    int64_t chunks = args->num_chunks, total = 0;
    if (tensors.count == 0) {
        return INVALID("tensors is empty; give at least one");
    }
    if (chunks < 1 || chunks > INT32_MAX) {
        return INVALID("numChunks is %" PRId64 "; use 1 to %d", chunks, INT32_MAX);
    }
    const Tensor *first = &tensors.items[0];
    int axis = 0;
    TRY(read_axis(first, args->dim, "dim", &axis));
    if (axis + 2 > MAX_RANK) {
        return INVALID("dim is %" PRId64 "; use an axis below %d", args->dim, MAX_RANK - 1);
    }
    for (int64_t i = 0; i < tensors.count; i++) {
        const Tensor *member = &tensors.items[i];
        TRY(require_rank(member, axis + 1, MAX_RANK));
        TRY(require_same_dtype(member, first));
        Shape expected = member->shape;
        for (int before = 0; before < axis; before++) {
            expected.dims[before] = first->dims[before];
        }
        TRY(require_shape(member, &expected));
        total = saturating_add(total, chunk_width(member, axis, chunks));
    }
    Shape shape = first->shape;
    shape.rank = axis + 2;
    shape.dims[axis] = chunks;
    shape.dims[axis + 1] = total;
    TRY(plan_output(plan, args->out, first->dtype, &shape));
    for (int64_t i = 0, start = 0; i < tensors.count; i++) {
        int64_t width = chunk_width(&tensors.items[i], axis, chunks);
        Tensor part = view_slice(args->out, axis + 1, start, width, 1);
        TRY(tensor_count(&part) > 0 ? plan_chunks(plan, &tensors.items[i], axis, &part)
                                    : ACL_SUCCESS);
        start += width;
    }
    return ACL_SUCCESS;
}

/* `windows` overlaps itself, so it is cut into the fewest slices that do not: single windows, or
 * `step` elements of every window. */
static Status plan_overlap_add(Plan *plan, const Tensor *grad, const Tensor *windows, int axis,
                               int64_t step) {
    int last = windows->rank - 1;
    bool by_window = windows->dims[axis] < ceil_div(windows->dims[last], step);
    int cut = by_window ? axis : last;
    int64_t run = by_window ? 1 : step;
    for (int64_t start = 0; start < windows->dims[cut]; start += run) {
        int64_t count = min_i64(run, windows->dims[cut] - start);
        Tensor from = view_slice(grad, cut, start, count, 1);
        Tensor to = view_slice(windows, cut, start, count, 1);
        TRY(MAP_AS(plan, add, to.dtype, &to, &to, &from));
    }
    return ACL_SUCCESS;
}

Status plan_unfold_grad(Plan *plan, const UnfoldGradArguments *args) {
    const Tensor *grad = args->grad_output;
    Tensor *out = args->out;
    Shape shape;
    int axis = 0;
    TRY(read_shape(args->input_sizes, DT_C128, "inputSizes", &shape));
    TRY(plan_output(plan, out, grad->dtype, &shape));
    TRY(require_rank(out, 0, MAX_RANK - 1));
    TRY(read_axis(out, args->dim, "dim", &axis));
    int64_t length = out->rank > 0 ? out->dims[axis] : 1, size = args->size;
    if (size < 0 || size > length) {
        return INVALID("size is %" PRId64 "; use 0 to the axis's length, %" PRId64, size, length);
    }
    if (args->step < 1 || args->step > INT32_MAX) {
        return INVALID("step is %" PRId64 "; use 1 to %d", args->step, INT32_MAX);
    }
    int64_t step = min_i64(args->step, length + 1);
    Tensor sums;
    bool is_half = grad->dtype == DT_F16 || grad->dtype == DT_BF16;
    TRY(stage_output(plan, out, is_half && size > step ? DT_F32 : grad->dtype, &sums));
    Tensor windows = view_unsqueeze(&sums, sums.rank);
    if (sums.rank > 0) {
        windows.strides[sums.rank] = sums.strides[axis];
        windows.dims[axis] = (length - size) / step + 1;
        windows.strides[axis] *= step;
    }
    windows.dims[sums.rank] = size;
    TRY(require_shape(grad, &windows.shape));
    TRY(plan_copy(plan, INTEGER(0), &sums));
    TRY(tensor_count(grad) > 0 ? plan_overlap_add(plan, grad, &windows, axis, step) : ACL_SUCCESS);
    return plan_copy(plan, &sums, out);
}
