/* As in PyTorch, a window's maximum is its last NaN, or else the first of its largest elements. */
#include "ops/pooling/kernels.h"

#include "cpu/simd/simd.h"
#include "engines/indices/indices.h"
#include "plan/unaligned.h"

#include <math.h>

/* `size` is that of float or of double. */
static ALWAYS_INLINE double load_real(int size, const char *from, int64_t at) {
    float narrow = 0;
    double wide = 0;
    memcpy(size == sizeof wide ? (void *)&wide : &narrow, from + at * size, size);
    return size == sizeof wide ? wide : narrow;
}

static ALWAYS_INLINE void store_real(int size, char *to, int64_t at, double wide) {
    float narrow = (float)wide;
    memcpy(to + at * size, size == sizeof wide ? (void *)&wide : &narrow, size);
}

static ALWAYS_INLINE void store_index(const PoolData *data, int64_t at, int64_t index) {
    if (data->has_i32_indices) {
        ((LooseI32 *)data->indices)[at] = (int32_t)index;
    } else if (data->indices != NULL) {
        ((LooseI64 *)data->indices)[at] = index;
    }
}

/* What the windows of one row of the result share. */
typedef struct Row {
    const PoolAxis *axes;
    Span depth, height;
    int64_t plane; /* the position of its first element, in the unpooled tensor */
    int64_t first; /* the position of the row, in the pooled one */
} Row;

static inline Row row_at(const Pooling *pooling, int64_t index) {
    const PoolAxis *axes = pooling->axes;
    int64_t slice = index / axes[1].out;
    return (Row){axes, pool_span(&axes[0], slice % axes[0].out),
                 pool_span(&axes[1], index % axes[1].out),
                 slice / axes[0].out * pool_in_size(pooling), index * axes[2].out};
}

/* Runs a statement for each unpooled line under the row; `line` is its position in the plane. */
#define EACH_LINE(row)                                                                             \
    for (int64_t z = (row).depth.first; z < (row).depth.end; z += (row).axes[0].dilation)          \
        for (int64_t y = (row).height.first, line;                                                 \
             y < (row).height.end && (line = (z * (row).axes[1].in + y) * (row).axes[2].in, true); \
             y += (row).axes[1].dilation)

static ALWAYS_INLINE void max_row(int size, const Pooling *pooling, const PoolData *data,
                                  int64_t item) {
    const Row row = row_at(pooling, item);
    const PoolAxis width = row.axes[2];
    for (int64_t column = 0; column < width.out; column++) {
        Span span = pool_span(&width, column);
        double best = 0;
        int64_t index = -1;
        EACH_LINE(row) {
            for (int64_t at = line + span.first; at < line + span.end; at += width.dilation) {
                double value = load_real(size, data->from, row.plane + at);
                if (value > best || isnan(value) || index < 0) {
                    best = value;
                    index = at;
                }
            }
        }
        store_real(size, data->to, row.first + column, best);
        store_index(data, row.first + column, index);
    }
}

#define LANE_EVEN(i, unused) (2 * (i))

/* For a stride of 1 or 2. Reads that many whole vectors. */
static ALWAYS_INLINE vf32 load_near(const char *from, int64_t stride) {
    return stride == 1 ? v_load(from)
                       : __builtin_shufflevector(v_load(from), v_load(from + VECTOR_BYTES),
                                                 EACH_LANE(LANE_EVEN, 0));
}

/* Lane i is element first + i * stride of the `count` at `from`, if `wanted` has that lane. */
static ALWAYS_INLINE vf32 load_spaced(const char *from, int64_t count, int64_t first,
                                      int64_t stride, vi32 wanted) {
    if (stride <= 2 && first >= 0 && first + stride * LANES <= count) {
        return load_near(from + first * sizeof(float), stride);
    }
    float lanes[LANES];
    ROLLED for (int lane = 0; lane < LANES; lane++) {
        lanes[lane] = wanted[lane] ? (float)load_real(4, from, first + lane * stride) : 0;
    }
    return v_load(lanes);
}

