#include "ops/convolution/plane_kernels.h"

#include "cpu/simd/simd.h"
#include "ops/convolution/inside.h"

#define LANE_SPACED(i, unused) (2 * (i) + (2 * (i) >= LANES))

enum { TALL = LEAST_BAND_ROWS, SHORT = TALL - 1, MOST_TAPS = MOST_PLANE_TAPS * MOST_PLANE_TAPS };

/* What a band reads, as float32 with its padding. */
typedef struct Source {
    const float *data;
    int64_t pitch;
    Inside rows, columns; /* that are no padding */
    bool is_padded;
} Source;

/* From left to right, so that a vector of zeros may run past its place. */
static ALWAYS_INLINE void stage_rows(DType type, const Band *band, Inside rows, Inside columns) {
    const int64_t size = float_size(type), pitch = band->read.columns;
    const int64_t count = columns.end - columns.first, step = band->input.row_stride * size;
    const char *from = band->input.data + (band->read.row + rows.first) * step +
                       (band->read.column + columns.first) * size;
    float *done = band->scratch, *to = done + rows.first * pitch + columns.first;
    float *const end = done + band->read.rows * pitch;
    ROLLED for (int64_t row = rows.first; row < rows.end; row++, from += step, to += pitch) {
        ROLLED for (; done < to; done += LANES) {
            v_store(done, (vf32){0});
            __asm__(""); /* or it becomes a call of memset */
        }
        if (count < LANES) {
            v_store(to, v_load_partial_as(type, from, count));
        } else {
            ROLLED for (int64_t at = 0; at < count - LANES; at += LANES) {
                v_store(to + at, v_load_as(type, from + at * size));
                __asm__("");
            }
            v_store(to + count - LANES, v_load_as(type, from + (count - LANES) * size));
        }
        done = to + count;
    }
    ROLLED for (; done < end; done += LANES) {
        v_store(done, (vf32){0});
        __asm__("");
    }
}

static Source source_of(const Band *band) {
    const Planes *input = &band->input;
    const Rectangle read = band->read;
    Inside rows = indices_inside(read.row, 1, read.rows, input->rows);
    Inside columns = indices_inside(read.column, 1, read.columns, input->columns);
    rows = columns.end > 0 ? rows : columns;
    bool is_padded =
        rows.end - rows.first < read.rows || columns.end - columns.first < read.columns;
    if (input->dtype == DT_F32 && !is_padded) {
        return (Source){(const float *)input->data + read.row * input->row_stride + read.column,
                        input->row_stride, rows, columns, false};
    }
    if (input->dtype == DT_F32) {
        stage_rows(DT_F32, band, rows, columns);
    } else if (input->dtype == DT_F16) {
        stage_rows(DT_F16, band, rows, columns);
    } else {
        stage_rows(DT_BF16, band, rows, columns);
    }
    return (Source){band->scratch, read.columns, rows, columns, is_padded};
}

