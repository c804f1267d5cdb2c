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
