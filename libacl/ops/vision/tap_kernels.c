#include "ops/vision/tap_kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

enum { AT_ONCE = 4, WIDE = AT_ONCE * LANES };

static ALWAYS_INLINE vf32 load(const LooseF32 *from, int64_t count) {
    return count == LANES ? v_load(from) : v_load_partial(from, count);
}

static ALWAYS_INLINE void store(LooseF32 *to, vf32 x, int64_t count) {
    if (count == LANES) {
        v_store(to, x);
    } else {
        v_store_partial(to, x, count);
    }
}

/* For `vectors` neighbouring vectors of `count` channels each. */
static ALWAYS_INLINE void blend(const Taps *taps, const LooseF32 *image, int vectors, int64_t count,
                                vf32 *sums) {
    for (int64_t i = 0; i < taps->row_count; i++) {
        for (int64_t j = 0; j < taps->column_count; j++) {
            const LooseF32 *from = image + taps->rows[i].offset + taps->columns[j].offset;
            vf32 weight = v_splat(taps->rows[i].weight * taps->columns[j].weight);
            for (int64_t v = 0; v < vectors; v++) {
                sums[v] = v_fma(load(from + v * LANES, count), weight, sums[v]);
            }
        }
    }
}

static void gather(const Taps *taps, const LooseF32 *image, LooseF32 *pixel) {
    int64_t at = 0;
    for (; at + WIDE <= taps->channels; at += WIDE) {
        vf32 sums[AT_ONCE] = {0};
        blend(taps, image + at, AT_ONCE, LANES, sums);
        for (int64_t v = 0; v < AT_ONCE; v++) {
            v_store(pixel + at + v * LANES, sums[v]);
        }
    }
    for (; at < taps->channels; at += LANES) {
        int64_t count = min_i64(taps->channels - at, LANES);
        vf32 sum = v_splat(0);
        blend(taps, image + at, 1, count, &sum);
        store(pixel + at, sum, count);
    }
}

static void scatter(const Taps *taps, const LooseF32 *pixel, LooseF32 *image) {
    const int64_t channels = taps->channels;
    for (int64_t i = 0; i < taps->row_count; i++) {
        for (int64_t j = 0; j < taps->column_count; j++) {
            LooseF32 *to = image + taps->rows[i].offset + taps->columns[j].offset;
            vf32 weight = v_splat(taps->rows[i].weight * taps->columns[j].weight);
            for (int64_t at = 0; at < channels; at += LANES) {
                int64_t count = min_i64(channels - at, LANES);
                store(to + at, v_fma(load(pixel + at, count), weight, load(to + at, count)), count);
            }
        }
    }
}

static float dot(const Taps *taps, const LooseF32 *image, const LooseF32 *pixel) {
    vf32 total = v_splat(0);
    for (int64_t at = 0; at < taps->channels; at += LANES) {
        int64_t count = min_i64(taps->channels - at, LANES);
        vf32 sum = v_splat(0);
        blend(taps, image + at, 1, count, &sum);
        total = v_fma(sum, load(pixel + at, count), total);
    }
    return v_reduce_sum(total);
}

const TapKernels PER_ISA(tap_kernels) = {gather, scatter, dot};
