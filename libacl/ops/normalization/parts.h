/* Batch normalisation in the order of memory, so that a thread meets the data that it had in the
 * operators before and after. A line is a part of a channel: one image's plane, or a band of a
 * matrix's rows. One step measures the parts, one joins each channel's, and one rewrites the
 * planes or the rows. */
#pragma once

#include "ops/normalization/define.h"

/* A matrix's last band may be short. */
static ALWAYS_INLINE Line part_of(Line line, const NormOptions *options) {
    if (!line.is_row) {
        int64_t before = line.index / options->weights * line.vectors;
        line.soon = line.step <= 256 ? line.vectors * line.step : line.ahead;
        line.vectors = min_i64(line.vectors, options->channel_size - before);
        line.whole = min_i64(line.whole, line.vectors);
    }
    return line;
}

static ALWAYS_INLINE void *figures(const NormOptions *options, void *const *operands, int which) {
    return (Real *)operands[NORM_PARTS] + which * options->parts * options->weights;
}

#define FIGURE(which) load(REAL_TYPE, figures(options, operands, which), at, count)
#define OF_CHANNEL(role) load_each(&line, operands[role], channel)

static ALWAYS_INLINE void measure_part(DType type, const Lines *lines, const NormOptions *options,
                                       void *const *operands, const Line given) {
    const Line line = part_of(given, options);
    const int64_t size = line.is_row ? lines->length : line.vectors;
    Spread spread = spread_of(type, line, operands[NORM_INPUT], size);
    store_each(&line, figures(options, operands, PART_ORIGIN), line.index, spread.origin);
    store_each(&line, figures(options, operands, PART_MISS), line.index, spread.miss);
    store_each(&line, figures(options, operands, PART_SQUARES), line.index, spread.squares);
    store_each(&line, figures(options, operands, PART_SIZE), line.index, splat(size));
}

/* Its lines go through the figures of a channel's parts. */
static ALWAYS_INLINE void join_parts(DType type, const Lines *lines, const NormOptions *options,
                                     void *const *operands, int64_t item) {
    (void)type;
    const Line line = line_at(lines, item);
    Vector mean, variance;
    if (options->frozen) {
        mean = load_each(&line, operands[NORM_RUNNING_MEAN], line.index);
        variance = load_each(&line, operands[NORM_RUNNING_VARIANCE], line.index);
    } else {
        Vector first = origin_of(REAL_TYPE, &line, figures(options, operands, PART_ORIGIN));
        Total total = {0};
        EACH(line, total = add_to_total(total, (FIGURE(PART_ORIGIN) - first) * FIGURE(PART_SIZE));
             total = add_to_total(total, FIGURE(PART_MISS) * FIGURE(PART_SIZE)))
        mean = finish_total(total, line.is_row, (double)options->channel_size, first);
        Vector squares = WIDE_SUM(line, 1, splat(0),
                                  FIGURE(PART_SQUARES) +
                                      squared(FIGURE(PART_ORIGIN) - mean + FIGURE(PART_MISS)) *
                                          FIGURE(PART_SIZE));
        variance = note_batch(&line, options, operands, mean, squares, options->channel_size);
    }
    store_each(&line, operands[NORM_MEAN], line.index, mean);
    store_each(&line, operands[NORM_RSTD], line.index, inverse_deviation(variance, options));
}

/* The elements of a matrix's row are all of different channels. */
static ALWAYS_INLINE void rewrite_matrix(DType type, const Lines *lines, const NormOptions *options,
                                         void *const *operands, int64_t item) {
    (void)options;
    const Line line = row_at(lines, item);
    const void *x = operands[NORM_INPUT], *mean = operands[NORM_MEAN], *rstd = operands[NORM_RSTD];
    const void *weight = operands[NORM_WEIGHT], *bias = operands[NORM_BIAS];
    void *out = operands[NORM_OUT];
    REWRITE(line, out,
            multiply_add(GET(x) - OF_ELEMENT(mean), OF_ELEMENT(rstd) * OF_ELEMENT(weight),
                         OF_ELEMENT(bias)),
            prefetch(type, x, at + line.soon))
}

