/* What line kernels are written with. They compute in float32, for float32 and the half types, or
 * in float64 in a file that first defines LINES_IN_F64. Rows and columns share one code: a Vector
 * holds neighbours in a row, or one element from each of several columns. */
#pragma once

#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/f64/log.h"
#include "cpu/simd/math/log.h"
#include "engines/lines/kernel.h"

// NOLINTBEGIN(bugprone-macro-parentheses)

#define LINE_FORM(name, type)                                                                 \
    static void name##_##type(const Lines *lines, const void *options, void *const *operands, \
                              int64_t begin, int64_t end) {                                   \
        for (int64_t item = begin; item < end; item++) {                                      \
            name(type, lines, options, operands, item);                                       \
        }                                                                                     \
    }

#if defined(LINES_IN_F64)

typedef double Real;
typedef vf64 Vector;
enum { WIDTH = LANES_F64 };
#define REAL_TYPE DT_F64

#define DEFINE_LINE_KERNEL(name) \
    LINE_FORM(name, DT_F64)      \
    const LineKernel PER_ISA(lines_f64_##name) = {WIDTH, {[DT_F64] = name##_DT_F64}}

#define splat(x) v_splat_f64((double)(x))
#define choose v_select_f64
#define first_lanes(x, count, others) \
    v_select_f64((vi64)(v_lane_numbers() < (int32_t)(2 * (count))), x, others)
#define multiply_add v_fma_f64
#define square_root v_sqrt_f64
#define logarithm v_log_f64
#define exponential v_exp_f64
#define coarsened(x) (x)
#define summed_exponential v_exp_f64
#define raised_exponential v_exp_f64
#define RAISED_ONE 1.0

static ALWAYS_INLINE vf64 larger(vf64 a, vf64 b) {
    return v_select_f64(a > b, a, b);
}

static ALWAYS_INLINE vf64 across_lanes(vf64 x, vf64 (*combine)(vf64, vf64)) {
    vf64 all = splat(x[0]);
    UNROLLED for (int i = 1; i < WIDTH; i++) {
        all = combine(all, splat(x[i]));
    }
    return all;
}

typedef vf64 Total;
#define add_to_total(total, x) ((total) + (x))
#define finish_total(total, is_row, divisor, offset) \
    (((is_row) ? splat(v_reduce_sum_f64(total)) : (total)) / (divisor) + (offset))

static ALWAYS_INLINE Vector load(DType type, const void *base, int64_t at, int64_t count) {
    (void)type;
    return load_vf64((const char *)base + at * sizeof(Real), count);
}

static ALWAYS_INLINE void store(DType type, void *base, int64_t at, int64_t count, Vector x) {
    (void)type;
    store_vf64((char *)base + at * sizeof(Real), x, count);
}

#else

typedef float Real;
typedef vf32 Vector;
enum { WIDTH = LANES };
#define REAL_TYPE DT_F32

#define DEFINE_LINE_KERNEL(name)               \
    LINE_FORM(name, DT_F32)                    \
    LINE_FORM(name, DT_F16)                    \
    LINE_FORM(name, DT_BF16)                   \
    const LineKernel PER_ISA(lines_##name) = { \
        WIDTH, {[DT_F32] = name##_DT_F32, [DT_F16] = name##_DT_F16, [DT_BF16] = name##_DT_BF16}}

#define splat(x) v_splat((float)(x))
#define choose v_select
#define first_lanes(x, count, others) v_select(v_lane_numbers() < (int32_t)(count), x, others)
#define across_lanes(x, combine) v_splat(v_reduce(x, combine))
#define larger v_max
#define multiply_add v_fma
#define square_root v_sqrt
#define logarithm v_log
#define coarsened(x) ((vf32)((vu32)(x) & 0xFFFF0000)) /* its first eight bits */

/* Zero below `least`, so that masked entries take no slow path. */
static ALWAYS_INLINE vf32 exponential_from(float least, vf32 x) {
    vi32 vanishes = x < least;
    return (vf32)((vi32)v_exp((vf32)((vi32)x & ~vanishes)) & ~vanishes);
}

#define exponential(x) exponential_from(EXP_VANISHES_BELOW, x)

/* For a term of a sum of at least 1, which no subnormal number changes. */
#define summed_exponential(x) exponential_from(-87, x)

/* RAISED_ONE e^x, for x up to 0. It is never subnormal, so a quotient of two is rounded once. */
enum { RAISED_BITS = 32 };
#define RAISED_ONE ((float)(1LL << RAISED_BITS))

static ALWAYS_INLINE vf32 raised_exponential(vf32 x) {
    Exponential value = v_exp_parts(v_at_least(x, EXP_VANISHES_BELOW));
    vf32 raised = (value.fraction + 1.0F) * v_power_of_two(value.exponent + RAISED_BITS);
    return (vf32)((vi32)raised & ~(x < EXP_VANISHES_BELOW));
}

/* A Vector's lanes in float64. */
typedef struct Total {
    vf64 low, high;
} Total;

static ALWAYS_INLINE Total add_to_total(Total total, vf32 x) {
    return (Total){total.low + v_low_to_f64(x), total.high + v_high_to_f64(x)};
}

/* total / divisor + offset, rounded once. A row's total is that of all lanes. */
static ALWAYS_INLINE vf32 finish_total(Total total, bool is_row, double divisor, vf32 offset) {
    if (is_row) {
        return splat(v_reduce_sum_f64(total.low + total.high) / divisor + offset[0]);
    }
    return v_from_f64(total.low / divisor + v_low_to_f64(offset),
                      total.high / divisor + v_high_to_f64(offset));
}

static ALWAYS_INLINE Vector load(DType type, const void *base, int64_t at, int64_t count) {
    const char *from = (const char *)base + at * float_size(type);
    return count == WIDTH ? v_load_as(type, from) : v_load_partial_as(type, from, count);
}

static ALWAYS_INLINE void store(DType type, void *base, int64_t at, int64_t count, Vector x) {
    char *to = (char *)base + at * float_size(type);
    if (count == WIDTH) {
        v_store_as(type, to, x);
    } else {
        v_store_partial_as(type, to, x, count);
    }
}

#endif

static ALWAYS_INLINE Vector plus(Vector a, Vector b) {
    return a + b;
}

static ALWAYS_INLINE void prefetch(DType type, const void *base, int64_t at) {
    v_prefetch(base, at * (type == DT_F64 ? 8 : float_size(type)));
}

/* One item. Each run is `vectors` vectors, `step` apart: `whole` full ones, then `rest` lanes. */
typedef struct Line {
    bool is_row;
    int64_t start, runs, pitch;
    int64_t vectors, whole, rest, step;
    int64_t index, width; /* its lines' first number, and how many they are */
    int64_t ahead;        /* from an element to one of a later item, to prefetch */
    int64_t soon;         /* the same, to one that this pass will reach */
} Line;

static ALWAYS_INLINE Line line_at(const Lines *lines, int64_t item) {
    int64_t length = lines->length, columns = lines->columns;
    if (columns == 1) {
        return (Line){.is_row = true,
                      .start = item * lines->spacing,
                      .runs = lines->runs,
                      .pitch = lines->pitch,
                      .vectors = ceil_div(length, WIDTH),
                      .whole = length / WIDTH,
                      .rest = length % WIDTH,
                      .step = WIDTH,
                      .index = item,
                      .width = 1,
                      .ahead = max_i64(lines->spacing, 256),
                      .soon = lines->runs > 1 && length < 256 ? 4 * lines->pitch : 256};
    }
    int64_t strips = ceil_div(columns, WIDTH), outer = item / strips;
    int64_t column = item % strips * WIDTH, width = min_i64(columns - column, WIDTH);
    return (Line){.start = outer * length * columns + column,
                  .runs = 1,
                  .vectors = length,
                  .whole = width == WIDTH ? length : 0,
                  .rest = width,
                  .step = columns,
                  .index = outer * columns + column,
                  .width = width,
                  .ahead = 32,
                  .soon = 16 * columns};
}

/* From an array with a number for each line: a row's is given in every lane. */
static ALWAYS_INLINE Vector load_each(const Line *line, const void *base, int64_t index) {
    if (!line->is_row) {
        return load(REAL_TYPE, base, index, line->width);
    }
    Real x;
    memcpy(&x, (const char *)base + index * sizeof x, sizeof x);
    return splat(x);
}

static ALWAYS_INLINE void store_each(const Line *line, void *base, int64_t index, Vector x) {
    if (base != NULL && line->is_row) {
        memcpy((char *)base + index * sizeof(Real), &x, sizeof(Real));
    } else if (base != NULL) {
        store(REAL_TYPE, base, index, line->width, x);
    }
}

/* The bodies of EACH and FOLD see `at`, an element's offset, and `count`, the lanes in use. These
 * two also need `type`. */
#define GET(base) load(type, base, at, count)
#define PUT(base, x) store(type, base, at, count, x)

#define EACH(line, ...)                                             \
    for (int64_t run = 0; run < (line).runs; run++) {               \
        int64_t at = (line).start + run * (line).pitch, i = 0;      \
        ROLLED for (; i < (line).whole; i++, at += (line).step) {   \
            const int64_t count = WIDTH;                            \
            __VA_ARGS__;                                            \
        }                                                           \
        ROLLED for (; i < (line).vectors; i++, at += (line).step) { \
            const int64_t count = (line).rest;                      \
            __VA_ARGS__;                                            \
        }                                                           \
    }

/* Runs the last argument with `block` as the fold of each `size` vectors of terms in turn. `group`
 * terms are computed side by side. */
#define EACH_BLOCK(line, size, group, combine, identity, term, ...)                   \
    for (int64_t run = 0; run < (line).runs; run++) {                                 \
        int64_t at = (line).start + run * (line).pitch;                               \
        for (int64_t i = 0; i < (line).vectors;) {                                    \
            int64_t stop = min_i64(i + (size), (line).vectors);                       \
            Vector block = splat(identity);                                           \
            ROLLED for (; i + (group) <= min_i64(stop, (line).whole); i += (group)) { \
                const int64_t count = WIDTH;                                          \
                Vector part = splat(identity);                                        \
                UNROLLED for (int k = 0; k < (group); k++, at += (line).step) {       \
                    Vector next = term;                                               \
                    part = k == 0 ? next : combine(part, next);                       \
                }                                                                     \
                block = combine(block, part);                                         \
            }                                                                         \
            ROLLED for (; i < stop; i++, at += (line).step) {                         \
                const int64_t count = i < (line).whole ? WIDTH : (line).rest;         \
                block = combine(block, first_lanes(term, count, splat(identity)));    \
            }                                                                         \
            __VA_ARGS__;                                                              \
        }                                                                             \
    }

/* Combines the terms of each line. They go through subtotals, so rounding errors grow slowly. */
#define FOLD(line, group, combine, identity, term)                \
    __extension__({                                               \
        enum { BLOCK = 128 };                                     \
        Vector earlier = splat(identity);                         \
        int64_t blocks = 0;                                       \
        Vector folded = splat(identity);                          \
        EACH_BLOCK(line, BLOCK, group, combine, identity, term, { \
            folded = combine(folded, block);                      \
            if (++blocks % BLOCK == 0) {                          \
                earlier = combine(earlier, folded);               \
                folded = splat(identity);                         \
            }                                                     \
        })                                                        \
        folded = combine(earlier, folded);                        \
        (line).is_row ? across_lanes(folded, combine) : folded;   \
    })

/* The sum of each line's terms, over `divisor`, plus `offset`. Short subtotals are added up in
 * float64, so the error does not grow with the line. */
#define WIDE_SUM(line, divisor, offset, term)                                      \
    __extension__({                                                                \
        Total total = {0};                                                         \
        EACH_BLOCK(line, 16, 4, plus, 0, term, total = add_to_total(total, block)) \
        finish_total(total, (line).is_row, (double)(divisor), offset);             \
    })

#define SUM(line, term) FOLD(line, 4, plus, 0, term)
#define SUM_OF_POWERS(line, term) FOLD(line, 2, plus, 0, term)

// NOLINTEND(bugprone-macro-parentheses)
