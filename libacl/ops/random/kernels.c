#include "ops/random/kernels.h"

#include "cpu/simd/math/log.h"
#include "cpu/simd/math/trig.h"
#include "cpu/simd/wide_multiply.h"

/* Philox's multipliers and key steps: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as
 * easy as 1, 2, 3", 2011. */
static const uint32_t MULTIPLIERS[2] = {0xD2511F53, 0xCD9E8D57};
static const uint32_t KEY_STEPS[2] = {0x9E3779B9, 0xBB67AE85};

/* A counter's four words are in the low halves of four vectors' 64-bit lanes. */
enum { ROUNDS = 10, COUNTERS = LANES / 2, CHAINS = 2, STEP_WORDS = 4 * COUNTERS * CHAINS };

static ALWAYS_INLINE vu32 join_halves(vu64 low, vu64 high) {
    return (vu32)((low & UINT32_MAX) | high << 32);
}

static void make_words(Sequence sequence, int64_t first, int64_t count, uint32_t *out) {
    vu64 keys[ROUNDS][2], lanes = {0};
    UNROLLED for (int round = 0; round < ROUNDS; round++) {
        keys[round][0] = (vu64){0} + (sequence.seed + (uint64_t)round * KEY_STEPS[0]);
        keys[round][1] = (vu64){0} + ((sequence.seed >> 32) + (uint64_t)round * KEY_STEPS[1]);
    }
    /* The order that the zip below undoes. */
    UNROLLED for (int i = 0; i < COUNTERS; i++) {
        lanes[i] = i / 2 + i % 2 * (COUNTERS / 2);
    }
    const vu64 offset = (vu64){0} + sequence.offset;
    count = round_up(count, WORD_GROUP);
    for (int64_t at = 0; at < count; at += STEP_WORDS) {
        vu64 a[CHAINS], b[CHAINS], c[CHAINS], d[CHAINS];
        UNROLLED for (int64_t i = 0; i < CHAINS; i++) {
            a[i] = lanes + ((uint64_t)(first + at) / 4 + (uint64_t)i * COUNTERS);
            b[i] = a[i] >> 32;
            c[i] = offset;
            d[i] = offset >> 32;
        }
        UNROLLED for (int round = 0; round < ROUNDS; round++) {
            UNROLLED for (int i = 0; i < CHAINS; i++) {
                vu64 of_a = v_multiply_wide(a[i], MULTIPLIERS[0]);
                vu64 of_c = v_multiply_wide(c[i], MULTIPLIERS[1]);
                a[i] = (of_c >> 32) ^ (b[i] ^ keys[round][0]);
                c[i] = (of_a >> 32) ^ (d[i] ^ keys[round][1]);
                b[i] = of_c;
                d[i] = of_a;
            }
        }
        UNROLLED for (int64_t i = 0; i < CHAINS; i++) {
            vu32 words[2];
            v_zip_quads(8, join_halves(a[i], b[i]), join_halves(c[i], d[i]), words);
            v_store_i32(out + at + 2 * i * LANES, (vi32)words[0]);
            v_store_i32(out + at + (2 * i + 1) * LANES, (vi32)words[1]);
        }
    }
}

/* Stores the vector that starts at element `at`, of `count` in all. */
static ALWAYS_INLINE void store_within(DType dtype, void *out, int64_t at, int64_t count, vf32 x) {
    char *to = (char *)out + at * float_size(dtype);
    if (at + LANES <= count) {
        v_store_as(dtype, to, x);
    } else {
        v_store_partial_as(dtype, to, x, count - at);
    }
}

/* From 0 to below 1. */
static ALWAYS_INLINE vf32 load_fraction(const uint32_t *words) {
    return v_from_i32((vi32)((vu32)v_load_i32(words) >> 8)) * 0x1p-24F;
}

/* Nothing is fused, so that every instruction set gives the same bits. */
// NOLINTNEXTLINE(readability-non-const-parameter)
static void spread_uniform(const Spread *spread, uint32_t *words, int64_t count, void *out) {
    const DType dtype = spread->dtype;
    const float shift = (float)spread->shift, scale = (float)spread->scale;
    const float lowest = (float)spread->lowest, highest = (float)spread->highest;
    for (int64_t at = 0; at < count; at += LANES) {
        vf32 x = load_fraction(words + at) * scale + shift;
        store_within(dtype, out, at, count, v_at_most(v_at_least(x, lowest), highest));
    }
}