/* A partial store is slow on some CPUs even if it is of every lane. */
static ALWAYS_INLINE void store_up_to(char *to, vf32 x, int64_t count) {
    if (count >= LANES) {
        v_store(to, x);
    } else {
        v_store_partial(to, x, count);
    }
}

/* As int64. None is negative. */
static ALWAYS_INLINE void store_indices(char *to, vi32 x, int64_t count) {
    vi32 zeros = {0};
    store_up_to(to, (vf32)__builtin_shufflevector(x, zeros, EACH_LANE(LANE_ZIP, 0)), 2 * count);
    if (2 * count > LANES) {
        store_up_to(to + VECTOR_BYTES,
                    (vf32)__builtin_shufflevector(x, zeros, EACH_LANE(LANE_ZIP, LANES / 2)),
                    2 * count - LANES);
    }
}

/* Of the elements so far, with a lane for each window. */
typedef struct Maxima {
    vf32 best, bar; /* `bar` is `best` but for the sign of a zero, and is known sooner */
    vi32 index, has_nan;
} Maxima;

static ALWAYS_INLINE Maxima no_maxima(void) {
    return (Maxima){{0}, v_splat(-INFINITY), v_splat_i32(-1), {0}};
}

static ALWAYS_INLINE Maxima maxima_with(Maxima so_far, vf32 value, vi32 index) {
    vi32 wins = value > so_far.bar;
    return (Maxima){v_select(wins, value, so_far.best), v_max(value, so_far.bar),
                    v_select_i32(wins, index, so_far.index), so_far.has_nan | v_is_nan(value)};
}

/* This and those that call it give false, with the row unfinished, at a window that has a NaN or
 * only -infinity. */
static ALWAYS_INLINE bool store_maxima(const PoolData *data, int64_t at, Maxima found,
                                       int64_t count) {
    if (v_any((found.has_nan | (found.index < 0)) & (v_lane_numbers() < (int32_t)count))) {
        return false;
    }
    store_up_to(data->to + at * sizeof(float), found.best, count);
    if (data->has_i32_indices) {
        store_up_to(data->indices + at * sizeof(int32_t), (vf32)found.index, count);
    } else if (data->indices != NULL) {
        store_indices(data->indices + at * sizeof(int64_t), found.index, count);
    }
    return true;
}

/* The vectors of windows from `column` to `end`, of a row that has one line and does not leave it.
 */
static ALWAYS_INLINE bool max_inside_line(PoolAxis width, int64_t stride, PoolData data, Row row,
                                          int64_t column, int64_t end) {
    const int64_t line = (row.depth.first * row.axes[1].in + row.height.first) * width.in;
    const char *plane = data.from + row.plane * sizeof(float);
    const int64_t reach = width.kernel * width.dilation;
    for (; column < end; column += LANES) {
        const int64_t start = line + column * stride - width.padding;
        vi32 index = v_lane_numbers() * (int32_t)stride + (int32_t)start;
        Maxima found = no_maxima();
        v_prefetch(plane, start * (int64_t)sizeof(float) + PREFETCH_BYTES);
        ROLLED for (int64_t at = start; at < start + reach; at += width.dilation) {
            found = maxima_with(found, load_near(plane + at * sizeof(float), stride), index);
            index += (int32_t)width.dilation;
        }
        if (!store_maxima(&data, row.first + column, found, LANES)) {
            return false;
        }
    }
    return true;
}

/* Where such vectors end, if they begin at `column`. */
static inline int64_t end_inside_line(const Row *row, int64_t column) {
    const PoolAxis *width = &row->axes[2];
    if (row->depth.end - row->depth.first != 1 || row->height.end - row->height.first != 1 ||
        width->stride > 2 || column * width->stride < width->padding) {
        return column;
    }
    int64_t room = width->in + width->padding - (width->kernel - 1) * width->dilation;
    int64_t windows = min_i64(room >> (width->stride - 1), width->out) - column;
    return column + max_i64(windows, 0) / LANES * LANES;
}

