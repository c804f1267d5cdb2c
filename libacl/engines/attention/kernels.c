#include "engines/attention/kernels.h"

#include "cpu/simd/math/exp.h"

typedef uint8_t vbytes __attribute__((vector_size(LANES)));

static ALWAYS_INLINE vi32 load_mask(const uint8_t *from, int64_t count) {
    vbytes bytes = {0};
    if (count >= LANES) {
        memcpy(&bytes, from, LANES);
    } else {
        ROLLED for (int64_t i = 0; i < count; i++) {
            bytes[i] = from[i];
        }
    }
    return (vi32)v_widen(__builtin_convertvector(bytes, vhalf)) != 0;
}

static ALWAYS_INLINE bool eight_are_true(const uint8_t *mask) {
    uint64_t bytes;
    memcpy(&bytes, mask, sizeof bytes);
    return bytes == 0x0101010101010101;
}

/* Each row is read only where it could widen the span. */
static void unmasked_span(const ScoreTile *tile, int64_t *first, int64_t *end) {
    int64_t low = tile->columns, high = 0;
    for (int64_t row = tile->mask_row == 0 ? 0 : tile->rows - 1; row >= 0; row--) {
        const uint8_t *mask = tile->mask + row * tile->mask_row;
        int64_t left = 0, right = tile->columns;
        while (left < low && mask[left] != 0) {
            left += left + 8 <= low && eight_are_true(mask + left) ? 8 : 1;
        }
        if (left == tile->columns) {
            continue;
        }
        while (right > high && mask[right - 1] != 0) {
            right -= right - 8 >= high && eight_are_true(mask + right - 8) ? 8 : 1;
        }
        low = left;
        high = right;
    }
    *first = low;
    *end = high;
}

/* Whether a bias hides all of a vector's columns from `at` on. */
static ALWAYS_INLINE bool hides_vector(DType dtype, const char *bias, int64_t at, int64_t columns) {
    int64_t count = max_i64(min_i64(columns - at, LANES), 0);
    bias += at * float_size(dtype);
    vf32 x = count == LANES ? v_load_as(dtype, bias) : v_load_partial_as(dtype, bias, count);
    return !v_any((x != -INFINITY) & (v_lane_numbers() < (int32_t)count));
}

/* The span is of whole vectors. */
static void unhidden_span(const ScoreTile *tile, DType dtype, const void *bias, int64_t bias_row,
                          int64_t *first, int64_t *end) {
    const int64_t columns = tile->columns, all = round_up(columns, LANES);
    int64_t low = all, high = 0;
    for (int64_t row = bias_row == 0 ? 0 : tile->rows - 1; row >= 0; row--) {
        const char *own = (const char *)bias + row * bias_row * float_size(dtype);
        int64_t left = 0, right = all;
        while (left < low && hides_vector(dtype, own, left, columns)) {
            left += LANES;
        }
        if (left == all) {
            continue;
        }
        while (right > high && hides_vector(dtype, own, right - LANES, columns)) {
            right -= LANES;
        }
        low = left;
        high = right;
    }
    *first = low;
    *end = high;
}

/* Gives -infinity to each score that the row does not see, and to the rest of its last vector. */
static ALWAYS_INLINE void hide(const ScoreTile *tile, int64_t row) {
    const vf32 hidden = v_splat(-INFINITY);
    const int64_t columns = tile->columns;
    float *scores = tile->scores + row * SCORE_ROW;
    int64_t first = min_i64(tile->first + row * tile->slope, columns);
    int64_t end =
        max_i64(min_i64(max_i64(tile->end + row * tile->slope, tile->least_end), columns), 0);
    for (int64_t at = 0; at < first; at += LANES) {
        vi32 before = v_lane_numbers() < (int32_t)(first - at);
        v_store(scores + at, v_select(before, hidden, v_load(scores + at)));
    }
    for (int64_t at = end / LANES * LANES; at < columns; at += LANES) {
        vi32 after = v_lane_numbers() >= (int32_t)(end - at);
        v_store(scores + at, v_select(after, hidden, v_load(scores + at)));
    }
    if (tile->mask != NULL) {
        const uint8_t *mask = tile->mask + row * tile->mask_row;
        for (int64_t at = 0; at < end; at += LANES) {
            vi32 masked = load_mask(mask + at, columns - at);
            v_store(scores + at, v_select(masked, hidden, v_load(scores + at)));
        }
    }
}

