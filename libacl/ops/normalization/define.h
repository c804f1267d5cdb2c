/* The line kernels of layer, RMS, group and batch normalisation. */
#pragma once

#include "engines/lines/define.h"
#include "ops/normalization/kernels.h"

#define STANDARD(x) ((GET(x) - mean) * rstd)
#define OF_ELEMENT(base) load(REAL_TYPE, base, at - line.start, count)

/* The gradient of a channel's weight has the error of its line's mean once for each element, so
 * such lines are summed more exactly than rows need to be. */
#define STATISTIC(divisor, offset, term)                                                     \
    (options->weighting == WEIGHT_EACH_ELEMENT ? SUM(line, term) / splat(divisor) + (offset) \
                                               : WIDE_SUM(line, divisor, offset, term))

static ALWAYS_INLINE Vector squared(Vector x) {
    return x * x;
}

static ALWAYS_INLINE Vector inverse_deviation(Vector variance, const NormOptions *options) {
    return 1 / square_root(variance + splat(options->epsilon));
}

/* A line's pieces are its parts that have one weight each. */
static ALWAYS_INLINE int64_t piece_count(const Line *line, const NormOptions *options) {
    return options->weighting == WEIGHT_EACH_RUN ? line->runs : 1;
}

static ALWAYS_INLINE Line piece_of(Line line, const NormOptions *options, int64_t piece) {
    if (options->weighting == WEIGHT_EACH_RUN) {
        line.start += piece * line.pitch;
        line.index = line.index * line.runs + piece;
        line.runs = 1;
    }
    return line;
}

static inline void update_running(const Line *line, void *running, Vector x, double momentum) {
    if (running != NULL) {
        Vector old = load_each(line, running, line->index);
        store_each(line, running, line->index, splat(momentum) * x + splat(1 - momentum) * old);
    }
}

/* The variance comes from the deviations, and the mean from the differences to the first element,
 * so a large mean costs no accuracy and a constant line has a variance of exactly zero. That
 * element is coarsened, or its last bits would round every difference the same way. */
static ALWAYS_INLINE void normalize(DType type, const Lines *lines, const NormOptions *options,
                                    void *const *operands, int64_t item) {
    const void *x = operands[NORM_INPUT];
    const void *weight = operands[NORM_WEIGHT], *bias = operands[NORM_BIAS];
    void *out = operands[NORM_OUT];
    const Line line = line_at(lines, item);
    const int64_t size = lines->length * lines->runs;

    Vector mean = splat(0), variance;
    if (options->frozen) {
        mean = load_each(&line, operands[NORM_RUNNING_MEAN], line.index);
        variance = load_each(&line, operands[NORM_RUNNING_VARIANCE], line.index);
    } else {
        if (!options->keeps_mean && size > 0) {
            Vector first = load(type, x, line.start, line.width);
            first = line.is_row ? across_lanes(first, plus) : first;
            first = choose(first * 0 == 0, coarsened(first), splat(0));
            mean = STATISTIC(size, first, (prefetch(type, x, at + line.soon), GET(x) - first));
        }
        Vector squares = STATISTIC(1, splat(0), (prefetch(type, out, at), squared(GET(x) - mean)));
        variance = squares / splat(size);
        if (size > 0 && options->weighting == WEIGHT_EACH_LINE) {
            update_running(&line, operands[NORM_RUNNING_MEAN], mean, options->momentum);
            update_running(&line, operands[NORM_RUNNING_VARIANCE], squares / splat(size - 1),
                           options->momentum);
        }
    }
    Vector rstd = inverse_deviation(variance, options);
    store_each(&line, operands[NORM_MEAN], line.index, mean);
    store_each(&line, operands[NORM_RSTD], line.index, options->saves_variance ? variance : rstd);

    if (out == NULL) {
        return;
    }
    if (options->weighting == WEIGHT_EACH_ELEMENT) {
        EACH(line, prefetch(type, x, at + line.ahead);
             Vector shift = bias != NULL ? OF_ELEMENT(bias) : splat(-0.0);
             PUT(out, multiply_add(STANDARD(x), OF_ELEMENT(weight), shift)))
        return;
    }
    for (int64_t p = 0; p < piece_count(&line, options); p++) {
        const Line piece = piece_of(line, options, p);
        Vector scale = rstd * load_each(&piece, weight, piece.index % options->weights);
        Vector shift = load_each(&piece, bias, piece.index % options->weights);
        EACH(piece, prefetch(type, x, at + line.ahead); prefetch(type, out, at + line.soon);
             PUT(out, multiply_add(GET(x) - mean, scale, shift)))
    }
}