static bool max_row_vector(const Pooling *pooling, const PoolData *data, int64_t item) {
    const Row row = row_at(pooling, item);
    const PoolAxis width = row.axes[2];
    const int64_t count = pooling->planes * pool_in_size(pooling);
    for (int64_t column = 0, end; column < width.out; column = end) {
        end = end_inside_line(&row, column);
        if (end > column) {
            if (!(width.stride == 1 ? max_inside_line(width, 1, *data, row, column, end)
                                    : max_inside_line(width, 2, *data, row, column, end))) {
                return false;
            }
            continue;
        }
        const int64_t start = column * width.stride - width.padding;
        const vi32 starts = v_lane_numbers() * (int32_t)width.stride + (int32_t)start;
        Maxima found = no_maxima();
        EACH_LINE(row) {
            for (int64_t tap = 0; tap < width.kernel * width.dilation; tap += width.dilation) {
                vi32 x = starts + (int32_t)tap, inside = (x >= 0) & (x < (int32_t)width.in);
                vf32 value = load_spaced(data->from, count, row.plane + line + start + tap,
                                         width.stride, inside);
                found = maxima_with(found, v_select(inside, value, v_splat(-INFINITY)),
                                    x + (int32_t)line);
            }
        }
        end = min_i64(column + LANES, width.out);
        if (!store_maxima(data, row.first + column, found, end - column)) {
            return false;
        }
    }
    return true;
}

/* Whether a row has enough windows, and its lanes' positions fit in 32 bits. */
static inline bool suits_vectors(const Pooling *pooling) {
    const PoolAxis *width = &pooling->axes[2];
    return width->kernel > 0 && width->out >= 4 && pool_in_size(pooling) < 1 << 30 &&
           width->stride + width->kernel * width->dilation < 1 << 20;
}

static ALWAYS_INLINE void max_forward(int size, const Pooling *pooling, const PoolData *data,
                                      int64_t item) {
    if (size != sizeof(float) || !suits_vectors(pooling) || !max_row_vector(pooling, data, item)) {
        max_row(size, pooling, data, item);
    }
}

static ALWAYS_INLINE void add_at_indices(int size, bool has_i32, PoolData data, int64_t in,
                                         int64_t out, int64_t plane) {
    char *to = memset(data.to + plane * in * size, 0, in * size);
#pragma GCC unroll 4
    for (int64_t at = plane * out; at < (plane + 1) * out; at++) {
        int64_t index = has_i32 ? ((LooseI32 *)data.indices)[at] : ((LooseI64 *)data.indices)[at];
        if (size == sizeof(float)) {
            ((LooseF32 *)to)[index_within(index, in)] += ((const LooseF32 *)data.from)[at];
        } else {
            ((LooseF64 *)to)[index_within(index, in)] += ((const LooseF64 *)data.from)[at];
        }
    }
}

static ALWAYS_INLINE void max_backward(int size, const Pooling *pooling, const PoolData *data,
                                       int64_t item) {
    const int64_t in = pool_in_size(pooling), out = pool_out_size(pooling);
    if (data->has_i32_indices) {
        add_at_indices(size, true, *data, in, out, item);
    } else {
        add_at_indices(size, false, *data, in, out, item);
    }
}

static inline double divisor_of(const Pooling *pooling, const Row *row, Span width) {
    const Span depth = row->depth, height = row->height;
    if (pooling->divisor != 0) {
        return (double)pooling->divisor;
    }
    return pooling->counts_padding
               ? (double)depth.padded * (double)height.padded * (double)width.padded
               : (double)((depth.end - depth.first) * (height.end - height.first) *
                          (width.end - width.first));
}

