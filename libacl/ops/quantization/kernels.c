#include "ops/quantization/kernels.h"

#include "base/util.h"
#include "cpu/simd/small_integers.h"
#include "ops/quantization/lanes.h"

/* A block narrows to one whole vector of bytes. */
enum { VECTORS = 4, BLOCK = VECTORS * LANES };

#define EACH_VECTOR(i, vectors) UNROLLED for (int64_t i = 0; (i) < (vectors); (i)++)

static ALWAYS_INLINE void load_terms(int vectors, Term term, int64_t at, int64_t left, vf32 *to) {
    if (term.each != NULL) {
        EACH_VECTOR(i, vectors) {
            to[i] = load_reals(DT_F32, term.each, at + i * LANES, left);
        }
    } else {
        EACH_VECTOR(i, vectors) {
            to[i] = v_splat(term.all);
        }
    }
}

static ALWAYS_INLINE void load_products(DType type, int vectors, const void *run, Term factor,
                                        int64_t at, int64_t left, vf32 *x) {
    load_terms(vectors, factor, at, left, x);
    EACH_VECTOR(i, vectors) {
        x[i] *= load_reals(type, run, at + i * LANES, left);
    }
}

static ALWAYS_INLINE ValueRange range_of(DType type, RealRun run, Term factor) {
    vf32 low = v_splat(__builtin_inff()), high = -low, x[VECTORS];
    vi32 is_nan = {0};
    int64_t at = 0;
    for (; at + BLOCK <= run.count; at += BLOCK) {
        v_prefetch(run.values, at * float_size(type) + PREFETCH_BYTES);
        load_products(type, VECTORS, run.values, factor, at, LANES, x);
        low = v_min(low, v_min(v_min(x[0], x[1]), v_min(x[2], x[3])));
        high = v_max(high, v_max(v_max(x[0], x[1]), v_max(x[2], x[3])));
        is_nan |= v_is_nan(x[0]) | v_is_nan(x[1]) | v_is_nan(x[2]) | v_is_nan(x[3]);
    }
    for (; at < run.count; at += LANES) {
        load_products(type, 1, run.values, factor, at, run.count - at, x);
        x[0] = v_select(v_lane_numbers() < (int32_t)(run.count - at), x[0], v_splat(x[0][0]));
        low = v_min(low, x[0]);
        high = v_max(high, x[0]);
        is_nan |= v_is_nan(x[0]);
    }
    return v_any(is_nan) ? (ValueRange){__builtin_nanf(""), __builtin_nanf("")}
                         : (ValueRange){v_reduce(low, v_min), v_reduce(high, v_max)};
}

static ValueRange range(RealRun x, Term factor) {
    return x.count > 0 ? WITH_REAL_TYPE(x.dtype, range_of, x, factor) : (ValueRange){0, 0};
}

/* The limits are those of the integers. The highest int32 is no float, and is mended afterwards. */
static ALWAYS_INLINE void saturate_and_store(DType dtype, int vectors, const vf32 *x, char *out,
                                             int64_t at, int64_t count) {
    const float low = dtype == DT_I8 ? -128 : dtype == DT_I4 ? -8 : dtype == DT_U8 ? 0 : -0x1p31F;
    const float high = dtype == DT_I8   ? 127
                       : dtype == DT_I4 ? 7
                       : dtype == DT_U8 ? 255
                                        : 0x1p31F - 128;
    int32_t levels[BLOCK];
    EACH_VECTOR(i, vectors) {
        vf32 number = (vf32)((vi32)x[i] & ~v_is_nan(x[i]));
        vi32 level = v_to_i32(v_min(v_splat(high), v_max(v_splat(low), number)));
        v_store_i32(levels + i * LANES, dtype == DT_I32 ? level | ((number > high) & 127) : level);
    }
    if (dtype == DT_I32) {
        memcpy(out + at * 4, levels, (size_t)count * 4);
        return;
    }
    uint8_t bytes[BLOCK];
    if (dtype == DT_I4) {
        for (int64_t i = 0; i < vectors * LANES / 2; i++) {
            bytes[i] = (uint8_t)((levels[2 * i] & 15) | (levels[2 * i + 1] & 15) << 4);
        }
        copy_short(out + at / 2, bytes, count / 2);
    } else {
        for (int i = 0; i < vectors * LANES; i++) {
            bytes[i] = (uint8_t)levels[i];
        }
        copy_short(out + at, bytes, count);
    }
}

