/* One gather for each axis, from a table of positions. */
#include "ops/resampling/nearest.h"

#include "plan/arguments.h"
#include "plans_layout.h"

#include <string.h>

/* In float32, as in PyTorch: the rounding decides some positions. */
typedef struct Positions {
    Place table;
    float shift, spacing;
    int64_t last;
} Positions;

static Status run_positions(const void *parameters, const Work *work) {
    const Positions *positions = parameters;
    char *table = work_data(work, positions->table);
    for (int64_t at = work->begin; at < work->end; at++) {
        float exact = ((float)at + positions->shift) * positions->spacing;
        int64_t position = exact < (float)positions->last ? (int64_t)exact : positions->last;
        memcpy(table + at * sizeof position, &position, sizeof position);
    }
    return ACL_SUCCESS;
}

static Status plan_axis(Plan *plan, NearestRule rule, const Tensor *from, int axis, int64_t size,
                        double scale, Tensor *to) {
    Tensor table;
    TRY(plan_temporary(plan, &table, DT_I64, SHAPE(size)));
    Positions positions = {table.place, rule == NEAREST_CENTRE ? 0.5F : 0,
                           scale > 0 ? (float)(1 / scale) : (float)from->dims[axis] / (float)size,
                           from->dims[axis] - 1};
    TRY(STEP(plan, run_positions, positions, size, 16, WRITES(&table)));
    return plan_gather_v2(plan, from, axis, &table, to);
}

Status read_resized_shape(const Tensor *self, int axes, IntArray sizes, Shape *shape) {
    TRY(require_rank(self, axes + 2, axes + 2));
    *shape = self->shape;
    for (int i = 0; i < axes; i++) {
        if (sizes.count != axes || sizes.values[i] < 1) {
            return INVALID("outputSize is %s; give it %d positive entries",
                           DIMS_TEXT(sizes.values, sizes.count), axes);
        }
        if (self->dims[2 + i] == 0) {
            return INVALID("%s has the shape %s; give each resized axis at least one element",
                           self->name, SHAPE_TEXT(&self->shape));
        }
        shape->dims[2 + i] = sizes.values[i];
    }
    return ACL_SUCCESS;
}

void order_resized_axes(const Shape *from, const Shape *to, int *order) {
    int axes = from->rank - 2, count = 0;
    for (int i = 0; i < axes; i++) {
        if (to->dims[2 + i] < from->dims[2 + i]) {
            order[count++] = i;
        }
    }
    for (int i = axes - 1; i >= 0; i--) {
        if (to->dims[2 + i] >= from->dims[2 + i]) {
            order[count++] = i;
        }
    }
}

Status plan_nearest(Plan *plan, NearestRule rule, int axes, const Tensor *self, IntArray sizes,
                    const double *scales, Tensor *out) {
    Shape shape;
    TRY(read_resized_shape(self, axes, sizes, &shape));
    TRY(plan_output(plan, out, self->dtype, &shape));
    if (tensor_count(out) == 0) {
        return ACL_SUCCESS;
    }
    int order[RESIZED_AXES] = {0};
    order_resized_axes(&self->shape, &shape, order);
    Tensor from = *self;
    for (int turn = 0; turn < axes; turn++) {
        int i = order[turn];
        Tensor to = turn == axes - 1 ? *out : TEMPORARY;
        TRY(plan_axis(plan, rule, &from, 2 + i, sizes.values[i], scales[i], &to));
        from = to;
    }
    return ACL_SUCCESS;
}
