/* Evenly spaced numbers. They are made as int64 or float64, and then cast. */
#include "ops/creation/sequence.h"

#include "base/half.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plan/unit_axes.h"
#include "plans_creation.h"

#include <math.h>
#include <string.h>

typedef struct Sequence {
    Place to;
    DType dtype; /* of the result */
    Number start, end, step;
    int64_t count;
} Sequence;

static Status run_integers(const void *parameters, const Work *work) {
    const Sequence sequence = *(const Sequence *)parameters;
    char *to = work_data(work, sequence.to);
    for (int64_t at = work->begin; at < work->end; at++) {
        uint64_t value =
            (uint64_t)sequence.start.integer + (uint64_t)at * (uint64_t)sequence.step.integer;
        memcpy(to + at * sizeof value, &value, sizeof value);
    }
    return ACL_SUCCESS;
}

static Status run_reals(const void *parameters, const Work *work) {
    const Sequence sequence = *(const Sequence *)parameters;
    char *to = work_data(work, sequence.to);
    for (int64_t at = work->begin; at < work->end; at++) {
        double value = sequence.start.real + (double)at * sequence.step.real;
        memcpy(to + at * sizeof value, &value, sizeof value);
    }
    return ACL_SUCCESS;
}

/* Leaves `value` as it is for an integer type. */
static double rounded_to(DType dtype, double value) {
    switch (dtype) {
    case DT_F16:
        return f16_to_float(float_to_f16((float)value));
    case DT_BF16:
        return bf16_to_float(float_to_bf16((float)value));
    case DT_F32:
        return (float)value;
    default:
        return value;
    }
}

/* Each half counts from its own end, so both ends are exact. In a half type, PyTorch also rounds
 * the number of steps and their length. */
static Status run_between(const void *parameters, const Work *work) {
    const Sequence sequence = *(const Sequence *)parameters;
    DType dtype = sequence.dtype;
    bool is_half = dtype_is_half(dtype);
    char *to = work_data(work, sequence.to);
    for (int64_t at = work->begin; at < work->end; at++) {
        bool from_start = at < sequence.count / 2;
        double steps = (double)(from_start ? at : at - (sequence.count - 1));
        double origin = from_start ? sequence.start.real : sequence.end.real;
        double value =
            origin + (is_half ? rounded_to(dtype, rounded_to(dtype, steps) * sequence.step.real)
                              : steps * sequence.step.real);
        memcpy(to + at * sizeof value, &value, sizeof value);
    }
    return ACL_SUCCESS;
}

static Status plan_sequence(Plan *plan, StepFunction *run, Sequence sequence, Tensor *out) {
    Tensor vector, wide;
    TRY(plan_output_past_unit_axes(plan, out, sequence.dtype, SHAPE(sequence.count), &vector));
    TRY(stage_output(plan, &vector, run == run_integers ? DT_I64 : DT_F64, &wide));
    sequence.to = wide.place;
    TRY(STEP(plan, run, sequence, sequence.count, 16, WRITES(&wide)));
    return plan_copy(plan, &wide, &vector);
}

/* Divides exactly, where float64 does not. The step is not 0. */
static double count_integers(int64_t start, int64_t end, int64_t step, bool includes_end) {
    uint64_t distance = (uint64_t)max_i64(start, end) - (uint64_t)min_i64(start, end);
    uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
    uint64_t whole_steps = distance / stride;
    return (double)whole_steps + (includes_end || distance % stride != 0);
}

static Status plan_steps(Plan *plan, const Scalar *start, const Scalar *end, const Scalar *step,
                         bool includes_end, Tensor *out) {
    Category given = dtype_category(result_dtype((const Tensor *const[]){start, end, step}, 3));
    bool all_integers = given <= CATEGORY_INT;
    DType usual = all_integers ? DT_I64 : DT_F32;
    DType dtype = out->dtype != DT_NONE ? out->dtype : usual;
    Sequence sequence = {
        .dtype = dtype, .start = start->value, .end = end->value, .step = step->value};
    double first = start->value.real, limit = end->value.real, stride = step->value.real;
    if (!isfinite(first) || !isfinite(limit) ||
        !((stride > 0 && limit >= first) || (stride < 0 && limit <= first))) {
        return INVALID("start is %g, end is %g and step is %g; use finite bounds, and a step that "
                       "leads from start to end",
                       first, limit, stride);
    }
    bool truncates = includes_end ? dtype_category(dtype) == CATEGORY_INT : dtype == DT_I64;
    bool counts_integers = (all_integers || truncates) && step->value.integer != 0;
    double count = counts_integers ? count_integers(start->value.integer, end->value.integer,
                                                    step->value.integer, includes_end)
                   : includes_end  ? floor((limit - first) / stride + 1)
                                   : ceil((limit - first) / stride);
    if (!(count <= (double)MAX_TENSOR_BYTES)) {
        return INVALID("step is %g, which gives %g elements; use a larger one", stride, count);
    }
    sequence.count = (int64_t)count;

    /* A client that divides in another precision may count one more or less. */
    if (!all_integers && out->state == TENSOR_STORED && out->rank == 1 &&
        fabs((double)out->dims[0] - count) <= 1) {
        sequence.count = out->dims[0];
    }
    return plan_sequence(plan, dtype_category(dtype) == CATEGORY_INT ? run_integers : run_reals,
                         sequence, out);
}

Status plan_arange(Plan *plan, const ArangeArguments *args) {
    return plan_steps(plan, args->start, args->end, args->step, false, args->out);
}

Status plan_range(Plan *plan, const RangeArguments *args) {
    return plan_steps(plan, args->start, args->end, args->step, true, args->out);
}

Status plan_evenly_spaced(Plan *plan, const Scalar *start, const Scalar *end, int64_t steps,
                          Tensor *out) {
    if (steps < 0) {
        return INVALID("steps is %" PRId64 "; use 0 or more", steps);
    }
    DType dtype = out->dtype != DT_NONE ? out->dtype : DT_F32;
    bool is_integer = dtype_category(dtype) == CATEGORY_INT;
    double first = is_integer ? trunc(start->value.real) : rounded_to(dtype, start->value.real);
    double last = is_integer ? trunc(end->value.real) : rounded_to(dtype, end->value.real);
    Sequence sequence = {.dtype = dtype, .start.real = first, .end.real = first, .count = steps};
    if (steps > 1) {
        double gaps = rounded_to(dtype, (double)(steps - 1));
        sequence.end.real = last;
        sequence.step.real = rounded_to(dtype, rounded_to(dtype, last - first) / gaps);
    }
    return plan_sequence(plan, run_between, sequence, out);
}

Status plan_linspace(Plan *plan, const LinspaceArguments *args) {
    return plan_evenly_spaced(plan, args->start, args->end, args->steps, args->out);
}

Status plan_log_space(Plan *plan, const LogSpaceArguments *args) {
    Tensor *out = args->out;
    DType dtype = out->dtype != DT_NONE ? out->dtype : DT_F32;
    double ends[2] = {args->start->value.real, args->end->value.real};
    for (int i = 0; i < 2 && args->steps > 1; i++) {
        ends[i] =
            dtype_category(dtype) == CATEGORY_INT ? trunc(ends[i]) : rounded_to(dtype, ends[i]);
    }
    Tensor powers = TEMPORARY_OF(DT_F64);
    TRY(plan_evenly_spaced(plan, REAL(ends[0]), REAL(ends[1]), args->steps, &powers));
    TRY(MAP(plan, pow, &powers, REAL(args->base), &powers));
    TRY(plan_output(plan, out, dtype, &powers.shape));
    return plan_copy(plan, &powers, out);
}
