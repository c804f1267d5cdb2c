#include "ops/convolution/kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

#define LANE_EVEN(i, unused) (2 * (i))

enum { ANY_STEP = 0, DEPTHWISE_VECTORS = 4 };

static ALWAYS_INLINE vf32 load_up_to(DType type, const void *from, int64_t count) {
    return count >= LANES ? v_load_as(type, from) : v_load_partial_as(type, from, count);
}

static ALWAYS_INLINE void store_up_to(float *to, vf32 x, int64_t count) {
    if (count >= LANES) {
        v_store(to, x);
    } else {
        v_store_partial(to, x, count);
    }
}

/* Up to LANES of the `left` elements that remain. `known` is the step, or ANY_STEP. */
static ALWAYS_INLINE vf32 load_spaced(DType type, int known, const char *from, int64_t step,
                                      int64_t left) {
    const int64_t size = float_size(type);
    if (known == 1) {
        return load_up_to(type, from, left);
    }
    if (known == 2) {
        int64_t span = 2 * left - 1;
        vf32 low = load_up_to(type, from, span);
        vf32 high = span > LANES ? load_up_to(type, from + LANES * size, span - LANES) : low;
        return __builtin_shufflevector(low, high, EACH_LANE(LANE_EVEN, 0));
    }
    char gathered[VECTOR_BYTES] = {0};
    ROLLED for (int64_t i = 0; i < min_i64(left, LANES); i++) {
        memcpy(gathered + i * size, from + i * step * size, size);
    }
    return v_load_as(type, gathered);
}

static ALWAYS_INLINE void copy_rows(DType type, int known, PatchRun run) {
    const int64_t size = float_size(type), from_row = run.from_row * size;
    float *to = run.to + run.lead;
    ROLLED for (int64_t row = 0; row < run.rows; row++, to += run.to_row) {
        const char *from = run.from + row * from_row;
        ROLLED for (int64_t at = 0; at < run.count; at += LANES) {
            const char *first = from + at * run.step * size;
            v_prefetch(first, run.ahead * size);
            store_up_to(to + at, load_spaced(type, known, first, run.step, run.count - at),
                        run.count - at);
        }
    }
}

static ALWAYS_INLINE void zero_columns(const PatchRun *run, int64_t begin, int64_t end) {
    ROLLED for (int64_t at = begin; at < end; at += LANES) {
        ROLLED for (int64_t row = 0; row < run->rows; row++) {
            store_up_to(run->to + row * run->to_row + at, (vf32){0}, end - at);
        }
    }
}

static ALWAYS_INLINE void gather(DType type, PatchRun run) {
    if (run.step == 1 || run.count <= 1) {
        copy_rows(type, 1, run);
    } else if (run.step == 2) {
        copy_rows(type, 2, run);
    } else {
        copy_rows(type, ANY_STEP, run);
    }
    zero_columns(&run, 0, run.lead);
    zero_columns(&run, run.lead + run.count, run.length);
}

static void gather_f32(const PatchRun *run) {
    gather(DT_F32, *run);
}

static void gather_f16(const PatchRun *run) {
    gather(DT_F16, *run);
}

static void gather_bf16(const PatchRun *run) {
    gather(DT_BF16, *run);
}

#define EACH_TAP(box)                                        \
    ROLLED for (int64_t i = 0; i < (box).counts[0]; i++)     \
        ROLLED for (int64_t j = 0; j < (box).counts[1]; j++) \
            ROLLED for (int64_t k = 0; k < (box).counts[2]; k++)
#define TAP_OFFSET(strides) (i * (strides)[0] + j * (strides)[1] + k * (strides)[2])

/* `vectors` vectors of channels from `at`, each of `lanes` lanes. */
static ALWAYS_INLINE void weigh_channels(int vectors, int64_t lanes, int64_t at, const TapBox *box,
                                         const float *image, const float *filter, const float *bias,
                                         float *to) {
    vf32 sums[DEPTHWISE_VECTORS];
    UNROLLED for (int64_t part = 0; part < vectors; part++) {
        sums[part] = bias != NULL ? load_up_to(DT_F32, bias + at + part * LANES, lanes) : (vf32){0};
    }
    EACH_TAP(*box) {
        const float *x = image + at + TAP_OFFSET(box->image_strides);
        const float *w = filter + at + TAP_OFFSET(box->filter_strides);
        UNROLLED for (int64_t part = 0; part < vectors; part++) {
            sums[part] = v_fma(load_up_to(DT_F32, x + part * LANES, lanes),
                               load_up_to(DT_F32, w + part * LANES, lanes), sums[part]);
        }
    }
    UNROLLED for (int64_t part = 0; part < vectors; part++) {
        store_up_to(to + at + part * LANES, sums[part], lanes);
    }
}

static void depthwise(const TapBox *box, const float *image, const float *filter, const float *bias,
                      float *to) {
    const int64_t block = (int64_t)DEPTHWISE_VECTORS * LANES;
    int64_t at = 0;
    for (; at + block <= box->channels; at += block) {
        weigh_channels(DEPTHWISE_VECTORS, LANES, at, box, image, filter, bias, to);
    }
    for (; at < box->channels; at += LANES) {
        weigh_channels(1, box->channels - at, at, box, image, filter, bias, to);
    }
}

static void depthwise_gradient(const TapBox *given, const float *image, const float *grad,
                               float *filter) {
    const TapBox box = *given;
    EACH_TAP(box) {
        const float *x = image + TAP_OFFSET(box.image_strides);
        float *w = filter + TAP_OFFSET(box.filter_strides);
        for (int64_t at = 0; at < box.channels; at += LANES) {
            int64_t left = box.channels - at;
            vf32 sum = v_fma(load_up_to(DT_F32, x + at, left), load_up_to(DT_F32, grad + at, left),
                             load_up_to(DT_F32, w + at, left));
            store_up_to(w + at, sum, left);
        }
    }
}

const ConvolutionKernels PER_ISA(convolution_kernels) = {
    .gather = {[DT_F32] = gather_f32, [DT_F16] = gather_f16, [DT_BF16] = gather_bf16},
    .depthwise = depthwise,
    .depthwise_gradient = depthwise_gradient,
};