static ALWAYS_INLINE void rewrite_matrix_backward(DType type, const Lines *lines,
                                                  const NormOptions *options, void *const *operands,
                                                  int64_t item) {
    const Line line = row_at(lines, item);
    const void *x = operands[NORM_INPUT], *grad = operands[NORM_GRAD];
    const void *mean = operands[NORM_MEAN], *rstd = operands[NORM_RSTD],
               *weight = operands[NORM_WEIGHT];
    const void *sum = operands[NORM_BIAS_SUMS], *dot = operands[NORM_WEIGHT_SUMS];
    void *out = operands[NORM_OUT];
    const Vector share = splat(1 / (double)options->channel_size);
    REWRITE(line, out,
            (GET(grad) - multiply_add((GET(x) - OF_ELEMENT(mean)) * OF_ELEMENT(rstd),
                                      OF_ELEMENT(dot), OF_ELEMENT(sum)) *
                             share) *
                OF_ELEMENT(weight) * OF_ELEMENT(rstd),
            (prefetch(type, grad, at + line.soon), prefetch(type, x, at + line.soon)))
}

static ALWAYS_INLINE void rewrite_planes(DType type, const Lines *lines, const NormOptions *options,
                                         void *const *operands, int64_t item) {
    const Line line = row_at(lines, item);
    const int64_t channel = line.index % options->weights;
    const void *x = operands[NORM_INPUT];
    void *out = operands[NORM_OUT];
    const Vector mean = OF_CHANNEL(NORM_MEAN), shift = OF_CHANNEL(NORM_BIAS);
    const Vector scale = OF_CHANNEL(NORM_RSTD) * OF_CHANNEL(NORM_WEIGHT);
    REWRITE(line, out, multiply_add(GET(x) - mean, scale, shift), prefetch(type, x, at + line.soon))
}

static ALWAYS_INLINE void measure_part_backward(DType type, const Lines *lines,
                                                const NormOptions *options, void *const *operands,
                                                const Line given) {
    (void)lines;
    const Line line = part_of(given, options);
    const int64_t channel = line.index % options->weights;
    const void *x = operands[NORM_INPUT], *grad = operands[NORM_GRAD];
    const Vector mean = OF_CHANNEL(NORM_MEAN), rstd = OF_CHANNEL(NORM_RSTD);
    Moments sums =
        MOMENTS(line, GET(grad), STANDARD(x),
                (prefetch(type, grad, at + line.soon), prefetch(type, x, at + line.soon)));
    store_each(&line, figures(options, operands, PART_SUM), line.index,
               finish_total(sums.first, line.is_row, 1, splat(0)));
    store_each(&line, figures(options, operands, PART_DOT), line.index,
               finish_total(sums.second, line.is_row, 1, splat(0)));
}

static ALWAYS_INLINE void join_parts_backward(DType type, const Lines *lines,
                                              const NormOptions *options, void *const *operands,
                                              int64_t item) {
    (void)type;
    const Line line = line_at(lines, item);
    store_each(&line, operands[NORM_BIAS_SUMS], line.index,
               WIDE_SUM(line, 1, splat(0), FIGURE(PART_SUM)));
    store_each(&line, operands[NORM_WEIGHT_SUMS], line.index,
               WIDE_SUM(line, 1, splat(0), FIGURE(PART_DOT)));
}

static ALWAYS_INLINE void rewrite_planes_backward(DType type, const Lines *lines,
                                                  const NormOptions *options, void *const *operands,
                                                  int64_t item) {
    const Line line = row_at(lines, item);
    const int64_t channel = line.index % options->weights;
    const void *x = operands[NORM_INPUT], *grad = operands[NORM_GRAD];
    void *out = operands[NORM_OUT];
    const Vector mean = OF_CHANNEL(NORM_MEAN), rstd = OF_CHANNEL(NORM_RSTD);
    const Vector weight = OF_CHANNEL(NORM_WEIGHT), size = splat(options->channel_size);
    const Vector offset = weight * OF_CHANNEL(NORM_BIAS_SUMS) / size;
    const Vector slope = weight * OF_CHANNEL(NORM_WEIGHT_SUMS) / size;
    REWRITE(line, out, (GET(grad) * weight - offset - STANDARD(x) * slope) * rstd,
            (prefetch(type, grad, at + line.soon), prefetch(type, x, at + line.soon)))
}

BY_KIND_OF_LINE(measure_parts, measure_part)
BY_KIND_OF_LINE(measure_parts_backward, measure_part_backward)

DEFINE_LINE_KERNEL(measure_parts);
DEFINE_LINE_KERNEL(join_parts);
DEFINE_LINE_KERNEL(rewrite_planes);
DEFINE_LINE_KERNEL(rewrite_matrix);
DEFINE_LINE_KERNEL(measure_parts_backward);
DEFINE_LINE_KERNEL(join_parts_backward);
DEFINE_LINE_KERNEL(rewrite_planes_backward);
DEFINE_LINE_KERNEL(rewrite_matrix_backward);