static ALWAYS_INLINE float float_at(const float *from) {
    float value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* With a step of 2, the two loads overlap, so as to end at the last element wanted. */
static ALWAYS_INLINE vf32 load_spaced(int spacing, const float *from) {
    return spacing == 1 ? v_load(from)
                        : __builtin_shufflevector(v_load(from), v_load(from + LANES - 1),
                                                  EACH_LANE(LANE_SPACED, 0));
}

/* A tile goes down the rows, which the hardware does not foresee. So each tile asks for its share
 * of the lines that come later in memory, which may be those of the next band or plane. */
typedef struct Fetcher {
    const char *base;
    int64_t at, share;
} Fetcher;

static ALWAYS_INLINE Fetcher fetcher_of(const Planes *planes, int64_t row, int64_t rows,
                                        int64_t lead, int64_t tiles) {
    int64_t row_bytes = planes->row_stride * float_size(planes->dtype);
    return (Fetcher){planes->data, row * row_bytes + max_i64(lead * row_bytes, PREFETCH_BYTES),
                     (int32_t)min_i64(max_i64(rows * row_bytes, 0), INT32_MAX) / (int32_t)tiles};
}

static ALWAYS_INLINE void fetch_share(int vectors, Fetcher *fetcher) {
    UNROLLED for (int64_t at = 0; at <= (int64_t)vectors * VECTOR_BYTES; at += CACHE_LINE_BYTES) {
        v_prefetch(fetcher->base, fetcher->at + at);
    }
    fetcher->at += fetcher->share;
}

static ALWAYS_INLINE Fetcher input_fetcher(const Band *band, const Source *source, int64_t tiles) {
    int64_t rows = source->rows.end - source->rows.first;
    return fetcher_of(&band->input, band->read.row + source->rows.first, rows,
                      source->data == band->scratch ? rows : 2 * band->step * TALL, tiles);
}

static ALWAYS_INLINE void store_tile(DType type, int height, char *to, int64_t step,
                                     const vf32 *sums) {
    UNROLLED for (int i = 0; i < height; i++, to += step) {
        v_store_as(type, to, sums[i]);
    }
}

/* A tile is one vector wide. The last of a row or column overlaps the one before. */
static ALWAYS_INLINE void weigh_tiles(int taps, int spacing, int height, const Band *band,
                                      const Source *source, float bias) {
    const Planes results = band->results;
    const int64_t size = float_size(results.dtype), step = results.row_stride * size;
    const int64_t pitch = source->pitch, across = band->tap_columns, direction = band->direction;
    const int64_t tiles = ceil_div(results.rows, height) * ceil_div(results.columns, LANES);
    Fetcher inputs = input_fetcher(band, source, tiles);
    Fetcher outputs = fetcher_of(&results, 0, results.rows, TALL, tiles);
    ROLLED for (int64_t top = 0; top < results.rows; top += height) {
        const int64_t row = min_i64(top, results.rows - height);
        ROLLED for (int64_t left = 0; left < results.columns; left += LANES) {
            const int64_t column = min_i64(left, results.columns - LANES);
            fetch_share(spacing * spacing * TALL, &inputs);
            fetch_share(TALL, &outputs);
            vf32 sums[TALL];
            UNROLLED for (int i = 0; i < height; i++) {
                sums[i] = v_splat(bias);
            }
            ROLLED for (int64_t j = 0; j < across; j++) {
                vf32 weights[MOST_PLANE_TAPS];
                UNROLLED for (int t = 0; t < taps; t++) {
                    weights[t] = v_splat(float_at(band->weights + (t * across + j) * direction));
                }
                const float *from = source->data + (row * pitch + column) * spacing + j;
                UNROLLED for (int i = 0; i < (height - 1) * spacing + taps; i++) {
                    vf32 x = load_spaced(spacing, from + i * pitch);
                    UNROLLED for (int t = 0; t < taps; t++) {
                        const int own = (i - t) / spacing;
                        if (i >= t && (i - t) % spacing == 0 && own < height) {
                            sums[own] = v_fma(x, weights[t], sums[own]);
                        }
                    }
                }
            }
            char *to = results.data + row * step + column * size;
            if (results.dtype == DT_F32) {
                store_tile(DT_F32, height, to, step, sums);
            } else if (results.dtype == DT_F16) {
                store_tile(DT_F16, height, to, step, sums);
            } else {
                store_tile(DT_BF16, height, to, step, sums);
            }
        }
    }
}

static bool is_inside(const Source *source, int64_t row, int64_t column) {
    return row >= source->rows.first && row < source->rows.end && column >= source->columns.first &&
           column < source->columns.end;
}

static char *result_at(const Planes *results, int64_t row, int64_t column) {
    return results->data + (row * results->row_stride + column) * float_size(results->dtype);
}

static bool has_finite_weights(const Band *band) {
    const int64_t count = band->tap_rows * band->tap_columns;
    const float *first = band->direction > 0 ? band->weights : band->weights - (count - 1);
    vi32 is_bad = {0};
    ROLLED for (int64_t at = 0; at < count; at += LANES) {
        is_bad |= v_is_nan(v_load_partial(first + at, min_i64(count - at, LANES)) * 0);
    }
    return !v_any(is_bad);
}

/* A result at a time, so that no weight meets the padding. */
static void weigh_clipped(const Band *band, const Source *source, float bias) {
    for (int64_t at = 0; at < band->results.rows * band->results.columns; at++) {
        int64_t row = at / band->results.columns, column = at % band->results.columns;
        float sum = bias;
        for (int64_t tap = 0; tap < band->tap_rows * band->tap_columns; tap++) {
            int64_t i = row * band->step + tap / band->tap_columns;
            int64_t j = column * band->step + tap % band->tap_columns;
            if (is_inside(source, i, j)) {
                sum += float_at(source->data + i * source->pitch + j) *
                       float_at(band->weights + tap * band->direction);
            }
        }
        v_store_partial_as(band->results.dtype, result_at(&band->results, row, column),
                           v_splat(sum), 1);
    }
}

static ALWAYS_INLINE void weigh_with(int taps, int spacing, const Band *band, const Source *source,
                                     float bias) {
    if (round_up(band->results.rows, SHORT) < round_up(band->results.rows, TALL)) {
        weigh_tiles(taps, spacing, SHORT, band, source, bias);
    } else {
        weigh_tiles(taps, spacing, TALL, band, source, bias);
    }
}

/* Calls with the rows of taps and the step as constants. */
#define BY_WINDOW(function, band, ...)     \
    if ((band)->tap_rows == 7) {           \
        function(7, 1, band, __VA_ARGS__); \
    } else if ((band)->tap_rows == 5) {    \
        function(5, 1, band, __VA_ARGS__); \
    } else if ((band)->step == 1) {        \
        function(3, 1, band, __VA_ARGS__); \
    } else {                               \
        function(3, 2, band, __VA_ARGS__); \
    }

static void weigh(const Band *given, float bias) {
    const Band band = *given;
    const Source source = source_of(given);
    if (source.is_padded && !has_finite_weights(given)) {
        weigh_clipped(given, &source, bias);
    } else {
        BY_WINDOW(weigh_with, &band, &source, bias)
    }
}

static ALWAYS_INLINE void load_tile(DType type, int height, const char *from, int64_t step,
                                    vf32 *tile) {
    UNROLLED for (int i = 0; i < height; i++, from += step) {
        tile[i] = v_load_as(type, from);
    }
}

/* Adds to each tap's total, for as many rows from `row` as make whole tiles. Gives the next. */
static ALWAYS_INLINE int64_t add_tiles(int taps, int spacing, int height, const Band *band,
                                       const Source *source, int64_t row, vf32 *totals) {
    const Planes grad = band->results;
    const int64_t size = float_size(grad.dtype), step = grad.row_stride * size;
    const int64_t pitch = source->pitch, across = band->tap_columns;
    const int64_t tiles = ceil_div(grad.rows, height) * ceil_div(grad.columns, LANES);
    Fetcher inputs = input_fetcher(band, source, tiles);
    Fetcher grads = fetcher_of(&grad, 0, grad.rows, TALL, tiles);
    ROLLED for (; row + height <= grad.rows; row += height) {
        ROLLED for (int64_t left = 0; left < grad.columns; left += LANES) {
            const int64_t column = min_i64(left, grad.columns - LANES);
            if (height > 1) {
                fetch_share(spacing * spacing * TALL, &inputs);
                fetch_share(TALL, &grads);
            }
            vf32 tile[TALL];
            const char *first = grad.data + row * step + column * size;
            if (grad.dtype == DT_F32) {
                load_tile(DT_F32, height, first, step, tile);
            } else if (grad.dtype == DT_F16) {
                load_tile(DT_F16, height, first, step, tile);
            } else {
                load_tile(DT_BF16, height, first, step, tile);
            }
            const vi32 is_new = v_lane_numbers() >= (int32_t)(left - column);
            ROLLED for (int64_t j = 0; j < across; j++) {
                vf32 sums[MOST_PLANE_TAPS];
                const float *from = source->data + (row * pitch + column) * spacing + j;
                UNROLLED for (int i = 0; i < (height - 1) * spacing + taps; i++) {
                    vf32 x = load_spaced(spacing, from + i * pitch);
                    UNROLLED for (int t = 0; t < taps; t++) {
                        const int own = (i - t) / spacing;
                        if (i == t) {
                            sums[t] = x * tile[0];
                        } else if (i > t && (i - t) % spacing == 0 && own < height) {
                            sums[t] = v_fma(x, tile[own], sums[t]);
                        }
                    }
                }
                UNROLLED for (int t = 0; t < taps; t++) {
                    totals[t * across + j] += (vf32)((vi32)sums[t] & is_new);
                }
            }
        }
    }
    return row;
}

static ALWAYS_INLINE void add_with(int taps, int spacing, const Band *band, const Source *source,
                                   vf32 *totals) {
    int64_t row = band->results.rows % SHORT < band->results.rows % TALL
                      ? add_tiles(taps, spacing, SHORT, band, source, 0, totals)
                      : add_tiles(taps, spacing, TALL, band, source, 0, totals);
    if (row < band->results.rows) {
        add_tiles(taps, spacing, 1, band, source, row, totals);
    }
}

/* A term at a time, so that no gradient meets the padding. */
static void gradient_clipped(const Band *band, const Source *source) {
    const Planes *grad = &band->results;
    for (int64_t tap = 0; tap < band->tap_rows * band->tap_columns; tap++) {
        const int64_t down = tap / band->tap_columns, across = tap % band->tap_columns;
        double sum = 0;
        for (int64_t row = 0; row < grad->rows; row++) {
            for (int64_t column = 0; column < grad->columns; column++) {
                int64_t i = row * band->step + down, j = column * band->step + across;
                if (is_inside(source, i, j)) {
                    sum += float_at(source->data + i * source->pitch + j) *
                           v_load_partial_as(grad->dtype, result_at(grad, row, column), 1)[0];
                }
            }
        }
        v_store_partial(band->weights + tap, v_splat((float)sum), 1);
    }
}

static void gradient(const Band *given) {
    const Band band = *given;
    const Source source = source_of(given);
    const int64_t count = band.tap_rows * band.tap_columns;
    vf32 totals[MOST_TAPS + LANES];
    ROLLED for (int64_t at = 0; at < count; at += LANES) {
        UNROLLED for (int i = 0; i < LANES; i++) {
            totals[at + i] = (vf32){0};
        }
        __asm__("");
    }
    BY_WINDOW(add_with, &band, &source, totals)
    vi32 is_nan = {0};
    ROLLED for (int64_t at = 0; at < count; at += LANES) {
        vf32 *square = totals + at;
        v_transpose(square);
        UNROLLED for (int half = LANES / 2; half > 0; half /= 2) {
            UNROLLED for (int i = 0; i < half; i++) {
                square[i] += square[i + half];
            }
        }
        is_nan |= v_is_nan(square[0]);
        v_store_partial(band.weights + at, square[0], min_i64(count - at, LANES));
    }
    if (source.is_padded && v_any(is_nan)) {
        gradient_clipped(given, &source);
    }
}

const PlaneKernels PER_ISA(plane_kernels) = {weigh, gradient};