/* Box and Muller's method. A group's first half gives radii, and its second half angles. */
static void spread_normal(const Spread *spread, uint32_t *words, int64_t count, void *out) {
    const DType dtype = spread->dtype;
    const float shift = (float)spread->shift, scale = (float)spread->scale;
    for (int64_t group = 0; group < count; group += WORD_GROUP) {
        for (int64_t at = group; at < group + WORD_GROUP / 2; at += LANES) {
            uint32_t *first = words + at, *second = first + WORD_GROUP / 2;
            vf32 u = (v_from_i32((vi32)((vu32)v_load_i32(first) >> 1)) + 0.5F) * 0x1p-31F;
            vf32 radius = v_sqrt(v_log_corrected(v_log_parts_normal(u), v_splat(0)) * -2.0F);
            /* The top two bits choose a quadrant, and the others an angle about its axis. */
            vu32 turn = (vu32)v_load_i32(second);
            vf32 rest = v_from_i32((vi32)(turn << 2)) * (float)(M_PI_4 * 0x1p-31);
            v_store(first, radius * v_sine_of((Angle){rest, (turn >> 30) + 1}));
            v_store(second, radius * v_sine_of((Angle){rest, turn >> 30}));
        }
    }
    for (int64_t at = 0; at < count; at += LANES) {
        store_within(dtype, out, at, count, v_load(words + at) * scale + shift);
    }
}

/* Each element has a 32-bit number, and is dropped if that is below the threshold. The numbers are
 * drawn a bit at a time from the top, for the whole group at once. Each bit settles half of the
 * elements that are still open, so that about 12 of the 32 are ever drawn. */
static void make_mask_group(Sequence sequence, int64_t group, uint64_t threshold, void *out) {
    enum { PLANE = MASK_GROUP_BYTES / 4, VECTORS = PLANE / LANES, FIRST_BITS = 12, MORE_BITS = 4 };
    vi32 kept[VECTORS], open[VECTORS];
    UNROLLED for (int i = 0; i < VECTORS; i++) {
        kept[i] = v_splat_i32(0);
        open[i] = v_splat_i32(threshold > UINT32_MAX ? 0 : -1);
    }
    uint32_t words[FIRST_BITS * PLANE], rest = (uint32_t)threshold;
    for (int64_t done = 0, bits = FIRST_BITS; rest != 0; done += bits, bits = MORE_BITS) {
        make_words(sequence, (group * 32 + done) * PLANE, bits * PLANE, words);
        vi32 any_open = {0};
        for (int64_t bit = 0; bit < bits; bit++, rest <<= 1) {
            vi32 limit = v_splat_i32((int32_t)rest >> 31);
            any_open = v_splat_i32(0);
            UNROLLED for (int64_t i = 0; i < VECTORS; i++) {
                vi32 drawn = v_load_i32(words + bit * PLANE + i * LANES);
                kept[i] |= open[i] & drawn & ~limit;
                open[i] &= ~(drawn ^ limit);
                any_open |= open[i];
            }
        }
        if (!v_any(any_open != 0)) {
            break;
        }
    }
    UNROLLED for (int64_t i = 0; i < VECTORS; i++) {
        v_store_i32((char *)out + i * VECTOR_BYTES, kept[i] | open[i]);
    }
}

static ALWAYS_INLINE vf32 mask_factors(const uint8_t *mask, uint64_t at, int64_t lanes,
                                       float scale) {
    int32_t bits = mask[at / 8] >> at % 8;
    if (lanes > 8) {
        bits |= mask[at / 8 + 1] << 8;
    }
    return (vf32)(((v_splat_i32(1) << v_lane_numbers() & bits) != 0) & (vi32)v_splat(scale));
}

static ALWAYS_INLINE void apply_mask_as(DType dtype, int64_t count, char *out, const char *in,
                                        const uint8_t *mask, float scale) {
    const int64_t size = float_size(dtype);
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        v_prefetch(in, at * size + PREFETCH_BYTES);
        v_prefetch(out, at * size + PREFETCH_BYTES);
        vf32 x = v_load_as(dtype, in + at * size);
        v_store_as(dtype, out + at * size, x * mask_factors(mask, at, LANES, scale));
    }
    if (at < count) {
        int64_t rest = count - at;
        vf32 x = v_load_partial_as(dtype, in + at * size, rest);
        v_store_partial_as(dtype, out + at * size, x * mask_factors(mask, at, rest, scale), rest);
    }
}

static void apply_mask(DType dtype, int64_t count, void *out, const void *in, const uint8_t *mask,
                       float scale) {
    if (dtype == DT_F32) {
        apply_mask_as(DT_F32, count, out, in, mask, scale);
    } else if (dtype == DT_F16) {
        apply_mask_as(DT_F16, count, out, in, mask, scale);
    } else {
        apply_mask_as(DT_BF16, count, out, in, mask, scale);
    }
}

const RandomKernels PER_ISA(random_kernels) = {make_words, spread_uniform, spread_normal,
                                               make_mask_group, apply_mask};
