/* The softmax family's line kernels. The operands are the inputs and then the output, which may
 * be where an input is. */
#pragma once

#include "engines/lines/define.h"

/* A NaN may be passed over: it reaches the results through the sum. */
#define LARGEST(line, x) FOLD(line, 4, larger, -INFINITY, GET(x))

static ALWAYS_INLINE Vector kept_in(void *kept, int64_t at, int64_t count, Vector x) {
    if (kept != NULL) {
        store(REAL_TYPE, kept, at, count, x);
    }
    return x;
}

static ALWAYS_INLINE void softmax(DType type, const Lines *lines, const void *options,
                                  void *const *operands, int64_t item) {
    (void)options;
    const void *x = operands[0];
    void *out = operands[1];
    const Line line = line_at(lines, item);

    /* The powers wait for their sum unrounded. With no room for that, they are computed twice. */
    Real buffer[4096];
    bool fits = line.is_row && lines->length <= (int64_t)COUNT_OF(buffer);
    void *kept = type == REAL_TYPE ? out : fits ? buffer : NULL;
    int64_t origin = type == REAL_TYPE ? 0 : line.start;

    Vector largest = LARGEST(line, x);
    Vector sum = SUM_OF_POWERS(
        line, (prefetch(type, x, at + line.ahead), prefetch(type, out, at + line.ahead),
               kept_in(kept, at - origin, count, raised_exponential(GET(x) - largest))));
    Vector scale = 1 / sum;
    if (kept != NULL) {
        EACH(line, PUT(out, load(REAL_TYPE, kept, at - origin, count) * scale))
    } else {
        EACH(line, PUT(out, raised_exponential(GET(x) - largest) * scale))
    }
}

static ALWAYS_INLINE void log_softmax(DType type, const Lines *lines, const void *options,
                                      void *const *operands, int64_t item) {
    (void)options;
    const void *x = operands[0];
    void *out = operands[1];
    const Line line = line_at(lines, item);
    Vector largest = LARGEST(line, x);
    Vector sum = SUM_OF_POWERS(line, (prefetch(type, x, at + line.ahead), prefetch(type, out, at),
                                      raised_exponential(GET(x) - largest)));
    Vector log_sum = logarithm(sum / RAISED_ONE);
    EACH(line, PUT(out, (GET(x) - largest) - log_sum))
}

/* The output has a Real for each line. */
static ALWAYS_INLINE void log_sum_exp(DType type, const Lines *lines, const void *options,
                                      void *const *operands, int64_t item) {
    (void)options;
    const void *x = operands[0];
    const Line line = line_at(lines, item);
    Vector largest = LARGEST(line, x);
    Vector shift = choose(largest * 0 == 0, largest, splat(0));
    Vector sum = SUM_OF_POWERS(
        line, (prefetch(type, x, at + line.ahead), summed_exponential(GET(x) - shift)));
    store_each(&line, operands[1], line.index, logarithm(sum) + shift);
}

static ALWAYS_INLINE void softmax_backward_of(DType type, const Line line, void *const *operands) {
    const void *grad = operands[0], *y = operands[1];
    void *out = operands[2];
    Vector sum = SUM(line, (prefetch(type, out, at), GET(grad) * GET(y)));
    EACH(line, prefetch(type, grad, at + line.ahead); prefetch(type, y, at + line.ahead);
         PUT(out, (GET(grad) - sum) * GET(y)))
}

static ALWAYS_INLINE void log_softmax_backward_of(DType type, const Line line,
                                                  void *const *operands) {
    const void *grad = operands[0], *y = operands[1];
    void *out = operands[2];
    Vector sum = SUM(line, GET(grad));
    EACH(line, prefetch(type, grad, at + line.ahead); prefetch(type, y, at + line.soon);
         prefetch(type, out, at + line.soon); PUT(out, GET(grad) - exponential(GET(y)) * sum))
}

/* A row of one vector gets code without loops, which would cost more than its arithmetic. */
#define DEFINE_GRADIENT(name)                                                           \
    static ALWAYS_INLINE void name(DType type, const Lines *lines, const void *options, \
                                   void *const *operands, int64_t item) {               \
        (void)options;                                                                  \
        Line line = line_at(lines, item);                                               \
        if (line.is_row && line.runs == 1 && line.vectors == 1) {                       \
            line.runs = line.vectors = 1;                                               \
            line.rest = lines->length;                                                  \
            line.whole = 0;                                                             \
            name##_of(type, line, operands);                                            \
        } else {                                                                        \
            name##_of(type, line, operands);                                            \
        }                                                                               \
    }                                                                                   \
    DEFINE_LINE_KERNEL(name)

DEFINE_LINE_KERNEL(softmax);
DEFINE_LINE_KERNEL(log_softmax);
DEFINE_LINE_KERNEL(log_sum_exp);
DEFINE_GRADIENT(softmax_backward);
DEFINE_GRADIENT(log_softmax_backward);