/* For WEIGHT_EACH_RUN and WEIGHT_EACH_LINE. */
static ALWAYS_INLINE void normalize_backward(DType type, const Lines *lines,
                                             const NormOptions *options, void *const *operands,
                                             int64_t item) {
    const void *x = operands[NORM_INPUT], *grad = operands[NORM_GRAD];
    const void *weights = operands[NORM_WEIGHT];
    void *out = operands[NORM_OUT];
    const Line line = line_at(lines, item);
    Vector mean = load_each(&line, operands[NORM_MEAN], line.index);
    Vector rstd = load_each(&line, operands[NORM_RSTD], line.index);
    rstd = options->frozen ? inverse_deviation(rstd, options) : rstd;

    Vector offset = splat(0), slope = splat(0);
    for (int64_t p = 0; p < piece_count(&line, options); p++) {
        const Line piece = piece_of(line, options, p);
        Vector weight = load_each(&piece, weights, piece.index % options->weights);
        Vector sum =
            WIDE_SUM(piece, 1, splat(0),
                     (prefetch(type, grad, at + line.soon), prefetch(type, x, at), GET(grad)));
        Vector dot =
            WIDE_SUM(piece, 1, splat(0), (prefetch(type, out, at), GET(grad) * STANDARD(x)));
        store_each(&piece, operands[NORM_BIAS_SUMS], piece.index, sum);
        store_each(&piece, operands[NORM_WEIGHT_SUMS], piece.index, dot);
        offset += weight * sum;
        slope += weight * dot;
    }
    offset /= splat(lines->length * lines->runs);
    slope /= splat(lines->length * lines->runs);
    for (int64_t p = 0; out != NULL && p < piece_count(&line, options); p++) {
        const Line piece = piece_of(line, options, p);
        Vector weight = load_each(&piece, weights, piece.index % options->weights);
        if (options->frozen) {
            EACH(piece, PUT(out, GET(grad) * (weight * rstd)))
        } else {
            EACH(piece, prefetch(type, grad, at + line.ahead);
                 PUT(out, (GET(grad) * weight - offset - STANDARD(x) * slope) * rstd))
        }
    }
}

/* Adds to a chunk's sums, which its first row starts. */
#define ACCUMULATE(sums, term)                  \
    store(REAL_TYPE, sums, at + to_sums, count, \
          row == first ? (term) : (term) + load(REAL_TYPE, sums, at + to_sums, count))

/* For WEIGHT_EACH_ELEMENT. An item is a chunk of rows. */
static ALWAYS_INLINE void normalize_rows_backward(DType type, const Lines *lines,
                                                  const NormOptions *options, void *const *operands,
                                                  int64_t item) {
    const void *x = operands[NORM_INPUT], *grad = operands[NORM_GRAD];
    const void *weight = operands[NORM_WEIGHT];
    void *out = operands[NORM_OUT];
    void *weight_sums = operands[NORM_WEIGHT_SUMS], *bias_sums = operands[NORM_BIAS_SUMS];
    const int64_t first = item * options->chunk;
    for (int64_t row = first; row < min_i64(first + options->chunk, lines->count); row++) {
        const Line line = line_at(lines, row);
        const int64_t to_sums = item * lines->length - line.start;
        Vector mean = options->keeps_mean ? splat(0) : load_each(&line, operands[NORM_MEAN], row);
        Vector rstd = load_each(&line, operands[NORM_RSTD], row);
        if (weight_sums != NULL) {
            EACH(line, prefetch(type, x, at + line.ahead);
                 ACCUMULATE(weight_sums, GET(grad) * STANDARD(x)))
        }
        if (bias_sums != NULL) {
            EACH(line, ACCUMULATE(bias_sums, GET(grad)))
        }
        if (out == NULL) {
            continue;
        }
        Vector offset = splat(0), size = splat(lines->length);
        if (!options->keeps_mean) {
            offset = SUM(line, GET(grad) * OF_ELEMENT(weight)) / size;
        }
        Vector slope =
            SUM(line, (prefetch(type, out, at), GET(grad) * OF_ELEMENT(weight) * STANDARD(x))) /
            size;
        EACH(line, prefetch(type, grad, at + line.ahead);
             PUT(out, (GET(grad) * OF_ELEMENT(weight) - offset - STANDARD(x) * slope) * rstd))
    }
}

DEFINE_LINE_KERNEL(normalize);
DEFINE_LINE_KERNEL(normalize_backward);
DEFINE_LINE_KERNEL(normalize_rows_backward);
