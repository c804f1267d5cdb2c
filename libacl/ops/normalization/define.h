/* The line kernels of layer, RMS, group and batch normalisation. */
#pragma once

#include "engines/lines/define.h"
#include "ops/normalization/kernels.h"
#include "ops/normalization/passes.h"

#define STANDARD(x) ((GET(x) - mean) * rstd)
#define OF_ELEMENT(base) load(REAL_TYPE, base, at - line.start, count)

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

/* A line's first element, coarsened, or its last bits would round every difference the same way. */
static ALWAYS_INLINE Vector origin_of(DType type, const Line *line, const void *x) {
    Vector first =
        load(type, x, line->start, line->is_row && line->whole > 0 ? WIDTH : line->width);
    first = line->is_row ? splat(first[0]) : first;
    return choose(first * 0 == 0, coarsened(first), splat(0));
}

/* Of some elements of a row that has a whole vector, coarsened as an origin is. */
static ALWAYS_INLINE Vector sampled_mean(DType type, const Line *line, const void *x) {
    int64_t middle = (line->runs - 1) * line->pitch + line->whole / 2 * WIDTH;
    Vector first = load(type, x, line->start, WIDTH), share = splat(0.5 / WIDTH);
    Vector mean =
        across_lanes(first * share + load(type, x, line->start + middle, WIDTH) * share, plus);
    return choose(mean * 0 == 0, coarsened(mean), splat(0));
}

static ALWAYS_INLINE int64_t weight_index(const Line *piece, const NormOptions *options) {
    return piece->index < options->weights ? piece->index : piece->index % options->weights;
}

/* The mean is `miss` beyond `origin`, and `squares` is the sum of the squared deviations. */
typedef struct Spread {
    Vector mean, origin, miss, squares;
} Spread;

/* The sums are of the differences to an origin, so a large mean costs no accuracy. If that is more
 * than a deviation from the mean, the squares take a second pass, and so a constant line's are
 * exactly zero. The gradient of a channel's weight has the error of its line's mean once for each
 * element, so these lines are summed more exactly than rows need to be. */
static ALWAYS_INLINE Spread spread_of(DType type, const Line line, const void *x, int64_t size) {
    const int64_t ahead = fetch_distance(&line);
    const Vector origin =
        line.is_row && line.whole > 0 ? sampled_mean(type, &line, x) : origin_of(type, &line, x);
    Moments sums = MOMENTS(line, GET(x) - origin, GET(x) - origin, prefetch(type, x, at + ahead));
    const Vector mean = finish_total(sums.first, line.is_row, (double)size, origin);
    const Vector miss = finish_total(sums.first, line.is_row, (double)size, splat(0));
    Vector excess = squared(miss) * splat(size);
    Vector squares = finish_total(sums.second, line.is_row, 1, splat(0)) - excess;
    if (!(line.is_row && excess[0] <= squares[0] && squares[0] * 0 == 0)) {
        squares = WIDE_SUM(line, 1, splat(0), squared(GET(x) - mean));
        /* What the mean's own rounding added. */
        Vector rounding = squared(origin - mean + miss) * splat(size);
        squares -= choose(rounding <= squares, rounding, splat(0));
    }
    return (Spread){mean, origin, miss, squares};
}

/* Updates the running statistics, and gives the variance. */
static ALWAYS_INLINE Vector note_batch(const Line *line, const NormOptions *options,
                                       void *const *operands, Vector mean, Vector squares,
                                       int64_t size) {
    if (size > 0 && options->weighting == WEIGHT_EACH_LINE) {
        update_running(line, operands[NORM_RUNNING_MEAN], mean, options->momentum);
        update_running(line, operands[NORM_RUNNING_VARIANCE], squares / splat(size - 1),
                       options->momentum);
    }
    return squares / splat(size);
}

