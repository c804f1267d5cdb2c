#include "tensor/view.h"

Tensor view_expand(const Tensor *tensor, const Shape *shape) {
    Tensor view = *tensor;
    view.shape = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        int own = axis - (shape->rank - tensor->rank);
        view.strides[axis] = own >= 0 && tensor->dims[own] != 1 ? tensor->strides[own] : 0;
    }
    return view;
}

Tensor view_unexpand(const Tensor *tensor) {
    Tensor view = *tensor;
    for (int axis = 0; axis < view.rank; axis++) {
        if (view.strides[axis] == 0 && view.dims[axis] > 1) {
            view.dims[axis] = 1;
        }
    }
    return view;
}

Tensor view_permute(const Tensor *tensor, const int *order) {
    Tensor view = *tensor;
    for (int axis = 0; axis < view.rank; axis++) {
        view.dims[axis] = tensor->dims[order[axis]];
        view.strides[axis] = tensor->strides[order[axis]];
    }
    return view;
}

Tensor view_transpose(const Tensor *tensor, int a, int b) {
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        order[axis] = axis == a ? b : axis == b ? a : axis;
    }
    return view_permute(tensor, order);
}

Tensor view_move_axis(const Tensor *tensor, int from, int to) {
    int order[MAX_RANK] = {0};
    for (int axis = 0, next = 0; axis < tensor->rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
    return view_permute(tensor, order);
}

Tensor view_slice(const Tensor *tensor, int axis, int64_t start, int64_t count, int64_t step) {
    Tensor view = *tensor;
    view.dims[axis] = count;
    view.strides[axis] *= count > 1 ? step : 1;
    view.place.offset += count > 0 ? start * tensor->strides[axis] * dtype_size(view.dtype) : 0;
    return view;
}

Tensor view_select(const Tensor *tensor, int axis, int64_t index) {
    Tensor slice = view_slice(tensor, axis, index, 1, 1);
    Tensor view = view_move_axis(&slice, axis, slice.rank - 1);
    view.rank--;
    return view;
}

Tensor view_unsqueeze(const Tensor *tensor, int axis) {
    Tensor view = *tensor;
    view.dims[view.rank] = 1;
    view.strides[view.rank++] = 1;
    return view_move_axis(&view, view.rank - 1, axis);
}

/* Deals out the tensor's evenly spaced runs of elements, from the innermost, to the new axes. */
static bool deal_strides(const Tensor *tensor, Tensor *view) {
    int own = tensor->rank;
    int64_t run = 1, stride = 1;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        while (run % view->dims[axis] != 0) {
            own--;
            if (run == 1) {
                stride = tensor->strides[own];
            } else if (tensor->dims[own] != 1 && tensor->strides[own] != run * stride) {
                return false;
            }
            run *= tensor->dims[own];
        }
        view->strides[axis] = stride;
        run /= view->dims[axis];
        stride *= view->dims[axis];
    }
    return true;
}

bool view_reshape(const Tensor *tensor, const Shape *shape, Tensor *view) {
    Tensor reshaped = *tensor;
    tensor_set_shape(&reshaped, shape);
    if (!tensor_is_contiguous(tensor) && !deal_strides(tensor, &reshaped)) {
        return false;
    }
    *view = reshaped;
    return true;
}

Tensor view_complex_part(const Tensor *tensor, int part) {
    Tensor view = *tensor;
    view.dtype = tensor->dtype == DT_C32 ? DT_F16 : tensor->dtype == DT_C64 ? DT_F32 : DT_F64;
    for (int axis = 0; axis < view.rank; axis++) {
        view.strides[axis] *= 2;
    }
    view.place.offset += (int64_t)part * dtype_size(view.dtype);
    return view;
}
