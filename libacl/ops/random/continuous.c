/* Uniform and normal distributions. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/random/draw.h"
#include "ops/random/formats.h"
#include "plan/arguments.h"
#include "plans_random.h"
#include "tensor/view.h"

static Status make_uniform(const Draw *draw, const Batch *batch) {
    const Spread *spread = &draw->spread;
    if (draw->dtype != DT_F64) {
        RANDOM_KERNELS->uniform(spread, batch->words, batch->count, batch->out);
        return ACL_SUCCESS;
    }
    StoredReal *out = batch->out;
    for (int64_t i = 0; i < batch->count; i++) {
        double x = unit_fraction(batch->words, i) * spread->scale + spread->shift;
        out[i] = x < spread->highest ? x : spread->highest;
    }
    return ACL_SUCCESS;
}

static Status make_normal(const Draw *draw, const Batch *batch) {
    const Spread *spread = &draw->spread;
    if (draw->dtype != DT_F64) {
        RANDOM_KERNELS->normal(spread, batch->words, batch->count, batch->out);
        return ACL_SUCCESS;
    }
    StoredReal *out = batch->out;
    for (int64_t i = 0; i < batch->count; i += 2) {
        double radius = spread->scale * sqrt(-2 * log(open_fraction(batch->words, i)));
        double angle = 2 * M_PI * unit_fraction(batch->words, i + 1);
        out[i] = spread->shift + radius * cos(angle);
        if (i + 1 < batch->count) {
            out[i + 1] = spread->shift + radius * sin(angle);
        }
    }
    return ACL_SUCCESS;
}

static Draw draw_of(Status (*make)(const Draw *, const Batch *), Seeding seeding, Spread spread) {
    return (Draw){make, seeding, spread.dtype, spread.dtype == DT_F64 ? 2 : 1, .spread = spread};
}

/* x as a number of the format, by floor, ceil or nearbyint. */
static double round_to(Format format, double x, double (*rounding)(double)) {
    int exponent = 0;
    (void)frexp(x, &exponent);
    double step = fmax(ldexp(1, exponent - format.digits), format.smallest_step);
    return rounding(x / step) * step;
}

Status plan_draw_uniform(Plan *plan, Tensor *self, double low, double high, Seeding seeding) {
    TRY(require_shaped(self));
    Format format = format_of(self->dtype);
    if (!(low <= high && -low <= format.largest && high <= format.largest &&
          high - low <= format.largest)) {
        return INVALID("low is %g and high is %g; give low <= high, with both and their "
                       "difference finite in %s",
                       low, high, dtype_name(self->dtype));
    }
    /* The highest result is below `high` even when that is rounded to the type. */
    double below = nextafter(round_to(format, high, nearbyint), -INFINITY);
    Spread spread = {self->dtype, low, high - low, round_to(format, low, ceil),
                     round_to(format, below, floor)};
    if (!(spread.lowest <= spread.highest)) {
        spread.lowest = spread.highest =
            spread.lowest < high ? spread.lowest : round_to(format, low, nearbyint);
    }
    Draw draw = draw_of(make_uniform, seeding, spread);
    return plan_draw(plan, &draw, self);
}

Status plan_uniform(Plan *plan, const UniformArguments *args) {
    Seeding seeding = {{args->seed, args->offset}, args->seed_tensor, args->offset_tensor};
    return plan_draw_uniform(plan, args->self, args->low, args->high, seeding);
}

static Status require_deviation(double std) {
    return std >= 0 ? ACL_SUCCESS : INVALID("std is %g; give 0 or more", std);
}

static Status plan_real_normal(Plan *plan, Tensor *self, double mean, double std, Seeding seeding) {
    Spread spread = {.dtype = self->dtype, .shift = mean, .scale = std};
    Draw draw = draw_of(make_normal, seeding, spread);
    return plan_draw(plan, &draw, self);
}

