/* Conversions between element types. Integers and reals convert directly; most pairs with a half,
 * float8 or complex type take two steps, through a buffer that stays in the first-level cache. */
#include "engines/map/define.h"
#include "engines/map/float8.h"
#include "engines/map/move.h"

extern const ConvertKernels PER_ISA(convert_kernels);

/* C leaves NaN and values that do not fit undefined. They give the lowest integer here, on every
 * CPU, as they do in PyTorch on x86. */
#define TRUNCATE_32(x) ((int32_t)((x) >= -0x1p31F && (x) < 0x1p31F ? (x) : -0x1p31F))
#define TRUNCATE_64(x) ((int64_t)((x) >= -0x1p63F && (x) < 0x1p63F ? (x) : -0x1p63F))
#define TRUNCATE_U64(x) ((x) >= 0x1p63F && (x) < 0x1p64F ? (uint64_t)(x) : (uint64_t)TRUNCATE_64(x))

#define CONVERSION(name) static void name(int64_t count, void *out, const void *const *in)

#define DIRECT(name, From, To, expression)                \
    CONVERSION(name) {                                    \
        typedef From UNALIGNED Input;                     \
        typedef To UNALIGNED Output;                      \
        const Input *run = in[0];                         \
        INDEPENDENT for (int64_t i = 0; i < count; i++) { \
            const From x = run[i];                        \
            ((Output *)out)[i] = (To)(expression);        \
        }                                                 \
    }

static ALWAYS_INLINE void convert_floats(DType from, DType to, int64_t count, char *out,
                                         const char *in) {
    const int64_t size = float_size(from);
    int64_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        v_prefetch(in, i * size + PREFETCH_BYTES);
        v_prefetch(out, i * float_size(to) + PREFETCH_BYTES);
        vf32 pair[] = {v_load_as(from, in + i * size), v_load_as(from, in + (i + LANES) * size)};
        v_store_pair_as(to, out + i * float_size(to), pair);
    }
    for (; i + LANES <= count; i += LANES) {
        v_store_as(to, out + i * float_size(to), v_load_as(from, in + i * float_size(from)));
    }
    if (i < count) {
        vf32 last = v_load_partial_as(from, in + i * float_size(from), count - i);
        v_store_partial_as(to, out + i * float_size(to), last, count - i);
    }
}