static ALWAYS_INLINE void mean_forward(int size, const Pooling *pooling, const PoolData *data,
                                       int64_t item) {
    const Row row = row_at(pooling, item);
    const PoolAxis width = row.axes[2];
    for (int64_t column = 0; column < width.out; column++) {
        Span span = pool_span(&width, column);
        double sum = 0;
        EACH_LINE(row) {
            for (int64_t at = line + span.first; at < line + span.end; at++) {
                sum += load_real(size, data->from, row.plane + at);
            }
        }
        store_real(size, data->to, row.first + column, sum / divisor_of(pooling, &row, span));
    }
}

static ALWAYS_INLINE void mean_backward(int size, const Pooling *pooling, const PoolData *data,
                                        int64_t item) {
    const int64_t in = pool_in_size(pooling), rows = pooling->axes[0].out * pooling->axes[1].out;
    const PoolAxis width = pooling->axes[2];
    char *to = data->to + item * in * size;
    memset(to, 0, in * size);
    for (int64_t index = item * rows; index < (item + 1) * rows; index++) {
        const Row row = row_at(pooling, index);
        for (int64_t column = 0; column < width.out; column++) {
            Span span = pool_span(&width, column);
            double share =
                load_real(size, data->from, row.first + column) / divisor_of(pooling, &row, span);
            EACH_LINE(row) {
                for (int64_t at = line + span.first; at < line + span.end; at++) {
                    store_real(size, to, at, load_real(size, to, at) + share);
                }
            }
        }
    }
}

static ALWAYS_INLINE void integer_row(PoolJob job, const Pooling *pooling, const PoolData *data,
                                      int64_t item) {
    const Row row = row_at(pooling, item);
    const PoolAxis width = row.axes[2];
    for (int64_t column = 0; column < width.out; column++) {
        Span span = pool_span(&width, column);
        int64_t fold = 0, index = -1, value;
        EACH_LINE(row) {
            for (int64_t at = line + span.first; at < line + span.end; at += width.dilation) {
                memcpy(&value, data->from + (row.plane + at) * sizeof value, sizeof value);
                if (job == POOL_MEAN) {
                    fold += value;
                } else if (value > fold || index < 0) {
                    fold = value;
                    index = at;
                }
            }
        }
        if (job == POOL_MEAN) {
            double size = divisor_of(pooling, &row, span);
            int64_t divisor = pooling->divisor != 0 ? pooling->divisor
                              : size < 0x1p63       ? (int64_t)size
                                                    : INT64_MAX;
            fold = divisor == -1 ? -fold : divisor == 0 ? 0 : fold / divisor;
        } else {
            store_index(data, row.first + column, index);
        }
        memcpy(data->to + (row.first + column) * sizeof fold, &fold, sizeof fold);
    }
}

static void max_integers(const Pooling *pooling, const PoolData *data, int64_t item) {
    integer_row(POOL_MAX, pooling, data, item);
}

static void mean_integers(const Pooling *pooling, const PoolData *data, int64_t item) {
    integer_row(POOL_MEAN, pooling, data, item);
}

#define DEFINE_FORM(name, type)                                                             \
    static void name##_##type(const Pooling *pooling, const PoolData *data, int64_t item) { \
        name(sizeof(type), pooling, data, item);                                            \
    }
#define DEFINE_FORMS(name) DEFINE_FORM(name, float) DEFINE_FORM(name, double)

DEFINE_FORMS(max_forward)
DEFINE_FORMS(mean_forward)
DEFINE_FORMS(max_backward)
DEFINE_FORMS(mean_backward)

const PoolKernels PER_ISA(pooling) = {
    {max_forward_float, mean_forward_float, max_backward_float, mean_backward_float},
    {max_forward_double, mean_forward_double, max_backward_double, mean_backward_double},
    {max_integers, mean_integers},
};
