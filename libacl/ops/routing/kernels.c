#include "ops/routing/kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

enum { CHAINS = 4, BLOCK = CHAINS * LANES };

static ALWAYS_INLINE vf32 load(DType type, const char *row, int64_t at, int64_t width) {
    row += at * float_size(type);
    return width - at >= LANES ? v_load_as(type, row) : v_load_partial_as(type, row, width - at);
}

static ALWAYS_INLINE void add(DType type, char *sums, const char *row, const char *factors,
                              float weight, int64_t width) {
    for (int64_t at = 0; at < width; at += LANES) {
        vf32 x = load(type, row, at, width);
        vf32 sum = v_fma(factors != NULL ? x * load(type, factors, at, width) : x, v_splat(weight),
                         load(DT_F32, sums, at, width));
        if (width - at >= LANES) {
            v_store(sums + at * 4, sum);
        } else {
            v_store_partial(sums + at * 4, sum, width - at);
        }
    }
}

/* Two vectors of a row. Of bfloat16 they are the even and the odd elements, which need no shuffle.
 */
static ALWAYS_INLINE void add_pair(DType type, const char *from, vf32 weight, vf32 sums[2]) {
    vu32 bits = (vu32)v_load(from);
    vf32 first = type == DT_BF16 ? (vf32)(bits << 16) : v_load_as(type, from);
    vf32 second = type == DT_BF16 ? (vf32)(bits & 0xFFFF0000U)
                                  : v_load_as(type, from + LANES * float_size(type));
    sums[0] = v_fma(first, weight, sums[0]);
    sums[1] = v_fma(second, weight, sums[1]);
}

static ALWAYS_INLINE void put_in_order(DType type, vf32 pair[2]) {
    if (type == DT_BF16) {
        vf32 even = pair[0], odd = pair[1];
        pair[0] = __builtin_shufflevector(even, odd, EACH_LANE(LANE_ZIP, 0));
        pair[1] = __builtin_shufflevector(even, odd, EACH_LANE(LANE_ZIP, LANES / 2));
    }
}

/* Keeps a block's sums in registers while it passes over the terms. */
static ALWAYS_INLINE void sum(DType type, char *to, DType to_type, const char *start,
                              const WeightedRow *terms, int count, int64_t width) {
    /* The later rows are fetched one after another, as memory gives them fastest. */
    int64_t at = 0, fetched = 0, fetched_term = 0, size = float_size(type);
    for (; at + BLOCK <= width; at += BLOCK) {
        const char *later = count > 0 ? terms[fetched_term].later : NULL;
        vf32 sums[CHAINS] = {0};
        for (int term = 0; term < count; term++) {
            for (int64_t line = 0; later != NULL && line < BLOCK * size; line += 64) {
                v_prefetch(later, (fetched + term * (int64_t)BLOCK) * size + line);
            }
            UNROLLED for (int64_t i = 0; i < CHAINS; i += 2) {
                add_pair(type, terms[term].row + (at + i * LANES) * size,
                         v_splat(terms[term].weight), &sums[i]);
            }
        }
        fetched += count * (int64_t)BLOCK;
        if (fetched >= width) {
            fetched = 0;
            fetched_term = min_i64(fetched_term + 1, count - 1);
        }
        UNROLLED for (int64_t i = 0; i < CHAINS; i += 2) {
            put_in_order(type, &sums[i]);
        }
        UNROLLED for (int64_t i = 0; i < CHAINS; i++) {
            int64_t column = at + i * LANES;
            v_store_as(to_type, to + column * float_size(to_type),
                       start != NULL ? sums[i] + v_load(start + column * 4) : sums[i]);
        }
    }
    for (; at < width; at += LANES) {
        vf32 total = start != NULL ? load(DT_F32, start, at, width) : v_splat(0);
        for (int term = 0; term < count; term++) {
            total =
                v_fma(load(type, terms[term].row, at, width), v_splat(terms[term].weight), total);
        }
        v_store_partial_as(to_type, to + at * float_size(to_type), total,
                           min_i64(width - at, LANES));
    }
}

static ALWAYS_INLINE float dot(DType type, const char *left, const char *right, int64_t width) {
    vf32 sums[CHAINS] = {0};
    int64_t at = 0;
    for (; at + BLOCK <= width; at += BLOCK) {
        UNROLLED for (int64_t i = 0; i < CHAINS; i++) {
            int64_t offset = (at + i * LANES) * float_size(type);
            sums[i] =
                v_fma(v_load_as(type, left + offset), v_load_as(type, right + offset), sums[i]);
        }
    }
    for (; at < width; at += LANES) {
        sums[0] = v_fma(load(type, left, at, width), load(type, right, at, width), sums[0]);
    }
    UNROLLED for (int i = 1; i < CHAINS; i++) {
        sums[0] += sums[i];
    }
    return v_reduce_sum(sums[0]);
}

static float top(const char *row, int64_t width, bool adds_second) {
    vf32 none = v_splat(-__builtin_inff()), first = none, second = none;
    for (int64_t at = 0; at < width; at += LANES) {
        vi32 is_inside = v_lane_numbers() < v_splat_i32((int32_t)min_i64(width - at, LANES));
        vf32 x = v_select(is_inside, load(DT_F32, row, at, width), none);
        second = v_max(second, v_min(first, x));
        first = v_maximum(first, x);
    }
    float largest = v_reduce_max(first);
    if (!adds_second) {
        return largest;
    }
    vi32 is_largest = first == largest;
    bool is_tied = v_reduce_sum(v_from_i32(is_largest)) < -1;
    return largest + (is_tied ? largest : v_reduce_max(v_select(is_largest, second, first)));
}

#define DEFINE_FOR_TYPE(type)                                                                    \
    static void add_##type(char *sums, const char *row, const char *factors, float weight,       \
                           int64_t width) {                                                      \
        add(type, sums, row, factors, weight, width);                                            \
    }                                                                                            \
    static void sum_##type(char *to, DType to_type, const char *start, const WeightedRow *terms, \
                           int count, int64_t width) {                                           \
        sum(type, to, to_type, start, terms, count, width);                                      \
    }                                                                                            \
    static float dot_##type(const char *left, const char *right, int64_t width) {                \
        return dot(type, left, right, width);                                                    \
    }

DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

const TokenKernels PER_ISA(token_kernels) = {
    {
        [DT_F32] = {add_DT_F32, sum_DT_F32, dot_DT_F32},
        [DT_F16] = {add_DT_F16, sum_DT_F16, dot_DT_F16},
        [DT_BF16] = {add_DT_BF16, sum_DT_BF16, dot_DT_BF16},
    },
    top};
