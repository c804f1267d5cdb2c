#include "ops/reduction/scan_kernels.h"

#include "engines/map/define.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SCAN_FUNCTION(name, Element, Accumulator, identity, expression)                       \
    static ALWAYS_INLINE void name##_block(int64_t rows, int64_t columns, int64_t stride,     \
                                           void *to, const void *from) {                      \
        typedef Element UNALIGNED Stored;                                                     \
        const Stored *in = from;                                                              \
        Stored *out = to;                                                                     \
        if (columns == 1) {                                                                   \
            Accumulator a = identity;                                                         \
            for (int64_t row = 0; row < rows; row++) {                                        \
                Accumulator b = in[row * stride];                                             \
                a = expression;                                                               \
                out[row * stride] = (Element)a;                                               \
            }                                                                                 \
            return;                                                                           \
        }                                                                                     \
        Accumulator totals[SCAN_MAX_COLUMNS];                                                 \
        for (int64_t at = 0; at < columns; at++) {                                            \
            totals[at] = identity;                                                            \
        }                                                                                     \
        for (int64_t row = 0; row < rows; row++, in += stride, out += stride) {               \
            INDEPENDENT for (int64_t at = 0; at < columns; at++) {                            \
                Accumulator a = totals[at], b = in[at];                                       \
                totals[at] = expression;                                                      \
                out[at] = (Element)totals[at];                                                \
            }                                                                                 \
        }                                                                                     \
    }                                                                                         \
    static void name(int64_t blocks, int64_t rows, int64_t columns, int64_t stride, void *to, \
                     const void *from) {                                                      \
        const int64_t bytes = rows * stride * (int64_t)sizeof(Element);                       \
        for (int64_t block = 0; block < blocks; block++) {                                    \
            name##_block(rows, columns, stride, (char *)to + block * bytes,                   \
                         (const char *)from + block * bytes);                                 \
        }                                                                                     \
    }

/* Integers wrap, so both signs share a function. */
#define DEFINE_SCAN(name, identity, real, complex)                        \
    SCAN_FUNCTION(name##_i8, uint8_t, uint32_t, identity, real)           \
    SCAN_FUNCTION(name##_i32, uint32_t, uint32_t, identity, real)         \
    SCAN_FUNCTION(name##_i64, uint64_t, uint64_t, identity, real)         \
    SCAN_FUNCTION(name##_f32, float, double, identity, real)              \
    SCAN_FUNCTION(name##_f64, double, double, identity, real)             \
    SCAN_FUNCTION(name##_c128, Complex128, Complex128, identity, complex) \
    const ScanKernel PER_ISA(scan_##name) = {{[DT_U8] = name##_i8,        \
                                              [DT_I8] = name##_i8,        \
                                              [DT_I32] = name##_i32,      \
                                              [DT_I64] = name##_i64,      \
                                              [DT_F32] = name##_f32,      \
                                              [DT_F64] = name##_f64,      \
                                              [DT_C128] = name##_c128}}
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_SCAN(sum, 0, a + b, a + b);
DEFINE_SCAN(product, 1, (a * b), complex_mul(a, b));