static Status plan_draw_normal(Plan *plan, Tensor *self, double mean, double std, Seeding seeding) {
    TRY(require_shaped(self));
    TRY(require_deviation(std));
    if (dtype_category(self->dtype) == CATEGORY_COMPLEX) {
        /* As in PyTorch, each part has the mean and half of the variance. */
        Tensor staged;
        TRY(stage_output(plan, self, self->dtype, &staged));
        Tensor parts = staged;
        parts.dtype = self->dtype == DT_C64 ? DT_F32 : DT_F64;
        tensor_set_shape(&parts, SHAPE(2 * tensor_count(self)));
        TRY(plan_real_normal(plan, &parts, mean, std * M_SQRT1_2, seeding));
        return plan_copy(plan, &staged, self);
    }
    return plan_real_normal(plan, self, mean, std, seeding);
}

Status plan_normal(Plan *plan, const NormalArguments *args) {
    Seeding seeding = {{args->seed, args->offset}, args->seed_tensor, args->offset_tensor};
    return plan_draw_normal(plan, args->self, args->mean, args->std, seeding);
}

Status plan_single_stateless_random_normal_v2(Plan *plan,
                                              const SingleStatelessRandomNormalV2Arguments *args) {
    Shape shape;
    TRY(require_supported(args->alg, 1, "alg"));
    TRY(read_shape(args->shape, args->y->dtype, "shape", &shape));
    if (shape_count(&shape) != 1 || tensor_count(args->y) != 1) {
        TRY(require_shape(args->y, &shape));
    }
    Tensor key, seed = TEMPORARY;
    TRY(read_one_element(args->key, &key));
    TRY(require_shape(args->counter, SHAPE(2)));
    Tensor high = view_select(args->counter, 0, 0), offset = view_select(args->counter, 0, 1);
    key.dtype = high.dtype = offset.dtype = DT_I64;
    TRY(MAP(plan, add_scaled, &seed, &key, &high, INTEGER(0x1E3779B97F4A7C15)));
    return plan_draw_normal(plan, args->y, 0, 1, (Seeding){{0, 0}, &seed, &offset});
}

Status plan_normal_tensor_tensor(Plan *plan, const NormalTensorTensorArguments *args) {
    Shape shape;
    TRY(broadcast_shape(&shape, TENSORS(args->mean, args->std)));
    TRY(plan_output(plan, args->out, result_dtype(TENSORS(args->mean, args->std)), &shape));
    Tensor noise;
    TRY(plan_temporary(plan, &noise, args->out->dtype == DT_F64 ? DT_F64 : DT_F32, &shape));
    TRY(plan_draw_normal(plan, &noise, 0, 1, host_seeding(args->seed, args->offset)));
    TRY(MAP(plan, mul, &noise, &noise, args->std));
    return MAP(plan, add, args->out, &noise, args->mean);
}

Status plan_normal_tensor_float(Plan *plan, const NormalTensorFloatArguments *args) {
    TRY(require_deviation(args->std));
    return plan_normal_tensor_tensor(plan, &(NormalTensorTensorArguments){.mean = args->mean,
                                                                          .std = REAL(args->std),
                                                                          .seed = args->seed,
                                                                          .offset = args->offset,
                                                                          .out = args->out});
}

Status plan_sim_thread_exponential(Plan *plan, const SimThreadExponentialArguments *args) {
    Tensor *self = args->self, x;
    TRY(require_shaped(self));
    TRY(require_supported(args->count, tensor_count(self), "count"));
    if (!(args->rate > 0)) {
        return INVALID("rate is %g; use a positive number", args->rate);
    }
    TRY(plan_temporary(plan, &x, DT_F32, &self->shape));
    TRY(plan_draw_uniform(plan, &x, 0x1p-25, 1, host_seeding(args->seed, args->offset)));
    TRY(MAP(plan, log, &x, &x));
    TRY(MAP(plan, mul, &x, &x, REAL(-1 / args->rate)));
    return MAP(plan, maximum, self, &x, REAL(format_of(self->dtype).smallest_step));
}
