/* Copies of a view that the arguments describe. Strides and offsets count elements. */
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_layout.h"
#include "tensor/view.h"

/* out = view, with the same shape and type. */
static Status plan_materialize(Plan *plan, const Tensor *view, Tensor *out) {
    TRY(require_same_dtype(out, view));
    TRY(plan_output(plan, out, view->dtype, &view->shape));
    return plan_copy(plan, view, out);
}

static Status require_one_each(const Tensor *tensor, IntArray given, const char *name) {
    return given.count == tensor->rank
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(name,
                                  "is %s; give it one entry for each axis of %s, whose shape is %s",
                                  DIMS_TEXT(given.values, given.count), tensor->name,
                                  SHAPE_TEXT(&tensor->shape));
}

static bool stays_inside(const Shape *shape, const int64_t *strides, int64_t offset,
                         int64_t elements) {
    __extension__ __int128 lowest = offset, highest = offset;
    for (int axis = 0; axis < shape->rank; axis++) {
        *(strides[axis] < 0 ? &lowest : &highest) +=
            (__typeof__(lowest))(shape->dims[axis] - 1) * strides[axis];
    }
    return lowest >= 0 && highest < elements;
}

static Status view_of_storage(const Tensor *storage, IntArray size, IntArray stride, int64_t offset,
                              Tensor *view) {
    if (!tensor_is_contiguous(storage)) {
        return INVALID_ARGUMENT(
            storage->name, "has the strides %s; describe its whole storage, which is contiguous",
            DIMS_TEXT(storage->strides, storage->rank));
    }
    Shape shape;
    TRY(read_shape(size, storage->dtype, "size", &shape));
    if (stride.count != size.count) {
        return INVALID("the view of %s has the size %s and the stride %s; give both one length",
                       storage->name, SHAPE_TEXT(&shape), DIMS_TEXT(stride.values, stride.count));
    }
    *view = *storage;
    tensor_set_shape(view, &shape);
    if (shape_count(&shape) == 0) {
        return ACL_SUCCESS;
    }
    if (!stays_inside(&shape, stride.values, offset, tensor_count(storage))) {
        return INVALID("the view with size %s, stride %s and offset %" PRId64 " leaves %s, which "
                       "has %" PRId64 " elements; keep it inside",
                       SHAPE_TEXT(&shape), DIMS_TEXT(stride.values, stride.count), offset,
                       storage->name, tensor_count(storage));
    }
    for (int axis = 0; axis < shape.rank; axis++) {
        view->strides[axis] = shape.dims[axis] > 1 ? stride.values[axis] : 1;
    }
    view->place.offset += offset * dtype_size(view->dtype);
    return ACL_SUCCESS;
}

/* Makes a whole storage the view that the other arguments describe, which must stay inside it. */
static Status narrow_to_view(Tensor *storage, IntArray size, IntArray stride, int64_t offset) {
    Tensor whole = *storage;
    return view_of_storage(&whole, size, stride, offset, storage);
}

/* When PyTorch copies into a part of a tensor, y has that part's address and the whole's shape. */
Status narrow_single_as_strided(const SingleAsStridedArguments *args) {
    TRY(narrow_to_view(args->x, args->size, args->stride, args->storage_offset));
    if (args->y->layout.kind == LAYOUT_STRIDED && tensor_count(args->y) > tensor_count(args->x)) {
        tensor_set_shape(args->y, &args->x->shape);
    }
    return ACL_SUCCESS;
}

Status plan_single_as_strided(Plan *plan, const SingleAsStridedArguments *args) {
    return plan_materialize(plan, args->x, args->y);
}

Status narrow_single_view_copy(const SingleViewCopyArguments *args) {
    TRY(narrow_to_view(args->dst, args->dst_size, args->dst_stride, args->dst_storage_offset));
    return narrow_to_view(args->src, args->src_size, args->src_stride, args->src_storage_offset);
}

/* In row-major order if both have as many elements, and otherwise broadcast. */
Status plan_single_view_copy(Plan *plan, const SingleViewCopyArguments *args) {
    Tensor *dst = args->dst;
    const Tensor *src = args->src;
    TRY(require_same_dtype(src, dst));
    Tensor from = *src;
    if (tensor_count(src) == tensor_count(dst) && !shape_equal(&src->shape, &dst->shape)) {
        TRY(stage_reshaped(plan, src, &dst->shape, &from));
    }
    return plan_copy(plan, &from, dst);
}