static ALWAYS_INLINE void normalize_line(DType type, const Lines *lines, const NormOptions *options,
                                         void *const *operands, const Line line) {
    const void *x = operands[NORM_INPUT];
    const void *weight = operands[NORM_WEIGHT], *bias = operands[NORM_BIAS];
    void *out = operands[NORM_OUT];
    const int64_t ahead = fetch_distance(&line);
    const int64_t size = lines->length * lines->runs;

    Vector mean, variance;
    if (options->frozen) {
        mean = load_each(&line, operands[NORM_RUNNING_MEAN], line.index);
        variance = load_each(&line, operands[NORM_RUNNING_VARIANCE], line.index);
    } else {
        Spread spread = size > 0 ? spread_of(type, line, x, size) : (Spread){0};
        mean = spread.mean;
        variance = note_batch(&line, options, operands, mean, spread.squares, size);
    }
    Vector rstd = inverse_deviation(variance, options);
    store_each(&line, operands[NORM_MEAN], line.index, mean);
    store_each(&line, operands[NORM_RSTD], line.index, options->saves_variance ? variance : rstd);

    if (out == NULL) {
        return;
    }
    for (int64_t p = 0; p < piece_count(&line, options); p++) {
        const Line piece = piece_of(line, options, p);
        Vector scale = rstd * load_each(&piece, weight, weight_index(&piece, options));
        Vector shift = load_each(&piece, bias, weight_index(&piece, options));
        REWRITE(piece, out, multiply_add(GET(x) - mean, scale, shift),
                (prefetch(type, out, at + ahead), prefetch(type, x, at + line.ahead)))
    }
}

/* For WEIGHT_EACH_RUN and WEIGHT_EACH_LINE. */
static ALWAYS_INLINE void normalize_line_backward(DType type, const Lines *lines,
                                                  const NormOptions *options, void *const *operands,
                                                  const Line line) {
    const void *x = operands[NORM_INPUT], *grad = operands[NORM_GRAD];
    const void *weights = operands[NORM_WEIGHT];
    void *out = operands[NORM_OUT];
    const int64_t ahead = fetch_distance(&line);
    Vector mean = load_each(&line, operands[NORM_MEAN], line.index);
    Vector rstd = load_each(&line, operands[NORM_RSTD], line.index);
    rstd = options->frozen ? inverse_deviation(rstd, options) : rstd;

    Vector offset = splat(0), slope = splat(0);
    for (int64_t p = 0; p < piece_count(&line, options); p++) {
        const Line piece = piece_of(line, options, p);
        Vector weight = load_each(&piece, weights, weight_index(&piece, options));
        Moments sums = MOMENTS(piece, GET(grad), STANDARD(x),
                               (prefetch(type, grad, at + ahead), prefetch(type, x, at + ahead)));
        Vector sum = finish_total(sums.first, line.is_row, 1, splat(0));
        Vector dot = finish_total(sums.second, line.is_row, 1, splat(0));
        store_each(&piece, operands[NORM_BIAS_SUMS], piece.index, sum);
        store_each(&piece, operands[NORM_WEIGHT_SUMS], piece.index, dot);
        offset += weight * sum;
        slope += weight * dot;
    }
    offset /= splat(lines->length * lines->runs);
    slope /= splat(lines->length * lines->runs);
    for (int64_t p = 0; out != NULL && p < piece_count(&line, options); p++) {
        const Line piece = piece_of(line, options, p);
        Vector weight = load_each(&piece, weights, weight_index(&piece, options));
        if (options->frozen) {
            REWRITE(piece, out, GET(grad) * (weight * rstd), prefetch(type, out, at + ahead))
        } else {
            REWRITE(piece, out, (GET(grad) * weight - offset - STANDARD(x) * slope) * rstd,
                    prefetch(type, out, at + ahead))
        }
    }
}

/* Rows get code of their own, in which the step is a constant. */
#define BY_KIND_OF_LINE(name, body)                                                            \
    static ALWAYS_INLINE void name(DType type, const Lines *lines, const NormOptions *options, \
                                   void *const *operands, int64_t item) {                      \
        Line line = line_at(lines, item);                                                      \
        if (line.is_row) {                                                                     \
            line.step = WIDTH;                                                                 \
            body(type, lines, options, operands, line);                                        \
        } else {                                                                               \
            body(type, lines, options, operands, line);                                        \
        }                                                                                      \
    }

BY_KIND_OF_LINE(normalize, normalize_line)
BY_KIND_OF_LINE(normalize_backward, normalize_line_backward)

