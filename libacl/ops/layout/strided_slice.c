/* NumPy's basic indexing, written as three lists and five masks. */
#include "engines/map/copy.h"
#include "plan/arguments.h"
#include "plans_layout.h"
#include "tensor/view.h"

enum { MOST_ENTRIES = 2 * MAX_RANK + 1 };

static bool has_bit(int64_t mask, int64_t entry) {
    return ((uint64_t)mask >> entry & 1) != 0;
}

/* Counts from the end if negative. Going backwards, a range can stop just before the axis. */
static int64_t clamped(int64_t index, int64_t length, bool is_backwards) {
    index = index < 0 ? index + length : index;
    return min_i64(max_i64(index, -is_backwards), length - is_backwards);
}

static Status slice_axis(const SingleStridedSliceArguments *args, int64_t entry, int axis,
                         Tensor *view) {
    int64_t length = view->dims[axis], step = args->strides.values[entry];
    if (step == 0) {
        return INVALID_ARGUMENT("strides", "is %s; give no 0",
                                DIMS_TEXT(args->strides.values, args->strides.count));
    }
    bool is_backwards = step < 0;
    int64_t begin = args->begin.values[entry], end = args->end.values[entry];
    begin = has_bit(args->begin_mask, entry) ? (is_backwards ? INT64_MAX : 0) : begin;
    end = has_bit(args->end_mask, entry) ? (is_backwards ? INT64_MIN : INT64_MAX) : end;
    begin = clamped(begin, length, is_backwards);
    end = clamped(end, length, is_backwards);
    int64_t span = is_backwards ? begin - end : end - begin;
    int64_t count = span > 0 ? 1 + (span - 1) / (is_backwards ? -max_i64(step, -span) : step) : 0;
    *view = view_slice(view, axis, count > 0 ? begin : 0, count, count > 1 ? step : 1);
    return ACL_SUCCESS;
}

static Status select_index(int64_t index, int axis, Tensor *view) {
    int64_t length = view->dims[axis];
    if (index < -length || index >= length) {
        return INVALID_ARGUMENT(
            "begin", "has the index %" PRId64 " for an axis of %" PRId64 "; keep it inside", index,
            length);
    }
    *view = view_select(view, axis, index < 0 ? index + length : index);
    return ACL_SUCCESS;
}

/* How many axes of x no entry names. An ellipsis stands for them. */
static Status count_spare_axes(const SingleStridedSliceArguments *args, int *spare) {
    int64_t entries = args->begin.count;
    if (args->end.count != entries || args->strides.count != entries || entries > MOST_ENTRIES) {
        return INVALID_ARGUMENT("begin",
                                "has %" PRId64 " entries, end %" PRId64 " and strides %" PRId64
                                "; give all the same number, at most %d",
                                entries, args->end.count, args->strides.count, MOST_ENTRIES);
    }
    if ((args->ellipsis_mask & ((uint64_t)args->ellipsis_mask - 1)) != 0) {
        return INVALID_ARGUMENT("ellipsis_mask", "is %" PRId64 "; set at most one bit",
                                args->ellipsis_mask);
    }
    *spare = args->x->rank;
    for (int64_t entry = 0; entry < entries; entry++) {
        *spare -= !has_bit(args->ellipsis_mask | args->new_axis_mask, entry);
    }
    if (*spare < 0) {
        return INVALID_ARGUMENT("begin", "is %s; name no more axes than x has, whose shape is %s",
                                DIMS_TEXT(args->begin.values, entries),
                                SHAPE_TEXT(&args->x->shape));
    }
    return ACL_SUCCESS;
}

Status plan_single_strided_slice(Plan *plan, const SingleStridedSliceArguments *args) {
    Tensor view = *args->x;
    int axis = 0, spare = 0;
    TRY(count_spare_axes(args, &spare));
    for (int64_t entry = 0; entry < args->begin.count; entry++) {
        if (has_bit(args->ellipsis_mask, entry)) {
            axis += spare;
        } else if (has_bit(args->new_axis_mask, entry)) {
            TRY(require_rank(&view, 0, MAX_RANK - 1));
            view = view_unsqueeze(&view, axis++);
        } else if (has_bit(args->shrink_axis_mask, entry)) {
            TRY(select_index(args->begin.values[entry], axis, &view));
        } else {
            TRY(slice_axis(args, entry, axis++, &view));
        }
    }
    Tensor y = *args->y;
    TRY(require_same_dtype(&y, &view));
    /* torch_npu keeps the axes that shrink. */
    if (args->shrink_axis_mask != 0 && tensor_count(&y) == tensor_count(&view)) {
        view_reshape(args->y, &view.shape, &y);
    }
    TRY(plan_output(plan, &y, view.dtype, &view.shape));
    return plan_copy(plan, &view, &y);
}
