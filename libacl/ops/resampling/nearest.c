/* One gather for each axis, from a table of positions. */
#include "ops/resampling/nearest.h"

#include "ops/layout/gather.h"
#include "plan/arguments.h"
#include "plans_resampling.h"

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

static Status plan_axis(Plan *plan, Filter filter, const Tensor *from, int axis, int64_t size,
                        double scale, Tensor *to) {
    Tensor table;
    TRY(plan_temporary(plan, &table, DT_I64, SHAPE(size)));
    Positions positions = {table.place, filter == FILTER_NEAREST_EXACT ? 0.5F : 0,
                           scale > 0 ? (float)(1 / scale) : (float)from->dims[axis] / (float)size,
                           from->dims[axis] - 1};
    TRY(STEP(plan, run_positions, positions, size, 16, WRITES(&table)));
    return plan_take_slices(plan, from, axis, &table, to);
}

Scales read_scales(const ResizeArguments *args) {
    const double all[RESIZED_AXES] = {args->scales_d, args->scales_h, args->scales_w};
    Scales scales = {{0}};
    memcpy(scales.by_axis, &all[RESIZED_AXES - args->axes], args->axes * sizeof *all);
    return scales;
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

Status plan_nearest(Plan *plan, const ResizeArguments *args) {
    const Tensor *self = args->self;
    Scales scales = read_scales(args);
    Shape shape;
    TRY(read_resized_shape(self, args->axes, args->output_size, &shape));
    TRY(plan_output(plan, args->out, self->dtype, &shape));
    if (tensor_count(args->out) == 0) {
        return ACL_SUCCESS;
    }
    int order[RESIZED_AXES] = {0};
    order_resized_axes(&self->shape, &shape, order);
    Tensor from = *self;
    for (int turn = 0; turn < args->axes; turn++) {
        int i = order[turn];
        Tensor to = turn == args->axes - 1 ? *args->out : TEMPORARY;
        TRY(plan_axis(plan, args->filter, &from, 2 + i, args->output_size.values[i],
                      scales.by_axis[i], &to));
        from = to;
    }
    return ACL_SUCCESS;
}
