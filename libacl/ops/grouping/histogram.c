/* Counts of the elements that fall in each bin. */
#include "base/half.h"
#include "engines/indices/indices.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/indexing/lookup.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_grouping.h"
#include "tensor/view.h"

#include <math.h>

typedef struct Histogram {
    Place values, low, high, counts; /* the edges have the type of the values */
    int64_t count, bins;
} Histogram;

/* Positions are rounded as PyTorch rounds them, since that decides the bin of a value on an edge.
 */
#define DEFINE_HISTOGRAM(name, Real, rounded)                                              \
    static Status name(const void *parameters, const Work *work) {                         \
        const Histogram job = *(const Histogram *)parameters;                              \
        const Real *values = work_data(work, job.values);                                  \
        LooseI64 *counts = work_data(work, job.counts);                                    \
        Real low = *(const Real *)work_data(work, job.low);                                \
        Real high = *(const Real *)work_data(work, job.high);                              \
        if (!isfinite(low) || !isfinite(high)) {                                           \
            return KERNEL_FAULT("the range is from %g to %g; give a finite min and max",   \
                                (double)low, (double)high);                                \
        }                                                                                  \
        if (low == high) {                                                                 \
            low = rounded(low - 1);                                                        \
            high = rounded(high + 1);                                                      \
        }                                                                                  \
        for (int64_t i = 0; i < job.count; i++) {                                          \
            if (values[i] >= low && values[i] <= high) {                                   \
                Real scaled = rounded(rounded(values[i] - low) * rounded((Real)job.bins)); \
                Real position = rounded(scaled / rounded(high - low));                     \
                counts[position >= 0 && position < (Real)job.bins ? (int64_t)position      \
                                                                  : job.bins - 1]++;       \
            }                                                                              \
        }                                                                                  \
        return ACL_SUCCESS;                                                                \
    }

/* Where float16 overflows, the wider value is kept. */
static inline float rounded_to_f16(float value) {
    float rounded = f16_to_float(float_to_f16(value));
    return isinf(rounded) ? value : rounded;
}

static inline float rounded_to_bf16(float value) {
    return bf16_to_float(float_to_bf16(value));
}

DEFINE_HISTOGRAM(run_histogram_f16, LooseF32, rounded_to_f16)
DEFINE_HISTOGRAM(run_histogram_bf16, LooseF32, rounded_to_bf16)
DEFINE_HISTOGRAM(run_histogram_f32, LooseF32, (float))
DEFINE_HISTOGRAM(run_histogram_f64, LooseF64, (double))

Status plan_histc(Plan *plan, const HistcArguments *args) {
    const Tensor *self = args->self;
    int64_t bins = args->bins;
    if (bins < 1) {
        return INVALID("bins is %" PRId64 "; use 1 or more", bins);
    }
    double from = args->min->value.real, to = args->max->value.real;
    if (from != to && !(isfinite(from) && isfinite(to) && from < to)) {
        return INVALID("min is %g and max is %g; give finite numbers, the smaller first", from, to);
    }
    TRY(dims_validate(&bins, 1, sizeof(int64_t), "bins"));
    TRY(plan_output(plan, args->out, self->dtype, SHAPE(bins)));
    if (tensor_count(self) == 0) {
        return plan_copy(plan, INTEGER(0), args->out);
    }
    DType real = self->dtype == DT_F32 || dtype_is_half(self->dtype) ? DT_F32 : DT_F64;
    DType edge = dtype_is_half(self->dtype) ? self->dtype : real;
    Tensor values, counts, low = TEMPORARY, high = TEMPORARY;
    TRY(stage_input(plan, self, real, &values));
    if (from == to) {
        TRY(plan_reduce(plan, &REDUCTION(min, real, all_axes(self), false), &values, &low));
        TRY(plan_reduce(plan, &REDUCTION(max, real, all_axes(self), false), &values, &high));
    } else {
        TRY(stage_input(plan, REAL(from), edge, &low));
        TRY(stage_input(plan, REAL(to), edge, &high));
        TRY(stage_input(plan, &low, real, &low));
        TRY(stage_input(plan, &high, real, &high));
    }
    TRY(plan_temporary(plan, &counts, DT_I64, SHAPE(bins)));
    TRY(plan_copy(plan, INTEGER(0), &counts));
    Histogram job = {values.place, low.place, high.place, counts.place, tensor_count(self), bins};
    StepFunction *runs[] = {[DT_F16] = run_histogram_f16,
                            [DT_BF16] = run_histogram_bf16,
                            [DT_F32] = run_histogram_f32,
                            [DT_F64] = run_histogram_f64};
    TRY(STEP(plan, runs[edge], job, 1, saturating_mul(job.count, 32), READS(&values), READS(&low),
             READS(&high), UPDATES(&counts)));
    return plan_copy(plan, &counts, args->out);
}

typedef struct Tally {
    Place values, counts;
    const char *name;
    int64_t count, bins;
} Tally;

static Status run_tally(const void *parameters, const Work *work) {
    const Tally job = *(const Tally *)parameters;
    const LooseI64 *values = work_data(work, job.values);
    LooseI64 *counts = work_data(work, job.counts);
#pragma GCC unroll 4
    for (int64_t i = 0; i < job.count; i++) {
        int64_t value = values[i];
        if ((uint64_t)value >= (uint64_t)job.bins) {
            return index_fault(job.name, value, i, 0, job.bins);
        }
        counts[value]++;
    }
    return ACL_SUCCESS;
}

/* Checks and counts in one pass, apart from `out`, which a fault must leave alone. */
static Status plan_tally(Plan *plan, const Tensor *self, Tensor *out) {
    Tensor values, counts;
    TRY(stage_input(plan, self, DT_I64, &values));
    TRY(plan_temporary(plan, &counts, DT_I64, &out->shape));
    TRY(plan_copy(plan, INTEGER(0), &counts));
    Tally job = {values.place, counts.place, self->name, self->dims[0], out->dims[0]};
    TRY(STEP(plan, run_tally, job, 1, saturating_mul(job.count, 16), CHECKS(&values),
             UPDATES(&counts)));
    return plan_copy(plan, &counts, out);
}

Status plan_bincount(Plan *plan, const BincountArguments *args) {
    const Tensor *self = args->self;
    const Tensor *weights = args->weights;
    Tensor *out = args->out;
    TRY(require_rank(self, 1, 1));
    if (out->state == TENSOR_PENDING) {
        return INVALID("out has no shape; give a vector longer than the largest value of self");
    }
    TRY(require_rank(out, 1, 1));
    if (args->minlength < 0 || args->minlength > out->dims[0]) {
        return INVALID("minlength is %" PRId64 "; use from 0 to the length of out, %" PRId64,
                       args->minlength, out->dims[0]);
    }
    bool is_weighted = weights != NULL && tensor_count(self) > 0;
    if (is_weighted) {
        TRY(require_shape(weights, &self->shape));
    }
    TRY(plan_output(plan, out, is_weighted ? weights->dtype : DT_I64, &out->shape));
    if (!is_weighted && out->dims[0] < self->dims[0] / 4) {
        return plan_tally(plan, self, out);
    }
    Lookup lookup;
    TRY(lookup_slices(plan, out, 0, self, NEGATIVES_FAULT, &lookup));
    TRY(plan_copy(plan, INTEGER(0), out));
    return plan_put(plan, &lookup, is_weighted ? weights : INTEGER(1), MAP_KERNEL(add));
}
