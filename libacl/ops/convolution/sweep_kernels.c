#include "ops/convolution/sweep_kernels.h"

#include "cpu/simd/simd.h"
#include "ops/convolution/inside.h"

enum { MOST_SUMS = 14, ANY_STEP = 0, PARTIAL_SUMS = 4 };

/* The taps of some neighbouring results in a row. Strides count floats. */
typedef struct Stencil {
    const float *x, *w, *bias;
    float *to;
    int64_t rows, columns;
    int64_t x_row, x_column, x_step, w_row, w_column, to_step;
} Stencil;

/* `blocks` times `count` results. `known` is the step in positions, or ANY_STEP. */
static ALWAYS_INLINE void weigh_blocks(int count, int known, const Stencil *s, int64_t blocks) {
    const int64_t step = known == ANY_STEP ? s->x_step : (int64_t)known * LANES;
    const int64_t columns = s->columns, x_column = s->x_column, w_column = s->w_column;
    const int64_t to_step = s->to_step;
    float *to = s->to;
    ROLLED for (int64_t block = 0; block < blocks; block++) {
        vf32 sums[MOST_SUMS];
        UNROLLED for (int i = 0; i < count; i++) {
            sums[i] = v_load(s->bias);
        }
        ROLLED for (int64_t row = 0; row < s->rows; row++) {
            const float *x = s->x + block * count * step + row * s->x_row;
            const float *w = s->w + row * s->w_row;
            ROLLED for (int64_t column = 0; column < columns; column++) {
                vf32 weight = v_load(w + column * w_column);
                UNROLLED for (int i = 0; i < count; i++) {
                    sums[i] = v_fma(v_load(x + column * x_column + i * step), weight, sums[i]);
                }
            }
        }
        UNROLLED for (int i = 0; i < count; i++, to += to_step) {
            v_store(to, sums[i]);
        }
    }
}

typedef void WeighBlocks(const Stencil *stencil, int64_t blocks);

#define EACH_COUNT(f) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14)
#define DEFINE_BLOCKS(count)                                      \
    static void weigh_##count(const Stencil *s, int64_t blocks) { \
        if (s->x_step == LANES) {                                 \
            weigh_blocks(count, 1, s, blocks);                    \
        } else if (s->x_step == 2 * (int64_t)LANES) {             \
            weigh_blocks(count, 2, s, blocks);                    \
        } else {                                                  \
            weigh_blocks(count, ANY_STEP, s, blocks);             \
        }                                                         \
    }
#define BLOCKS_ENTRY(count) [count] = weigh_##count,
EACH_COUNT(DEFINE_BLOCKS)
static WeighBlocks *const by_count[MOST_SUMS + 1] = {EACH_COUNT(BLOCKS_ENTRY)};

static inline Inside taps_inside(const SweepAxis *axis, int64_t result) {
    return indices_inside(axis->origin + result * axis->step - axis->begin, axis->dilation,
                          axis->taps, axis->end - axis->begin);
}

static inline Inside results_inside(const SweepAxis *axis, int64_t tap) {
    return indices_inside(axis->origin + tap * axis->dilation - axis->begin, axis->step,
                          axis->count, axis->end - axis->begin);
}

static bool has_finite_weights(const Sweep *sweep) {
    const SweepAxis *down = &sweep->down, *across = &sweep->across;
    vi32 is_bad = {0};
    for (int64_t i = 0; i < down->taps; i++) {
        int64_t first = (down->tap + i * down->period) * sweep->weight_pitch + across->tap;
        ROLLED for (int64_t j = 0; j < across->taps; j++) {
            is_bad |= v_is_nan(v_load(sweep->weights + (first + j * across->period) * LANES) * 0);
        }
    }
    return !v_any(is_bad);
}

/* A result at a time, so that no weight meets the padding. */
static void weigh_clipped(const SweepAxis *across, const Stencil *row) {
    for (int64_t i = 0; i < across->count; i++) {
        Inside taps = taps_inside(across, i);
        Stencil own = *row;
        own.x += i * own.x_step + taps.first * own.x_column;
        own.w += taps.first * own.w_column;
        own.to += i * own.to_step;
        own.columns = taps.end - taps.first;
        weigh_1(&own, 1);
    }
}

