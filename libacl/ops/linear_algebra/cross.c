#include "engines/map/map.h"
#include "plan/arguments.h"
#include "plans_linear_algebra.h"
#include "tensor/view.h"

static Tensor component(const Tensor *vectors, int axis, int index) {
    return view_slice(vectors, axis, index % 3, 1, 1);
}

Status plan_linalg_cross(Plan *plan, const LinalgCrossArguments *args) {
    const Tensor *self = args->self;
    const Tensor *other = args->other;
    int axis = 0;
    TRY(require_rank(self, 1, MAX_RANK));
    TRY(require_rank(other, self->rank, self->rank));
    TRY(read_axis(self, args->dim, "dim", &axis));
    if (self->dims[axis] != 3 || other->dims[axis] != 3) {
        return INVALID("self has the shape %s, other has %s and dim is %" PRId64
                       "; make that dimension 3 in both",
                       SHAPE_TEXT(&self->shape), SHAPE_TEXT(&other->shape), args->dim);
    }
    Shape shape;
    TRY(broadcast_shape(&shape, TENSORS(self, other)));
    TRY(plan_output(plan, args->out, result_dtype(TENSORS(self, other)), &shape));
    for (int i = 0; i < 3; i++) {
        Tensor a = component(self, axis, i + 1), b = component(other, axis, i + 2);
        Tensor c = component(self, axis, i + 2), d = component(other, axis, i + 1);
        Tensor result = component(args->out, axis, i);
        TRY(MAP(plan, product_difference, &result, &a, &b, &c, &d));
    }
    return ACL_SUCCESS;
}
