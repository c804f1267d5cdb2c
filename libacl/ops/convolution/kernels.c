#include "ops/convolution/kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"
#include "engines/gemm/matrix.h"

#define LANE_EVEN(i, unused) (2 * (i))

enum {
    ANY_STEP = 0,
    DEPTHWISE_VECTORS = 4,
    BUFFER_ROWS = 16,
    BUFFER_ROW = GATHERED_COLUMNS + 2 * GEMM_ALIGNMENT,
};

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

static ALWAYS_INLINE float load_one(DType type, const char *from) {
    if (type == DT_F32) {
        float value;
        memcpy(&value, from, sizeof value);
        return value;
    }
    uint16_t bits;
    memcpy(&bits, from, sizeof bits);
    return v_from_half(type, (vhalf){bits})[0];
}

/* The first `count` of LANES elements that are 1 or 2 apart, and then zeros. */
static ALWAYS_INLINE vf32 load_spaced(DType type, int step, const char *from, int64_t count) {
    if (step == 1) {
        return load_up_to(type, from, count);
    }
    int64_t span = 2 * count - 1;
    vf32 low = load_up_to(type, from, span), high = {0};
    if (span > LANES) {
        high = load_up_to(type, from + LANES * float_size(type), span - LANES);
    }
    return __builtin_shufflevector(low, high, EACH_LANE(LANE_EVEN, 0));
}

/* Gives the column up to which it wrote; any past the run are zero. `known` is the step, or
 * ANY_STEP. */
static ALWAYS_INLINE int64_t copy_run(DType type, int known, const Gathering *job, const char *from,
                                      int64_t rows, PatchRun run, float *buffer) {
    const int64_t size = float_size(type), from_row = job->from_row * size;
    const int64_t ahead = job->ahead * size, step = (known == ANY_STEP ? job->step : known) * size;
    from += run.offset * size;
    buffer += run.column;
    if (known == ANY_STEP) {
        ROLLED for (int64_t at = 0; at < run.count; at++, from += step) {
            v_prefetch(from, ahead);
            ROLLED for (int64_t row = 0; row < rows; row++) {
                buffer[row * BUFFER_ROW + at] = load_one(type, from + row * from_row);
            }
        }
        return run.column + run.count;
    }
    const int64_t at = (run.count - 1) / LANES * LANES;
    ROLLED for (int64_t row = 0; at > 0 && row < rows; row++) {
        const char *next = from + row * from_row;
        ROLLED for (int64_t i = 0; i < at; i += LANES, next += LANES * step) {
            v_prefetch(next, ahead);
            v_store(buffer + row * BUFFER_ROW + i, load_spaced(type, known, next, LANES + 1));
        }
    }
    from += at * step;
    ROLLED for (int64_t row = 0; row < rows; row++) {
        v_prefetch(from, row * from_row + ahead);
        v_store(buffer + row * BUFFER_ROW + at,
                load_spaced(type, known, from + row * from_row, run.count - at));
    }
    return run.column + at + LANES;
}

static ALWAYS_INLINE void zero_columns(float *buffer, int64_t rows, int64_t begin, int64_t end) {
    ROLLED for (int64_t at = begin; at < end; at += LANES) {
        ROLLED for (int64_t row = 0; row < rows; row++) {
            v_store(buffer + row * BUFFER_ROW + at, (vf32){0});
        }
    }
}

static ALWAYS_INLINE void copy_columns(int64_t rows, int64_t count, float *to, int64_t to_row,
                                       const float *buffer) {
    int64_t at = 0;
    ROLLED for (; at + 2 * (int64_t)LANES <= count; at += 2 * (int64_t)LANES) {
        ROLLED for (int64_t row = 0; row < rows; row++) {
            v_store(to + row * to_row + at, v_load(buffer + row * BUFFER_ROW + at));
            v_store(to + row * to_row + at + LANES, v_load(buffer + row * BUFFER_ROW + at + LANES));
        }
    }
    ROLLED for (; at < count; at += LANES) {
        ROLLED for (int64_t row = 0; row < rows; row++) {
            store_up_to(to + row * to_row + at, v_load(buffer + row * BUFFER_ROW + at), count - at);
        }
    }
}

/* Rows are put together from left to right in a buffer, where a store may run past its end. Partial
 * stores into the panels would take several times as long. */
static ALWAYS_INLINE void gather_rows(DType type, int known, const Gathering *given) {
    _Alignas(CACHE_LINE_BYTES) float buffer[BUFFER_ROWS * BUFFER_ROW];
    v_store(buffer, (vf32){0}); /* the analyser cannot see that every column is set */
    const Gathering job = *given;
    for (int64_t first = 0; first < job.rows; first += BUFFER_ROWS) {
        const int64_t rows = min_i64(BUFFER_ROWS, job.rows - first);
        const char *from = job.from + first * job.from_row * float_size(type);
        int64_t done = 0;
        for (const PatchRun *run = job.runs; run < job.runs + job.run_count; run++) {
            zero_columns(buffer, rows, done, run->column);
            done = copy_run(type, known, &job, from, rows, *run, buffer);
        }
        zero_columns(buffer, rows, done, job.columns);
        float *panel = job.to + first * job.to_row;
        for (int64_t at = 0; at < job.columns; at += job.panel_width, panel += job.panel_floats) {
            copy_columns(rows, min_i64(job.panel_width, job.columns - at), panel, job.to_row,
                         buffer + at);
        }
    }
}

#define DEFINE_GATHER(name, type)             \
    static void name(const Gathering *job) {  \
        if (job->step == 1) {                 \
            gather_rows(type, 1, job);        \
        } else if (job->step == 2) {          \
            gather_rows(type, 2, job);        \
        } else {                              \
            gather_rows(type, ANY_STEP, job); \
        }                                     \
    }

DEFINE_GATHER(gather_f32, DT_F32)
DEFINE_GATHER(gather_f16, DT_F16)
DEFINE_GATHER(gather_bf16, DT_BF16)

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