static ALWAYS_INLINE vi32 is_tiny(vf32 x) {
    return (x < TINY_EXPONENT) & (x > EXP_VANISHES_BELOW);
}

/* e^x for x from -87 to 0. One part of ln 2 is enough: it is off by a twentieth of what x itself
 * may be, as a rounded difference. */
static ALWAYS_INLINE vf32 exp_of_difference(vf32 x) {
    if (!SIMD_FUSED_FMA) {
        return v_exp_normal(x);
    }
    const float rounder = ROUNDER + 127;
    vf32 rounded = v_fma_by(x, (float)M_LOG2E, v_splat(rounder));
    vf32 scale = (vf32)((vu32)rounded << 23);
    return v_fma(v_expm1_reduced(v_fma_by(rounded - rounder, (float)-M_LN2, x)), scale, scale);
}

/* e^x for x up to 0, in the range's unit, or 0 outside the range. Notes any tiny plain weight. */
static ALWAYS_INLINE vf32 weight_of(WeightRange range, vf32 x, bool *has_tiny) {
    if (range == TINY_WEIGHTS) {
        return (vf32)((vi32)v_exp_normal(x - TINY_EXPONENT) & is_tiny(x));
    }
    vf32 weight = exp_of_difference(x);
    vi32 is_out = x < TINY_EXPONENT;
    if (RARELY(v_any(is_out))) {
        *has_tiny |= v_any(is_tiny(x));
        weight = (vf32)((vi32)weight & ~is_out);
    }
    return weight;
}

/* What dropout multiplies a vector of the row by. */
static ALWAYS_INLINE vf32 dropout_factors(const ScoreTile *tile, int64_t row, int64_t column) {
    int64_t bit = tile->bit + row * tile->bit_row + column, byte = bit >> 3;
    int32_t bits = 0;
    if (byte + 4 <= tile->keep_bytes) {
        memcpy(&bits, tile->keep + byte, 4);
    } else {
        ROLLED for (int64_t at = tile->keep_bytes - 1; at >= byte; at--) {
            bits = bits << 8 | tile->keep[at];
        }
    }
    vi32 kept = (v_splat_i32(bits >> (bit & 7)) & v_splat_i32(1) << v_lane_numbers()) != 0;
    return (vf32)((vi32)v_splat(tile->keep_scale) & kept);
}

static ALWAYS_INLINE void scale_row(const FloatRows *rows, int64_t row, float factor) {
    float *data = rows->data + row * rows->stride;
    for (int64_t at = 0, width = rows->width; at < width; at += LANES) {
        v_store(data + at, v_load(data + at) * factor);
    }
}

static ALWAYS_INLINE float largest_score(const float *scores, int64_t columns, float so_far) {
    vf32 largest = v_splat(so_far);
    int64_t at = 0;
    for (; at + 3 * LANES < columns; at += 4 * LANES) {
        vf32 left = v_max(v_load(scores + at), v_load(scores + at + LANES));
        vf32 right = v_max(v_load(scores + at + 2 * LANES), v_load(scores + at + 3 * LANES));
        largest = v_max(largest, v_max(left, right));
    }
    ROLLED for (; at < columns; at += LANES) {
        largest = v_max(largest, v_load(scores + at));
    }
    return v_reduce(largest, v_max);
}

/* Gives the sum of the row's weights before dropout. */
static ALWAYS_INLINE float weigh_row(const ScoreTile *tile, WeightRange range, bool drops,
                                     int64_t row, float maximum, bool *has_tiny) {
    float *scores = tile->scores + row * SCORE_ROW;
    vf32 sum = {0};
    for (int64_t at = 0; at < tile->columns; at += LANES) {
        vf32 weight = weight_of(range, v_load(scores + at) - maximum, has_tiny);
        sum += weight;
        v_store(scores + at, drops ? weight * dropout_factors(tile, row, at) : weight);
    }
    return v_reduce_sum(sum);
}

