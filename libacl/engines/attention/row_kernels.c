#include "engines/attention/row_kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

enum { ROWS_AHEAD = 12 };

static ALWAYS_INLINE vf32 load_up_to(DType type, const char *from, int64_t count) {
    return count >= LANES ? v_load_as(type, from) : v_load_partial_as(type, from, count);
}

static ALWAYS_INLINE vi32 load_int8(const char *row, int64_t at, int64_t count) {
    if (count >= LANES) {
        return v_load_i8(row + at);
    }
    int8_t rest[LANES] = {0};
    memcpy(rest, row + at, (size_t)count);
    return v_load_i8(rest);
}

static ALWAYS_INLINE vi32 load_int4(const char *row, int64_t at, int64_t count) {
    int32_t low, high = 0;
    memcpy(&low, row + at / 8 * 4, sizeof low);
    if (LANES > 8 && count > 8) {
        memcpy(&high, row + at / 8 * 4 + 4, sizeof high);
    }
    vi32 is_low = v_lane_numbers() < 8, within = (v_lane_numbers() + (int32_t)(at % 8)) & 7;
    vi32 words = (v_splat_i32(low) & is_low) | (v_splat_i32(high) & ~is_low);
    return (vi32)((vu32)words << (vu32)(28 - 4 * within)) >> 28;
}

static ALWAYS_INLINE vf32 load_factor(const char *row, bool varies, int64_t at, int64_t count) {
    if (varies) {
        return load_up_to(DT_F32, row + at * (int64_t)sizeof(float), count);
    }
    float value;
    memcpy(&value, row, sizeof value);
    return v_splat(value);
}

static void dequantize(int64_t rows, const Matrix *from, const Matrix *scale, const Matrix *offset,
                       const FloatRows *to) {
    const bool is_int8 = from->dtype == DT_I8;
    const bool scale_varies = scale->column_stride != 0, offset_varies = offset->column_stride != 0;
    const int64_t width = to->width, step = from->row_stride * (is_int8 ? 1 : 4);
    for (int64_t row = 0; row < rows; row++) {
        const char *values = (const char *)from->data + row * step;
        const char *scales = (const char *)scale->data + row * scale->row_stride * 4;
        const char *offsets = (const char *)offset->data + row * offset->row_stride * 4;
        float *own = to->data + row * to->stride;
        for (int64_t line = 0; line < (is_int8 ? width : width / 2); line += CACHE_LINE_BYTES) {
            v_prefetch(values, ROWS_AHEAD * step + line);
        }
        for (int64_t at = 0; at < width; at += LANES) {
            int64_t count = width - at;
            vi32 x = is_int8 ? load_int8(values, at, count) : load_int4(values, at, count);
            v_store(own + at, (__builtin_convertvector(x, vf32) +
                               load_factor(offsets, offset_varies, at, count)) *
                                  load_factor(scales, scale_varies, at, count));
        }
    }
}

static void blend(int64_t count, const void *const *rows, const float *weights, DType dtype,
                  int64_t width, void *to, DType to_dtype) {
    for (int64_t at = 0; at < width; at += LANES) {
        vf32 sum = {0};
        for (int64_t i = 0; i < count; i++) {
            vf32 x = load_up_to(dtype, (const char *)rows[i] + at * float_size(dtype), width - at);
            sum = v_fma(x, v_splat(weights[i]), sum);
        }
        char *own = (char *)to + at * float_size(to_dtype);
        if (width - at >= LANES) {
            v_store_as(to_dtype, own, sum);
        } else {
            v_store_partial_as(to_dtype, own, sum, width - at);
        }
    }
}

const RowKernels PER_ISA(attention_row_kernels) = {dequantize, blend};