static void weigh(const Sweep *sweep, const float *bias) {
    const SweepAxis down = sweep->down, across = sweep->across;
    const int64_t count = ceil_div(across.count, ceil_div(across.count, MOST_SUMS));
    const int64_t blocks = across.count / count, rest = across.count % count;
    const bool is_finite = has_finite_weights(sweep);
    Stencil s = {.bias = bias,
                 .columns = across.taps,
                 .x_row = down.dilation * sweep->input_pitch * LANES,
                 .x_column = across.dilation * LANES,
                 .x_step = across.step * LANES,
                 .w_row = down.period * sweep->weight_pitch * LANES,
                 .w_column = across.period * LANES,
                 .to_step = across.spacing * LANES};
    for (int64_t i = 0; i < down.count; i++) {
        Inside taps = taps_inside(&down, i);
        s.rows = taps.end - taps.first;
        int64_t x_row = s.rows > 0 ? down.origin + i * down.step + taps.first * down.dilation : 0;
        int64_t w_row = down.tap + taps.first * down.period;
        int64_t to_row = down.first + i * down.spacing;
        s.x = sweep->input + (x_row * sweep->input_pitch + across.origin) * LANES;
        s.w = sweep->weights + (w_row * sweep->weight_pitch + across.tap) * LANES;
        s.to = sweep->results + (to_row * sweep->result_pitch + across.first) * LANES;
        if (!is_finite) {
            weigh_clipped(&across, &s);
            continue;
        }
        by_count[count](&s, blocks);
        if (rest > 0) {
            s.x += blocks * count * s.x_step;
            s.to += blocks * count * s.to_step;
            by_count[rest](&s, 1);
        }
    }
}

/* The sum of x * y over a rectangle. y's rows are contiguous. */
static ALWAYS_INLINE vf32 dot(const float *x, int64_t x_row, int64_t step, const float *y,
                              int64_t y_row, int64_t rows, int64_t columns) {
    vf32 sums[PARTIAL_SUMS] = {0}, ends[PARTIAL_SUMS] = {0};
    ROLLED for (int64_t row = 0; row < rows; row++) {
        const float *a = x + row * x_row, *b = y + row * y_row;
        int64_t at = 0;
        ROLLED for (; at + PARTIAL_SUMS <= columns; at += PARTIAL_SUMS) {
            UNROLLED for (int i = 0; i < PARTIAL_SUMS; i++) {
                sums[i] = v_fma(v_load(a + (at + i) * step), v_load(b + (at + i) * LANES), sums[i]);
            }
        }
        UNROLLED for (int i = 0; i < PARTIAL_SUMS - 1; i++) {
            if (at + i < columns) {
                ends[i] = v_fma(v_load(a + (at + i) * step), v_load(b + (at + i) * LANES), ends[i]);
            }
        }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]) + (ends[0] + ends[1] + ends[2]);
}

/* A few rows at a time, which then stay in the first-level cache for all the taps. */
static void add_gradient(const Sweep *sweep) {
    enum { BAND_BYTES = 20 << 10 };
    const SweepAxis down = sweep->down, across = sweep->across;
    const int64_t x_row = down.step * sweep->input_pitch * LANES;
    const int64_t y_row = sweep->result_pitch * LANES;
    const int64_t band = ceil_div(BAND_BYTES / sizeof(float), x_row + y_row);
    for (int64_t top = 0; top < down.count; top += band) {
        for (int64_t i = 0; i < down.taps; i++) {
            Inside rows = results_inside(&down, i);
            rows = (Inside){max_i64(rows.first, top), min_i64(rows.end, top + band)};
            for (int64_t j = 0; j < across.taps && rows.first < rows.end; j++) {
                Inside columns = results_inside(&across, j);
                if (columns.end == 0) {
                    continue;
                }
                int64_t row = down.origin + rows.first * down.step + i * down.dilation;
                int64_t column = across.origin + columns.first * across.step + j * across.dilation;
                const float *x = sweep->input + (row * sweep->input_pitch + column) * LANES;
                const float *y = sweep->results + rows.first * y_row + columns.first * LANES;
                int64_t height = rows.end - rows.first, width = columns.end - columns.first;
                vf32 sum = across.step == 1
                               ? dot(x, x_row, LANES, y, y_row, height, width)
                               : dot(x, x_row, across.step * LANES, y, y_row, height, width);
                float *to = sweep->weights + (i * sweep->weight_pitch + j) * LANES;
                v_store(to, v_load(to) + sum);
            }
        }
    }
}

const SweepKernels PER_ISA(sweep_kernels) = {weigh, add_gradient};