/* `name` is what the caller knows `dims` as. */
static Status permuted_view(const Tensor *self, IntArray dims, const char *name, Tensor *view) {
    unsigned distinct = 0;
    TRY(require_one_each(self, dims, name));
    TRY(read_axes(self, dims, name, &distinct));
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < self->rank; axis++) {
        order[axis] = (int)(dims.values[axis] + self->rank) % self->rank;
    }
    *view = view_permute(self, order);
    return ACL_SUCCESS;
}

static Status plan_permuted(Plan *plan, const Tensor *self, IntArray dims, const char *name,
                            Tensor *out) {
    Tensor view;
    TRY(permuted_view(self, dims, name, &view));
    return plan_materialize(plan, &view, out);
}

Status plan_permute(Plan *plan, const PermuteArguments *args) {
    return plan_permuted(plan, args->self, args->dims, "dims", args->out);
}

Status plan_single_transpose(Plan *plan, const SingleTransposeArguments *args) {
    return plan_permuted(plan, args->x, args->perm, "perm", args->y);
}

Status plan_single_slice(Plan *plan, const SingleSliceArguments *args) {
    const Tensor *x = args->x;
    TRY(require_one_each(x, args->offsets, "offsets"));
    TRY(require_one_each(x, args->size, "size"));
    Tensor view = *x;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t start = args->offsets.values[axis], count = args->size.values[axis],
                length = x->dims[axis];
        if (start < 0 || start > length || count < -1 || count > length - start) {
            return INVALID_ARGUMENT(
                "offsets", "%s and size %s leave %s, whose shape is %s; keep them inside",
                DIMS_TEXT(args->offsets.values, x->rank), DIMS_TEXT(args->size.values, x->rank),
                x->name, SHAPE_TEXT(&x->shape));
        }
        view = view_slice(&view, axis, start, count < 0 ? length - start : count, 1);
    }
    return plan_materialize(plan, &view, args->y);
}

Status plan_single_broadcast_to(Plan *plan, const SingleBroadcastToArguments *args) {
    const Tensor *x = args->x;
    IntArray shape = args->shape;
    int64_t dims[MAX_RANK] = {0};
    for (int64_t axis = 0; axis < min_i64(shape.count, MAX_RANK); axis++) {
        int64_t own = axis - (shape.count - x->rank);
        dims[axis] = shape.values[axis] == -1 && own >= 0 ? x->dims[own] : shape.values[axis];
    }
    Shape target;
    TRY(read_shape((IntArray){dims, shape.count}, x->dtype, "shape", &target));
    TRY(require_same_dtype(args->y, x));
    TRY(plan_output(plan, args->y, x->dtype, &target));
    return plan_copy(plan, x, args->y);
}

static int64_t slice_bound(int64_t given, int64_t length) {
    return given < 0 ? max_i64(given + length, 0) : min_i64(given, length);
}

Status plan_slice(Plan *plan, const SliceArguments *args) {
    const Tensor *self = args->self;
    int64_t step = args->step;
    int axis = 0;
    TRY(require_rank(self, 1, MAX_RANK));
    TRY(read_axis(self, args->dim, "dim", &axis));
    if (step < 1) {
        return INVALID("step is %" PRId64 "; use a positive one, and aclnnFlip to reverse", step);
    }
    int64_t first = slice_bound(args->start, self->dims[axis]);
    int64_t span = max_i64(slice_bound(args->end, self->dims[axis]) - first, 0);
    Tensor slice = view_slice(self, axis, first, ceil_div(span, step), step);
    return plan_materialize(plan, &slice, args->out);
}

Status plan_single_confusion_transpose_d(Plan *plan,
                                         const SingleConfusionTransposeDArguments *args) {
    const Tensor *x = args->x;
    Shape shape;
    TRY(read_shape(args->shape, x->dtype, "shape", &shape));
    if (shape_count(&shape) != tensor_count(x)) {
        return INVALID_ARGUMENT("shape", "is %s; give one with as many elements as x's, %s",
                                SHAPE_TEXT(&shape), SHAPE_TEXT(&x->shape));
    }
    Tensor view;
    if (!args->transpose_first) {
        TRY(stage_reshaped(plan, x, &shape, &view));
        return plan_permuted(plan, &view, args->perm, "perm", args->y);
    }
    TRY(permuted_view(x, args->perm, "perm", &view));
    TRY(require_same_dtype(args->y, x));
    TRY(plan_output(plan, args->y, x->dtype, &shape));
    Tensor staged;
    TRY(stage_output(plan, args->y, x->dtype, &staged));
    Tensor unmerged = staged;
    tensor_set_shape(&unmerged, &view.shape);
    TRY(plan_copy(plan, &view, &unmerged));
    return plan_copy(plan, &staged, args->y);
}
