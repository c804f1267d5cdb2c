/* The points of a regular grid, moved by an affine map. */
#include "engines/map/map.h"
#include "ops/creation/sequence.h"
#include "plan/arguments.h"
#include "plans_resampling.h"
#include "tensor/view.h"

/* A column of each map, with an axis of one element for each of the grid's. */
static Tensor column_of(const Tensor *theta, int column) {
    Tensor view = view_select(theta, 2, column);
    for (int64_t axis = 0; axis < theta->dims[1]; axis++) {
        view = view_unsqueeze(&view, 1);
    }
    return view;
}

Status plan_affine_grid(Plan *plan, const AffineGridArguments *args) {
    const Tensor *theta = args->theta;
    IntArray size = args->size;
    if (size.count != 4 && size.count != 5) {
        return INVALID("size is %s; give it 4 or 5 lengths", DIMS_TEXT(size.values, size.count));
    }
    Shape shape;
    TRY(read_shape(size, theta->dtype, "size", &shape));
    int axes = shape.rank - 2;
    TRY(require_shape(theta, SHAPE(shape.dims[0], axes, axes + 1)));
    for (int axis = 1; axis <= axes; axis++) {
        shape.dims[axis] = shape.dims[axis + 1];
    }
    shape.dims[axes + 1] = axes;
    TRY(plan_output(plan, args->out, theta->dtype, &shape));
    if (tensor_count(args->out) == 0) {
        return ACL_SUCCESS;
    }
    /* Coordinate 0 runs along the last axis. Only the last sum is as large as the grid. */
    DType wide = dtype_promote(theta->dtype, DT_F32);
    Tensor sum = column_of(theta, axes);
    for (int coordinate = 0; coordinate < axes; coordinate++) {
        int64_t length = shape.dims[axes - coordinate];
        double edge = args->align_corners && length > 1 ? 1 : (double)(length - 1) / (double)length;
        Tensor line = TEMPORARY_OF(wide), term = TEMPORARY_OF(wide), next = TEMPORARY_OF(wide);
        TRY(plan_evenly_spaced(plan, REAL(-edge), REAL(edge), length, &line));
        while (line.rank < coordinate + 2) {
            line = view_unsqueeze(&line, line.rank);
        }
        Tensor slope = column_of(theta, coordinate);
        TRY(MAP_AS(plan, mul, wide, &term, &line, &slope));
        TRY(MAP_AS(plan, add, wide, coordinate == axes - 1 ? args->out : &next, &sum, &term));
        sum = next;
    }
    return ACL_SUCCESS;
}
