/* MaskedFillRange: the ranges are painted on one line for each row, and the lines are broadcast. */
#include "engines/map/stage.h"
#include "ops/logic/where.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_creation.h"

#include <string.h>

/* An item is a line. */
typedef struct Painting {
    Place starts, ends, values, covered, paint;
    int64_t layers, ranges, length, element_size;
    bool range_per_line;
} Painting;

static Status run_painting(const void *parameters, const Work *work) {
    const Painting *job = parameters;
    const LooseI64 *starts = work_data(work, job->starts), *ends = work_data(work, job->ends);
    const char *values = work_data(work, job->values);
    const int64_t size = job->element_size, length = job->length;
    for (int64_t line = work->begin; line < work->end; line++) {
        char *covered = (char *)work_data(work, job->covered) + line * length;
        char *paint = (char *)work_data(work, job->paint) + line * length * size;
        memset(covered, 0, (size_t)length);
        memset(paint, 0, (size_t)(length * size));
        int64_t first = job->range_per_line ? line : 0;
        int64_t last = job->range_per_line ? min_i64(line + 1, job->ranges) : job->ranges;
        for (int64_t layer = 0; layer < job->layers; layer++) {
            for (int64_t i = layer * job->ranges + first; i < layer * job->ranges + last; i++) {
                int64_t start = starts[i], end = ends[i];
                if (start < end && (start < 0 || end > length)) {
                    return KERNEL_FAULT("element %" PRId64
                                        " of start and end is the range from %" PRId64
                                        " to %" PRId64 "; keep it within 0 to %" PRId64,
                                        i, start, end, length);
                }
                for (int64_t at = start; at < end; at++) {
                    covered[at] = 1;
                    memcpy(paint + at * size, values + layer * size, (size_t)size);
                }
            }
        }
    }
    return ACL_SUCCESS;
}

Status plan_single_masked_fill_range(Plan *plan, const SingleMaskedFillRangeArguments *args) {
    const Tensor *x = args->x;
    int axis = 0;
    TRY(require_rank(x, 1, 3));
    TRY(read_axis(x, args->axis, "axis", &axis));
    TRY(require_rank(args->start, 2, 2));
    TRY(require_shape(args->end, &args->start->shape));
    int64_t layers = args->start->dims[0], ranges = args->start->dims[1];
    TRY(require_shape(args->value, SHAPE(layers)));
    bool range_per_line = axis > 0 && axis == x->rank - 1;
    if (range_per_line && ranges > x->dims[0]) {
        return INVALID_ARGUMENT("start",
                                "has the shape %s; give at most a column for each of the %" PRId64
                                " rows of x",
                                SHAPE_TEXT(&args->start->shape), x->dims[0]);
    }
    if (tensor_count(x) == 0) {
        return plan_output(plan, args->y, x->dtype, &x->shape);
    }
    Shape lines = {x->rank, {range_per_line ? x->dims[0] : 1, 1, 1}};
    lines.dims[axis] = x->dims[axis];
    Tensor starts, ends, values, covered, paint;
    TRY(stage_input(plan, args->start, DT_I64, &starts));
    TRY(stage_input(plan, args->end, DT_I64, &ends));
    TRY(stage_input(plan, args->value, x->dtype, &values));
    TRY(plan_temporary(plan, &covered, DT_BOOL, &lines));
    TRY(plan_temporary(plan, &paint, x->dtype, &lines));
    Painting job = {starts.place, ends.place, values.place,  covered.place,        paint.place,
                    layers,       ranges,     x->dims[axis], dtype_size(x->dtype), range_per_line};
    TRY(STEP(plan, run_painting, job, range_per_line ? x->dims[0] : 1, 8 * job.length,
             READS(&starts), READS(&ends), READS(&values), WRITES(&covered), WRITES(&paint)));
    return plan_where(plan, x->dtype, &covered, &paint, x, args->y);
}
