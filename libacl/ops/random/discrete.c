/* Random integers, coin tosses and shuffles. */
#include "engines/map/stage.h"
#include "ops/random/draw.h"
#include "ops/random/formats.h"
#include "plans_random.h"
#include "tensor/view.h"

__extension__ typedef unsigned __int128 Product;

/* Ranges past 2^32 take 128 bits, so that no value is favoured by more than one part in 2^32. */
static Status make_integers(const Draw *draw, const Batch *batch) {
    const uint64_t range = draw->integers.range;
    StoredInteger *out = batch->out;
    for (int64_t i = 0; i < batch->count; i++) {
        int64_t at = i * draw->words / 2;
        Product scaled = (Product)double_word(batch->words, at) * range;
        if (draw->words == 4) {
            scaled += (Product)double_word(batch->words, at + 1) * range >> 64;
        }
        int64_t value = (int64_t)((uint64_t)draw->integers.low + (uint64_t)(scaled >> 64));
        out[i] = min_i64(max_i64(value, draw->integers.lowest), draw->integers.highest);
    }
    return ACL_SUCCESS;
}

static bool in_range_of(DType dtype, int64_t x) {
    Format format = format_of(dtype);
    if (dtype_category(dtype) == CATEGORY_FLOAT) {
        return fabs((double)x) <= format.largest;
    }
    int64_t top = x >> format.digits;
    return top == 0 || (top == -1 && dtype != DT_U8 && dtype != DT_BOOL);
}

/* The bits of x that are too low for the type to hold. */
static int64_t lost_bits(DType dtype, int64_t x) {
    int width = 64 - __builtin_clzll((uint64_t)(x < 0 ? ~x : x) | 1);
    return ((int64_t)1 << max_i64(width - format_of(dtype).digits, 0)) - 1;
}

Status plan_integers(Plan *plan, const IntegersArguments *args) {
    int64_t low = args->low;
    int64_t high = args->high;
    Seeding seeding = {{args->seed, args->offset}, args->seed_tensor, args->offset_tensor};
    TRY(require_shaped(args->self));
    DType dtype = args->self->dtype;
    /* The nearest values inside the range that the type holds, so that rounding cannot leave it. */
    int64_t last = max_i64(high, INT64_MIN + 1) - 1;
    int64_t lowest = saturating_add(low, lost_bits(dtype, low)) & ~lost_bits(dtype, low);
    int64_t highest = last & ~lost_bits(dtype, last);
    if (low >= high || !in_range_of(dtype, low) || !in_range_of(dtype, last) || lowest < low ||
        lowest > highest) {
        return INVALID("low is %" PRId64 " and high is %" PRId64
                       "; give low < high, with integers between them that %s can hold",
                       low, high, dtype_name(dtype));
    }
    uint64_t range = (uint64_t)high - (uint64_t)low;
    Draw draw = {make_integers, seeding, DT_I64, range > UINT32_MAX ? 4 : 2,
                 .integers = {low, lowest, highest, range}};
    return plan_draw(plan, &draw, args->self);
}

static Status make_weighted_tosses(const Draw *draw, const Batch *batch) {
    const StoredReal *probabilities = work_data(batch->work, draw->weights.place);
    bool *out = batch->out;
    for (int64_t i = 0; i < batch->count; i++) {
        double prob = probabilities[batch->first + i];
        if (!(prob >= 0 && prob <= 1)) {
            return KERNEL_FAULT("element %" PRId64 " has the prob %g; give from 0 to 1",
                                batch->first + i, prob);
        }
        out[i] = batch->words[i] + 0.5 <= prob * 0x1p32;
    }
    return ACL_SUCCESS;
}

Status plan_inplace_bernoulli_tensor(Plan *plan, const InplaceBernoulliTensorArguments *args) {
    Tensor *self = args->self;
    TRY(require_shaped(self));
    Shape shape = self->shape;
    if (!shape_broadcast(&shape, &args->prob->shape) || !shape_equal(&shape, &self->shape)) {
        return INVALID("prob has the shape %s; give one that broadcasts to self's, %s",
                       SHAPE_TEXT(&args->prob->shape), SHAPE_TEXT(&self->shape));
    }
    Tensor probabilities = view_expand(args->prob, &shape), tosses;
    TRY(stage_input(plan, &probabilities, DT_F64, &probabilities));
    TRY(plan_temporary(plan, &tosses, DT_BOOL, &shape)); /* a fault leaves self as it was */
    Draw draw = {make_weighted_tosses, host_seeding(args->seed, args->offset), DT_BOOL, 1,
                 .weights = {.place = probabilities.place}};
    TRY(plan_draw(plan, &draw, &tosses));
    return plan_copy(plan, &tosses, self);
}

/* Element i is a place from 0 to i. */
static Status make_places(const Draw *draw, const Batch *batch) {
    (void)draw;
    StoredInteger *out = batch->out;
    for (int64_t i = 0; i < batch->count; i++) {
        out[i] = (int64_t)((Product)double_word(batch->words, i) * (batch->first + i + 1) >> 64);
    }
    return ACL_SUCCESS;
}

/* Fisher and Yates's shuffle, from the inside out, over the places that it consumes. */
static Status run_shuffle(const void *parameters, const Work *work) {
    const Tensor *tensor = parameters;
    StoredInteger *values = work_data(work, tensor->place);
    for (int64_t i = 0, count = tensor->dims[0]; i < count; i++) {
        int64_t place = values[i];
        values[i] = values[place];
        values[place] = i;
    }
    return ACL_SUCCESS;
}

Status plan_randperm(Plan *plan, const RandpermArguments *args) {
    int64_t n = args->n;
    Tensor *out = args->out;
    TRY(dims_validate(&n, 1, sizeof(int64_t), "n"));
    TRY(plan_output(plan, out, DT_I64, SHAPE(n)));
    int64_t slack = dtype_category(out->dtype) == CATEGORY_FLOAT; /* they hold 2^digits too */
    if ((n - 1 - slack) >> format_of(out->dtype).digits > 0) {
        return INVALID("n is %" PRId64 ", too many integers for %s; give out a wider type", n,
                       dtype_name(out->dtype));
    }
    Tensor values;
    TRY(stage_output(plan, out, DT_I64, &values));
    Draw draw = {.make = make_places,
                 .seeding = host_seeding(args->seed, args->offset),
                 .dtype = DT_I64,
                 .words = 2};
    TRY(plan_draw(plan, &draw, &values));
    TRY(STEP(plan, run_shuffle, values, 1, saturating_mul(n, 64), UPDATES(&values)));
    return plan_copy(plan, &values, out);
}
