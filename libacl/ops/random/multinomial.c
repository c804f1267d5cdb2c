/* Indices drawn in proportion to weights. */
#include "engines/map/copy.h"
#include "ops/random/draw.h"
#include "ops/sorting/rank.h"
#include "plan/arguments.h"
#include "plans_random.h"

/* Checks contiguous float64 rows, and may turn them into running totals. An item is a row. */
typedef struct WeightsLoop {
    Place weights;
    int64_t length;
    bool accumulates;
} WeightsLoop;

static Status run_weights(const void *parameters, const Work *work) {
    const WeightsLoop *loop = parameters;
    const int64_t length = loop->length;
    for (int64_t item = work->begin; item < work->end; item++) {
        StoredReal *row = (StoredReal *)work_data(work, loop->weights) + item * length;
        double largest = 0, total = 0;
        for (int64_t i = 0; i < length; i++) {
            if (!(row[i] >= 0 && row[i] < INFINITY)) {
                return KERNEL_FAULT("self has %g at index %" PRId64 " of row %" PRId64
                                    "; give probabilities that are finite and not negative",
                                    row[i], i, item);
            }
            largest = row[i] > largest ? row[i] : largest;
        }
        if (largest == 0) {
            return KERNEL_FAULT("row %" PRId64 " of self is all 0; give a positive probability",
                                item);
        }
        for (int64_t i = 0; loop->accumulates && i < length; i++) {
            total += row[i] / largest; /* which cannot overflow */
            row[i] = total;
        }
    }
    return ACL_SUCCESS;
}

/* The first index whose running total is past the draw, which no weight of zero can be. */
static Status make_samples(const Draw *draw, const Batch *batch) {
    const StoredReal *totals = work_data(batch->work, draw->weights.place);
    const int64_t length = draw->weights.length;
    StoredInteger *out = batch->out;
    for (int64_t i = 0; i < batch->count; i++) {
        const StoredReal *row = totals + (batch->first + i) / draw->weights.samples * length;
        double target = unit_fraction(batch->words, i) * row[length - 1];
        int64_t low = 0, high = length - 1;
        while (low < high) {
            int64_t middle = (low + high) / 2;
            bool is_past = row[middle] > target;
            high = is_past ? middle : high;
            low = is_past ? low : middle + 1;
        }
        out[i] = low;
    }
    return ACL_SUCCESS;
}

/* Turns weights into the logarithms of exponential waiting times with those rates. The order of
 * arrival is that of draws without replacement. */
static Status make_arrivals(const Draw *draw, const Batch *batch) {
    (void)draw;
    StoredReal *weights = batch->out;
    for (int64_t i = 0; i < batch->count; i++) {
        weights[i] = weights[i] == 0 ? INFINITY
                                     : log(-log(open_fraction(batch->words, i))) - log(weights[i]);
    }
    return ACL_SUCCESS;
}

Status plan_multinomial(Plan *plan, const MultinomialArguments *args) {
    const Tensor *self = args->self;
    int64_t numsamples = args->numsamples;
    Seeding seeding = {{args->seed, args->offset}, args->seed_tensor, args->offset_tensor};
    TRY(require_rank(self, 1, 2));
    int axis = self->rank - 1;
    int64_t length = self->dims[axis];
    if (length == 0) {
        return INVALID("self has the shape %s; give each row at least one probability",
                       SHAPE_TEXT(&self->shape));
    }
    if (numsamples < 1 || (!args->replacement && numsamples > length)) {
        return INVALID("numsamples is %" PRId64 "; give at least 1, and without replacement at "
                       "most a row's length, %" PRId64,
                       numsamples, length);
    }
    Shape shape = self->shape;
    shape.dims[axis] = numsamples;
    TRY(dims_validate(shape.dims, shape.rank, sizeof(int64_t), "numsamples"));
    TRY(plan_output(plan, args->out, DT_I64, &shape));
    Tensor weights;
    TRY(plan_temporary(plan, &weights, DT_F64, &self->shape));
    TRY(plan_copy(plan, self, &weights));
    WeightsLoop loop = {weights.place, length, args->replacement || numsamples == 1};
    TRY(STEP(plan, run_weights, loop, tensor_count(self) / length, saturating_mul(length, 48),
             CHECKS(&weights), WRITES(loop.accumulates ? &weights : NULL)));
    Draw draw = {make_samples, seeding, DT_I64, 2, .weights = {weights.place, length, numsamples}};
    if (loop.accumulates) {
        return plan_draw(plan, &draw, args->out);
    }
    draw.make = make_arrivals;
    draw.dtype = DT_F64;
    TRY(plan_draw(plan, &draw, &weights));
    return plan_ranking(plan, &weights, (Ranking){.axis = axis, .count = numsamples}, NULL,
                        args->out);
}