static ALWAYS_INLINE bool is_zero(Term term) {
    return term.each == NULL && term.all == 0;
}

static ALWAYS_INLINE void add_terms(int vectors, Term term, int64_t at, int64_t left, vf32 *x) {
    if (!is_zero(term)) {
        vf32 terms[VECTORS];
        load_terms(vectors, term, at, left, terms);
        EACH_VECTOR(i, vectors) {
            x[i] += terms[i];
        }
    }
}

static ALWAYS_INLINE void encode_vectors(int vectors, RealRun run, const Encoding *how, char *out,
                                         int64_t at, int64_t count) {
    vf32 x[VECTORS], divisors[VECTORS];
    WITH_REAL_TYPE(run.dtype, load_products, vectors, run.values, how->factor, at, count, x);
    if (how->divides) {
        load_terms(vectors, how->divisor, at, count, divisors);
        EACH_VECTOR(i, vectors) {
            x[i] /= divisors[i];
        }
    }
    add_terms(vectors, how->offset, at, count, x);
    EACH_VECTOR(i, vectors) {
        x[i] = v_round(x[i]);
    }
    add_terms(vectors, how->zero_point, at, count, x);
    if (how->dtype == DT_I8) {
        saturate_and_store(DT_I8, vectors, x, out, at, count);
    } else {
        saturate_and_store(how->dtype, vectors, x, out, at, count);
    }
}

static void encode(RealRun x, const Encoding *encoding, void *out) {
    const Encoding how = *encoding; /* which the stores then cannot change */
    int64_t at = 0;
    for (; at + BLOCK <= x.count; at += BLOCK) {
        v_prefetch(x.values, at * float_size(x.dtype) + PREFETCH_BYTES);
        encode_vectors(VECTORS, x, &how, out, at, BLOCK);
    }
    for (; at < x.count; at += LANES) {
        encode_vectors(1, x, &how, out, at, min_i64(x.count - at, LANES));
    }
}

static ALWAYS_INLINE vi32 load_integers(DType dtype, const char *run, int64_t at, int64_t count) {
    if (dtype == DT_I32) {
        return (vi32)load_reals(DT_F32, run, at, count);
    }
    char padded[LANES] = {0};
    const char *from = run + (dtype == DT_I4 ? at / 2 : at);
    if (count < LANES) {
        copy_short(padded, from, dtype == DT_I4 ? count / 2 : count);
        from = padded;
    }
    return dtype == DT_I4 ? (vi32)v_load_i4_tops(from) >> 28 : v_load_i8(from);
}

static ALWAYS_INLINE void decode_vector(DType type, const void *x, const Decoding *how, void *out,
                                        int64_t at, int64_t count) {
    vu32 levels = (vu32)load_integers(how->dtype, x, at, count);
    if (how->integer_bias != NULL) {
        levels += (vu32)load_integers(DT_I32, how->integer_bias, at, count);
    }
    vf32 value = v_from_i32((vi32)levels) + load_term(how->offset, at, count);
    value = value * load_term(how->scale, at, count) * how->row_scale;
    store_reals(type, out, at, count, value + load_term(how->bias, at, count));
}

static ALWAYS_INLINE void decode_whole(DType type, const void *x, int64_t count, Decoding how,
                                       void *out) {
    for (int64_t at = 0; at < count; at += LANES) {
        decode_vector(type, x, &how, out, at, LANES);
    }
}

static void decode(const void *x, int64_t count, const Decoding *decoding, DType out_dtype,
                   void *out) {
    const int64_t left = count % LANES;
    WITH_REAL_TYPE(out_dtype, decode_whole, x, count - left, *decoding, out);
    if (left > 0) {
        decode_vector(out_dtype, x, decoding, out, count - left, left);
    }
}

const QuantizationKernels PER_ISA(quantization_kernels) = {range, encode, decode};