/* As line_at, for WEIGHT_EACH_ELEMENT, whose lines are single rows. */
static ALWAYS_INLINE Line row_at(const Lines *lines, int64_t row) {
    return line_at(
        &(Lines){.length = lines->length, .columns = 1, .spacing = lines->spacing, .runs = 1}, row);
}

/* As `normalize`, for WEIGHT_EACH_ELEMENT. An item is a chunk of rows, which takes each pass in
 * turn: a short row alone would mostly wait for its own sums, quotients and root. */
static ALWAYS_INLINE void normalize_rows(DType type, const Lines *given, const NormOptions *options,
                                         void *const *operands, int64_t item) {
    const void *x = operands[NORM_INPUT];
    const void *weight = operands[NORM_WEIGHT], *bias = operands[NORM_BIAS];
    void *out = operands[NORM_OUT];
    const Lines lines = *given;
    const int64_t first = item * options->chunk,
                  rows = min_i64(options->chunk, lines.count - first);
    const int64_t ahead = rows * lines.spacing;
    const Vector size = splat(lines.length);
    Vector means[MOST_ROWS_TOGETHER], rstds[MOST_ROWS_TOGETHER];
    for (int64_t row = 0; row < rows; row++) {
        const Line line = row_at(&lines, first + row);
        means[row] = splat(0);
        if (!options->keeps_mean && lines.length > 0) {
            Vector origin = origin_of(type, &line, x);
            means[row] =
                SUM(line, (prefetch(type, x, at + line.soon), GET(x) - origin)) / size + origin;
        }
    }
    for (int64_t row = 0; row < rows; row++) {
        const Line line = row_at(&lines, first + row);
        const Vector mean = means[row];
        Vector variance = SUM(line, (prefetch(type, out, at), squared(GET(x) - mean))) / size;
        rstds[row] = inverse_deviation(variance, options);
        store_each(&line, operands[NORM_MEAN], line.index, mean);
        store_each(&line, operands[NORM_RSTD], line.index,
                   options->saves_variance ? variance : rstds[row]);
    }
    for (int64_t row = 0; out != NULL && row < rows; row++) {
        const Line line = row_at(&lines, first + row);
        const Vector mean = means[row], rstd = rstds[row];
        EACH(line, prefetch(type, x, at + ahead);
             Vector shift = bias != NULL ? OF_ELEMENT(bias) : splat(-0.0);
             PUT(out, multiply_add(STANDARD(x), OF_ELEMENT(weight), shift)))
    }
}

/* Gives x, and adds it to a chunk's sums, if there are any. The first row starts them. */
static ALWAYS_INLINE Vector accumulated(void *sums, bool is_first, int64_t at, int64_t count,
                                        Vector x) {
    if (sums != NULL) {
        store(REAL_TYPE, sums, at, count, is_first ? x : x + load(REAL_TYPE, sums, at, count));
    }
    return x;
}

#define ACCUMULATED(sums, term) accumulated(sums, row == first, at + to_sums, count, term)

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
        const Line line = row_at(lines, row);
        const int64_t to_sums = item * lines->length - line.start;
        Vector mean = options->keeps_mean ? splat(0) : load_each(&line, operands[NORM_MEAN], row);
        Vector rstd = load_each(&line, operands[NORM_RSTD], row);
        Vector offset = splat(0), size = splat(lines->length);
        if (!options->keeps_mean) {
            offset = SUM(line, ACCUMULATED(bias_sums, GET(grad)) * OF_ELEMENT(weight)) / size;
        } else if (bias_sums != NULL) {
            EACH(line, ACCUMULATED(bias_sums, GET(grad)))
        }
        Vector slope =
            SUM(line, (prefetch(type, x, at + line.ahead), prefetch(type, out, at),
                       ACCUMULATED(weight_sums, GET(grad) * STANDARD(x)) * OF_ELEMENT(weight))) /
            size;
        if (out == NULL) {
            continue;
        }
        EACH(line, prefetch(type, grad, at + line.ahead);
             PUT(out, (GET(grad) * OF_ELEMENT(weight) - offset - STANDARD(x) * slope) * rstd))
    }
}

DEFINE_LINE_KERNEL(normalize);
DEFINE_LINE_KERNEL(normalize_rows);
DEFINE_LINE_KERNEL(normalize_backward);
DEFINE_LINE_KERNEL(normalize_rows_backward);
