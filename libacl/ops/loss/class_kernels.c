#include "ops/loss/class_kernels.h"

#include "engines/lines/define.h"
#include "engines/map/define.h"
#include "plan/unaligned.h"

#define CLASS_WEIGHT (weights != NULL ? load(DT_F32, weights, at - line.start, count) : splat(1))

/* Negative if the row is ignored. */
static ALWAYS_INLINE int64_t target_of(const Lines *lines, const ClassOptions *options,
                                       void *const *operands, int64_t row) {
    int64_t target = ((const LooseI64 *)operands[CLASS_TARGETS])[row];
    return target == options->ignored || target >= lines->length ? -1 : target;
}

/* Gives a row's largest, and returns the sum of e^(x - largest). */
static ALWAYS_INLINE Vector sum_of_powers(DType type, Line line, const void *x, Vector *largest) {
    Vector shift = *largest = FOLD(line, 4, larger, -INFINITY, GET(x));
    return SUM_OF_POWERS(line,
                         (prefetch(type, x, at + line.ahead), summed_exponential(GET(x) - shift)));
}

static ALWAYS_INLINE void cross_entropy(DType type, const Lines *lines, const ClassOptions *options,
                                        void *const *operands, int64_t row) {
    const void *x = operands[CLASS_ROWS];
    const LooseF32 *weights = operands[CLASS_WEIGHTS];
    const Line line = line_at(lines, row);
    Vector largest, loss = splat(0);
    Vector log_sum = logarithm(sum_of_powers(type, line, x, &largest));
    int64_t target = target_of(lines, options, operands, row);
    if (target >= 0) {
        float share = (1 - options->smoothing) * (weights != NULL ? weights[target] : 1);
        loss = (log_sum - (load(type, x, line.start + target, 1) - largest)) * share;
        if (options->smoothing > 0) {
            loss += SUM(line, (log_sum - (GET(x) - largest)) * CLASS_WEIGHT) *
                    (options->smoothing / (float)lines->length);
        }
    }
    store_each(&line, operands[CLASS_LOSSES], row, loss);
    EACH(line, PUT(operands[CLASS_OUT], (GET(x) - largest) - log_sum))
}

static ALWAYS_INLINE void cross_entropy_backward(DType type, const Lines *lines,
                                                 const ClassOptions *options, void *const *operands,
                                                 int64_t row) {
    const void *log_prob = operands[CLASS_ROWS];
    const LooseF32 *weights = operands[CLASS_WEIGHTS];
    void *out = operands[CLASS_OUT];
    const Line line = line_at(lines, row);
    int64_t target = target_of(lines, options, operands, row);
    if (target < 0) {
        EACH(line, PUT(out, splat(0)))
        return;
    }
    Vector grad = load_each(&line, operands[CLASS_LOSSES], row);
    Vector own = grad * ((1 - options->smoothing) * (weights != NULL ? weights[target] : 1));
    Vector spread = grad * (options->smoothing / (float)lines->length);
    Vector total = options->smoothing > 0 ? own + spread * SUM(line, CLASS_WEIGHT) : own;
    EACH(line, prefetch(type, log_prob, at + line.soon);
         PUT(out, exponential(GET(log_prob)) * total - spread * CLASS_WEIGHT))
    const int64_t at = line.start + target, count = 1;
    PUT(out, exponential(GET(log_prob)) * total - spread * CLASS_WEIGHT - own);
}

/* CLASS_LOSSES gets the target's logit less the largest. */
static ALWAYS_INLINE void max_and_sum(DType type, const Lines *lines, const ClassOptions *options,
                                      void *const *operands, int64_t row) {
    const void *x = operands[CLASS_ROWS];
    const Line line = line_at(lines, row);
    Vector largest;
    store_each(&line, operands[CLASS_SUMS], row, sum_of_powers(type, line, x, &largest));
    store_each(&line, operands[CLASS_MAXIMA], row, largest);
    int64_t target = target_of(lines, options, operands, row);
    store_each(&line, operands[CLASS_LOSSES], row,
               target >= 0 ? load(type, x, line.start + target, 1) - largest : splat(0));
}

DEFINE_LINE_KERNEL(cross_entropy);
DEFINE_LINE_KERNEL(cross_entropy_backward);
DEFINE_LINE_KERNEL(max_and_sum);

DEFINE_MAP(shifted_power, 3, 16, (vector, exponential(a - b) * c));
