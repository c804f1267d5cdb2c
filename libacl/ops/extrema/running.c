/* The extreme so far along an axis, and its index. */
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_extrema.h"

#include <math.h>

enum { COLUMNS = 64 };

/* Everything is contiguous. An item is up to COLUMNS neighbouring lines. */
typedef struct Running {
    Place from, values, indices;
    int64_t length, inner, blocks;
} Running;

/* A branch, which lets the loop run ahead of each comparison. */
#define RARELY(condition) __builtin_expect_with_probability((condition), 1, 0.001)

#define NEVER_NAN(value) false

#define DEFINE_RUNNING(name, Element, is_nan, reaches)                           \
    static Status name(const void *parameters, const Work *work) {               \
        const Running job = *(const Running *)parameters;                        \
        const Element *from = work_data(work, job.from);                         \
        __typeof__(Element) *values = work_data(work, job.values);               \
        LooseI64 *indices = work_data(work, job.indices);                        \
        for (int64_t item = work->begin; item < work->end; item++) {             \
            int64_t column = item % job.blocks * COLUMNS;                        \
            int64_t first = item / job.blocks * job.length * job.inner + column; \
            int64_t columns = min_i64(COLUMNS, job.inner - column);              \
            for (int64_t begin = 0; begin < job.length; begin += COLUMNS) {      \
                int64_t end = min_i64(begin + COLUMNS, job.length);              \
                for (int64_t line = first; line < first + columns; line++) {     \
                    int64_t at = line + begin * job.inner;                       \
                    Element best = begin ? values[at - job.inner] : from[at];    \
                    int64_t index = begin ? indices[at - job.inner] : 0;         \
                    for (int64_t i = begin; i < end; i++, at += job.inner) {     \
                        if (RARELY(is_nan(from[at]) || from[at] reaches best)) { \
                            best = from[at];                                     \
                            index = i;                                           \
                        }                                                        \
                        values[at] = best;                                       \
                        indices[at] = index;                                     \
                    }                                                            \
                }                                                                \
            }                                                                    \
        }                                                                        \
        return ACL_SUCCESS;                                                      \
    }

DEFINE_RUNNING(run_max_f32, LooseF32, isnan, >=)
DEFINE_RUNNING(run_max_f64, LooseF64, isnan, >=)
DEFINE_RUNNING(run_max_i64, LooseI64, NEVER_NAN, >=)
DEFINE_RUNNING(run_min_f32, LooseF32, isnan, <=)
DEFINE_RUNNING(run_min_f64, LooseF64, isnan, <=)
DEFINE_RUNNING(run_min_i64, LooseI64, NEVER_NAN, <=)

static Status plan_running(Plan *plan, const Tensor *self, int64_t dim,
                           StepFunction *const *by_dtype, Tensor *values, Tensor *indices) {
    int axis = 0;
    TRY(read_axis(self, dim, "dim", &axis));
    TRY(plan_output(plan, values, self->dtype, &self->shape));
    TRY(plan_output(plan, indices, DT_I64, &self->shape));
    int64_t length = self->rank > 0 ? self->dims[axis] : 1;
    if (indices->dtype == DT_I32 && length - 1 > INT32_MAX) {
        return INVALID_ARGUMENT(indices->name,
                                "is int32, too narrow for rows of %" PRId64 "; use int64", length);
    }
    if (tensor_count(self) == 0) {
        return ACL_SUCCESS;
    }
    bool is_real = dtype_category(self->dtype) == CATEGORY_FLOAT;
    DType dtype = is_real ? dtype_promote(self->dtype, DT_F32) : DT_I64;
    Tensor from, best, places;
    TRY(stage_input(plan, self, dtype, &from));
    TRY(stage_output(plan, values, dtype, &best));
    TRY(stage_output(plan, indices, DT_I64, &places));
    int64_t inner = shape_product(&self->shape, axis + 1, self->rank);
    Running job = {from.place, best.place, places.place, length, inner, ceil_div(inner, COLUMNS)};
    TRY(STEP(plan, by_dtype[dtype], job, shape_product(&self->shape, 0, axis) * job.blocks,
             saturating_mul(length * min_i64(inner, COLUMNS), 24), READS(&from), WRITES(&best),
             WRITES(&places)));
    TRY(plan_copy(plan, &best, values));
    return plan_copy(plan, &places, indices);
}

Status plan_cummax(Plan *plan, const CummaxArguments *args) {
    StepFunction *runs[] = {[DT_I64] = run_max_i64, [DT_F32] = run_max_f32, [DT_F64] = run_max_f64};
    return plan_running(plan, args->self, args->dim, runs, args->values_out, args->indices_out);
}

Status plan_cummin(Plan *plan, const CumminArguments *args) {
    StepFunction *runs[] = {[DT_I64] = run_min_i64, [DT_F32] = run_min_f32, [DT_F64] = run_min_f64};
    return plan_running(plan, args->self, args->dim, runs, args->values_out, args->indices_out);
}
