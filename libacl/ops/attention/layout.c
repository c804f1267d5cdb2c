#include "ops/attention/layout.h"

#include "plan/arguments.h"

#include <string.h>

static int axis_of(char letter) {
    return letter == 'B' ? 0 : letter == 'N' ? 1 : letter == 'S' || letter == 'T' ? 2 : 3;
}

Status view_by_letters(const Tensor *tensor, const char *letters, int64_t heads,
                       const char *heads_name, Tensor *view) {
    if (tensor == NULL) {
        *view = (Tensor){0};
        return ACL_SUCCESS;
    }
    int rank = (int)strlen(letters);
    TRY(require_rank(tensor, rank, rank));
    *view = *tensor;
    tensor_set_shape(view, SHAPE(1, 1, 1, 1));
    for (int axis = 0; axis < rank; axis++) {
        view->dims[axis_of(letters[axis])] = tensor->dims[axis];
        view->strides[axis_of(letters[axis])] = tensor->strides[axis];
    }
    if (letters[rank - 1] == 'H' && view->dims[3] % heads == 0) {
        view->dims[1] = heads;
        view->dims[3] /= heads;
        view->strides[1] = view->strides[3] * view->dims[3];
    }
    if (view->dims[1] != heads) {
        return INVALID("%s is %" PRId64
                       " and %s has the shape %s in the layout %s; pass the number "
                       "of its heads",
                       heads_name, heads, tensor->name, SHAPE_TEXT(&tensor->shape), letters);
    }
    return ACL_SUCCESS;
}

Shape shape_by_letters(const char *letters, const int64_t dims[4]) {
    Shape shape = {.rank = (int)strlen(letters)};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] =
            saturating_mul(dims[axis_of(letters[axis])], letters[axis] == 'H' ? dims[1] : 1);
    }
    return shape;
}