#define FLOATS(from, to)                                       \
    CONVERSION(from##_to_##to) {                               \
        convert_floats(DT_##from, DT_##to, count, out, in[0]); \
    }

__attribute__((noinline)) static void convert_through(int64_t count, char *out, const char *in,
                                                      DType from, DType via, DType to) {
    static const uint8_t sizes[DT_COUNT] = {
        [DT_BOOL] = 1,    [DT_U8] = 1,      [DT_I8] = 1,  [DT_U16] = 2, [DT_I16] = 2,
        [DT_U32] = 4,     [DT_I32] = 4,     [DT_U64] = 8, [DT_I64] = 8, [DT_F16] = 2,
        [DT_BF16] = 2,    [DT_F32] = 4,     [DT_F64] = 8, [DT_C64] = 8, [DT_C128] = 16,
        [DT_F8_E5M2] = 1, [DT_F8_E4M3] = 1,
    };
    enum { CHUNK = 512 };
    _Alignas(CACHE_LINE_BYTES) double buffer[CHUNK];
    for (int64_t i = 0; i < count; i += CHUNK) {
        int64_t length = min_i64(count - i, CHUNK);
        const void *source = in + i * sizes[from], *middle = buffer;
        PER_ISA(convert_kernels).convert[from][via](length, buffer, &source);
        PER_ISA(convert_kernels).convert[via][to](length, out + i * sizes[to], &middle);
    }
}

#define THROUGH(from, via, to)                                            \
    CONVERSION(from##_to_##to) {                                          \
        convert_through(count, out, in[0], DT_##from, DT_##via, DT_##to); \
    }

// clang-format off

/* An integer converts to the same bits whether the result is signed or not. */
#define FROM_INTEGER(from, From, value) \
    DIRECT(from##_to_BOOL, From, uint8_t, x != 0) \
    DIRECT(from##_to_U8, From, uint8_t, value) \
    DIRECT(from##_to_U16, From, uint16_t, value) \
    DIRECT(from##_to_U32, From, uint32_t, value) \
    DIRECT(from##_to_U64, From, uint64_t, value) \
    DIRECT(from##_to_F32, From, float, value) \
    DIRECT(from##_to_F64, From, double, value) \
    THROUGH(from, F32, F16) THROUGH(from, F32, BF16) \
    THROUGH(from, F32, C64) THROUGH(from, F64, C128)

FROM_INTEGER(BOOL, uint8_t, x != 0)
FROM_INTEGER(U8, uint8_t, x)
FROM_INTEGER(I8, int8_t, x) // NOLINT(bugprone-signed-char-misuse)
FROM_INTEGER(U16, uint16_t, x)
FROM_INTEGER(I16, int16_t, x)
FROM_INTEGER(U32, uint32_t, x)
FROM_INTEGER(I32, int32_t, x)
FROM_INTEGER(U64, uint64_t, x)
FROM_INTEGER(I64, int64_t, x)

/* PyTorch reaches uint8 through int64. A float32 past int32 has a low byte of zero either way. */
#define FROM_REAL(from, From, truncate_for_u8) \
    DIRECT(from##_to_BOOL, From, uint8_t, x != 0) \
    DIRECT(from##_to_U8, From, uint8_t, truncate_for_u8(x)) \
    DIRECT(from##_to_I8, From, uint8_t, TRUNCATE_32(x)) \
    DIRECT(from##_to_U16, From, uint16_t, TRUNCATE_32(x)) \
    DIRECT(from##_to_U32, From, uint32_t, TRUNCATE_64(x)) \
    DIRECT(from##_to_I32, From, int32_t, TRUNCATE_32(x)) \
    DIRECT(from##_to_U64, From, uint64_t, TRUNCATE_U64(x)) \
    DIRECT(from##_to_I64, From, int64_t, TRUNCATE_64(x))

FROM_REAL(F32, float, TRUNCATE_32)
FLOATS(F32, F16)
FLOATS(F32, BF16)
DIRECT(F32_to_F64, float, double, x)
DIRECT(F32_to_C64, float, Complex64, x)
THROUGH(F32, F64, C128)

FROM_REAL(F64, double, TRUNCATE_64)
THROUGH(F64, F32, F16)
THROUGH(F64, F32, BF16)
DIRECT(F64_to_F32, double, float, x)
THROUGH(F64, F32, C64)
DIRECT(F64_to_C128, double, Complex128, x)

#define INTEGERS_THROUGH(from, via) \
    THROUGH(from, via, U8) THROUGH(from, via, I8) THROUGH(from, via, U16) \
    THROUGH(from, via, U32) THROUGH(from, via, I32) \
    THROUGH(from, via, U64) THROUGH(from, via, I64)

#define FROM_HALF(from, other_half) \
    INTEGERS_THROUGH(from, F32) FLOATS(from, F32) FLOATS(from, other_half) \
    THROUGH(from, F32, BOOL) THROUGH(from, F32, F64) \
    THROUGH(from, F32, C64) THROUGH(from, F32, C128)

FROM_HALF(F16, BF16)
FROM_HALF(BF16, F16)

#define FROM_COMPLEX(from, From, part) \
    INTEGERS_THROUGH(from, part) THROUGH(from, F32, F16) THROUGH(from, F32, BF16) \
    DIRECT(from##_to_BOOL, From, uint8_t, (__real__ x != 0) | (__imag__ x != 0)) \
    DIRECT(from##_to_F32, From, float, __real__ x) \
    DIRECT(from##_to_F64, From, double, __real__ x)

FROM_COMPLEX(C64, Complex64, F32)
DIRECT(C64_to_C128, Complex64, Complex128, x)
FROM_COMPLEX(C128, Complex128, F64)
DIRECT(C128_to_C64, Complex128, Complex64, x)

#define EACH_BEYOND_F32(f, eight) \
    f(eight, BOOL) f(eight, U8) f(eight, I8) f(eight, U16) f(eight, I16) f(eight, U32) \
    f(eight, I32) f(eight, U64) f(eight, I64) f(eight, F16) f(eight, BF16) f(eight, F64) \
    f(eight, C64) f(eight, C128)
#define BOTH_WAYS(a, b) THROUGH(a, F32, b) THROUGH(b, F32, a)
#define FLOAT8(eight) \
    DIRECT(F32_to_##eight, float, uint8_t, float8_from_f32(DT_##eight, x)) \
    DIRECT(eight##_to_F32, uint8_t, float, float8_to_f32(DT_##eight, x)) \
    EACH_BEYOND_F32(BOTH_WAYS, eight)

FLOAT8(F8_E5M2)
FLOAT8(F8_E4M3)
BOTH_WAYS(F8_E5M2, F8_E4M3)

#define ENTRY_AS(from, to, twin) [DT_##from][DT_##to] = from##_to_##twin
#define ENTRY(from, to) [DT_##from][DT_##to] = from##_to_##to
#define BOTH_ENTRIES(a, b) ENTRY(a, b), ENTRY(b, a),
#define FLOAT8_ENTRIES(eight) BOTH_ENTRIES(eight, F32) EACH_BEYOND_F32(BOTH_ENTRIES, eight)
#define COMMON_ENTRIES(from) \
    ENTRY(from, BOOL), ENTRY(from, U8), ENTRY(from, U16), ENTRY_AS(from, I16, U16), \
    ENTRY(from, U32), ENTRY(from, U64)
#define INTEGER_ROW(from) \
    COMMON_ENTRIES(from), ENTRY_AS(from, I8, U8), ENTRY_AS(from, I32, U32), \
    ENTRY_AS(from, I64, U64), ENTRY(from, F16), ENTRY(from, BF16), ENTRY(from, F32), \
    ENTRY(from, F64), ENTRY(from, C64), ENTRY(from, C128)
#define FLOATING_ROW(from, a, b, c, d, e) \
    COMMON_ENTRIES(from), ENTRY(from, I8), ENTRY(from, I32), ENTRY(from, I64), \
    ENTRY(from, a), ENTRY(from, b), ENTRY(from, c), ENTRY(from, d), ENTRY(from, e)

const ConvertKernels PER_ISA(convert_kernels) = {{
    INTEGER_ROW(BOOL),
    INTEGER_ROW(U8), INTEGER_ROW(I8), INTEGER_ROW(U16), INTEGER_ROW(I16),
    INTEGER_ROW(U32), INTEGER_ROW(I32), INTEGER_ROW(U64), INTEGER_ROW(I64),
    FLOATING_ROW(F16, BF16, F32, F64, C64, C128),
    FLOATING_ROW(BF16, F16, F32, F64, C64, C128),
    FLOATING_ROW(F32, F16, BF16, F64, C64, C128),
    FLOATING_ROW(F64, F16, BF16, F32, C64, C128),
    FLOATING_ROW(C64, F16, BF16, F32, F64, C128),
    FLOATING_ROW(C128, F16, BF16, F32, F64, C64),
    FLOAT8_ENTRIES(F8_E5M2) FLOAT8_ENTRIES(F8_E4M3) BOTH_ENTRIES(F8_E5M2, F8_E4M3)
}};

// clang-format on