static bool weigh(const ScoreTile *given, float *maxima, float *sums, const FloatRows *totals) {
    const ScoreTile tile = *given;
    float decays[MAX_TILE_QUERIES];
    v_store(decays + (tile.rows - 1) / LANES * LANES, (vf32){0});
    for (int64_t row = 0; row < tile.rows; row++) {
        hide(&tile, row);
        float maximum = largest_score(tile.scores + row * SCORE_ROW, tile.columns, maxima[row]);
        decays[row] = sums[row] != 0 ? maxima[row] - maximum : 0;
        maxima[row] = maximum;
    }
    for (int64_t row = 0; row < tile.rows; row += LANES) {
        v_store(decays + row, v_exp(v_load(decays + row)));
    }
    bool has_tiny = false;
    for (int64_t row = 0; row < tile.rows; row++) {
        float sum = tile.keep != NULL
                        ? weigh_row(&tile, PLAIN_WEIGHTS, true, row, maxima[row], &has_tiny)
                        : weigh_row(&tile, PLAIN_WEIGHTS, false, row, maxima[row], &has_tiny);
        if (sums[row] != 0) {
            scale_row(totals, row, decays[row]);
        }
        sums[row] = sums[row] * decays[row] + sum;
    }
    return has_tiny;
}

static void weigh_tiny(const ScoreTile *tile, const float *maxima) {
    for (int64_t row = 0; row < tile->rows; row++) {
        hide(tile, row);
        weigh_row(tile, TINY_WEIGHTS, tile->keep != NULL, row, maxima[row], NULL);
    }
}

static float reciprocal_or_zero(float sum) {
    return sum == 0 ? 0 : 1 / sum;
}

static void normalize(int64_t rows, const float *sums, const FloatRows *totals) {
    for (int64_t row = 0; row < rows; row++) {
        scale_row(totals, row, reciprocal_or_zero(sums[row]));
    }
}

static ALWAYS_INLINE float dot(const float *a, const float *b, int64_t count) {
    vf32 sum = {0};
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        sum = v_fma(v_load(a + at), v_load(b + at), sum);
    }
    if (at < count) {
        sum = v_fma(v_load_partial(a + at, count - at), v_load_partial(b + at, count - at), sum);
    }
    return v_reduce_sum(sum);
}

static ALWAYS_INLINE bool differentiate_range(const ScoreTile *given, WeightRange range,
                                              const float *maxima, const float *sums,
                                              const FloatRows *out, const FloatRows *dy,
                                              float *gradients) {
    const ScoreTile tile = *given;
    float means[MAX_TILE_QUERIES]; /* of the probabilities' gradients, weighted by the probabilities
                                    */
    for (int64_t row = 0; row < tile.rows; row++) {
        hide(&tile, row);
        means[row] = dot(out->data + row * out->stride, dy->data + row * dy->stride, dy->width);
    }
    bool has_tiny = false;
    for (int64_t row = 0; row < tile.rows; row++, gradients += SCORE_ROW) {
        float *scores = tile.scores + row * SCORE_ROW;
        float maximum = maxima[row], share = reciprocal_or_zero(sums[row]), mean = means[row];
        for (int64_t at = 0; at < tile.columns; at += LANES) {
            vf32 probability = weight_of(range, v_load(scores + at) - maximum, &has_tiny) * share;
            vf32 kept = probability, gradient = v_load(gradients + at);
            if (tile.keep != NULL) {
                vf32 factors = dropout_factors(&tile, row, at);
                kept *= factors;
                gradient *= factors;
            }
            v_store(scores + at, kept);
            v_store(gradients + at, probability * (gradient - mean));
        }
    }
    return has_tiny;
}

static bool differentiate(const ScoreTile *tile, WeightRange range, const float *maxima,
                          const float *sums, const FloatRows *out, const FloatRows *dy,
                          float *gradients) {
    return range == PLAIN_WEIGHTS
               ? differentiate_range(tile, PLAIN_WEIGHTS, maxima, sums, out, dy, gradients)
               : differentiate_range(tile, TINY_WEIGHTS, maxima, sums, out, dy, gradients);
}

const AttentionKernels PER_ISA(attention_kernels) = {unmasked_span, unhidden_span, weigh,
                                                     weigh_tiny,    normalize,     differentiate};
