/* Makes an elementwise kernel, `const MapKernel PER_ISA(map_<name>)`, from expressions:
 *
 *     DEFINE_MAP(mul, 2, 0, (vector_halves, a * b), (f64, a * b), (ints, a * b));
 *     DEFINE_PREDICATE(less, 2, 0, (reals, a < b), (ints, a < b));
 *
 * The arguments are the name, the number of inputs (a digit), the cost (see MapKernel), and up to
 * eight forms, each (kind, expression). The inputs are a, b, c, d, e and f, of the type `Element`.
 *
 *     vector                   float32, as vf32; not for predicates
 *     vector_halves            the same, and float16 and bfloat16 computed in float32
 *     vector_by_number         the same, and forms whose last input is one float32
 *     f32, f64, i32, i64, u8   scalars, in a loop that the compiler vectorises
 *     boolean                  the same; any non-zero byte is true
 *     c64, c128                the same; use complex_mul and complex_div, not * and /
 *     reals, ints, complexes   f32 and f64; i32 and i64; c64 and c128
 *
 * A run's last vector goes through the same expression, with zeros in its spare lanes. */
#pragma once

#include "base/util.h"
#include "cpu/simd/pairs.h"
#include "engines/map/complex_math.h"
#include "engines/map/kernel.h"
#include "plan/unaligned.h"

#define DEFINE_MAP(name, inputs, cost, ...) MAP_KERNEL_OF(map_##name, inputs, cost, 0, __VA_ARGS__)
#define DEFINE_PREDICATE(name, inputs, cost, ...) \
    MAP_KERNEL_OF(map_##name, inputs, cost, 1, __VA_ARGS__)

/* Before a loop in which no iteration reads what another writes. Unlike `restrict`, this allows an
 * output that is also an input. */
#if defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define UNALIGNED __attribute__((aligned(1), may_alias))

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)

#define MAP_KERNEL_OF(name, count, time, predicate, ...)                                           \
    MAP_EACH(MAP_FUNCTIONS, (name, count, time, predicate), __VA_ARGS__)                           \
    const MapKernel PER_ISA(name) = {                                                              \
        .inputs = count, .is_predicate = predicate, .cost = time,                                  \
        MAP_EACH(MAP_ENTRIES, (name), __VA_ARGS__)}

/* A form becomes functions, and then their entries in the table. */
#define MAP_FUNCTIONS(kernel, form)                                                                \
    MAP_FORM(MAP_SCALAR_FUNCTION, MAP_VECTOR_FUNCTION, kernel, MAP_UNWRAP form)
#define MAP_ENTRIES(kernel, form)                                                                  \
    MAP_FORM(MAP_SCALAR_ENTRY, MAP_ENTRY, kernel, MAP_UNWRAP form)
#define MAP_UNWRAP(...) __VA_ARGS__
#define MAP_FORM(...) MAP_FORM_(__VA_ARGS__)
#define MAP_FORM_(scalar, vector, kernel, kind, ...)                                               \
    MAP_KIND_##kind(scalar, vector, MAP_UNWRAP kernel, (__VA_ARGS__))
#define MAP_ENTRY(type, name, ...) .by_dtype[type] = name##_##type,
#define MAP_ENTRY_BY_NUMBER(type, name, ...) .by_number[type] = name##_by_number_##type,
#define MAP_SCALAR_ENTRY(type, Stored, Type, ...) MAP_ENTRY(type, __VA_ARGS__)

#define MAP_KIND_vector(scalar, vector, ...) vector(DT_F32, __VA_ARGS__)
#define MAP_KIND_vector_halves(scalar, vector, ...)                                                \
    vector(DT_F32, __VA_ARGS__) vector(DT_F16, __VA_ARGS__) vector(DT_BF16, __VA_ARGS__)
#define MAP_KIND_vector_by_number(scalar, vector, ...)                                             \
    MAP_KIND_vector_halves(scalar, vector, __VA_ARGS__)                                            \
    MAP_KIND_vector_halves(scalar, vector##_BY_NUMBER, __VA_ARGS__)
#define MAP_KIND_f32(scalar, vector, ...) scalar(DT_F32, float, float, __VA_ARGS__)
#define MAP_KIND_f64(scalar, vector, ...) scalar(DT_F64, double, double, __VA_ARGS__)
#define MAP_KIND_i32(scalar, vector, ...) scalar(DT_I32, int32_t, int32_t, __VA_ARGS__)
#define MAP_KIND_i64(scalar, vector, ...) scalar(DT_I64, int64_t, int64_t, __VA_ARGS__)
#define MAP_KIND_u8(scalar, vector, ...) scalar(DT_U8, uint8_t, uint8_t, __VA_ARGS__)
#define MAP_KIND_boolean(scalar, vector, ...) scalar(DT_BOOL, uint8_t, bool, __VA_ARGS__)
#define MAP_KIND_c64(scalar, vector, ...) scalar(DT_C64, Complex64, Complex64, __VA_ARGS__)
#define MAP_KIND_c128(scalar, vector, ...) scalar(DT_C128, Complex128, Complex128, __VA_ARGS__)
#define MAP_KIND_ints(...) MAP_KIND_i32(__VA_ARGS__) MAP_KIND_i64(__VA_ARGS__)
#define MAP_KIND_reals(...) MAP_KIND_f32(__VA_ARGS__) MAP_KIND_f64(__VA_ARGS__)
#define MAP_KIND_complexes(...) MAP_KIND_c64(__VA_ARGS__) MAP_KIND_c128(__VA_ARGS__)

#define MAP_SCALAR_FUNCTION(type, Stored, Type, name, inputs, cost, predicate, expression)         \
    static void name##_##type(int64_t count, void *out, const void *const *in) {                   \
        typedef Type Element;                                                                      \
        typedef Stored UNALIGNED Input;                                                            \
        typedef MAP_OUTPUT_##predicate(Type) UNALIGNED Output;                                     \
        MAP_INPUTS_##inputs(MAP_POINTER)                                                           \
        INDEPENDENT for (int64_t at = 0; at < count; at++) {                                       \
            MAP_INPUTS_##inputs(MAP_LOAD_SCALAR)                                                   \
            ((Output *)out)[at] = expression;                                                      \
        }                                                                                          \
    }
#define MAP_OUTPUT_0(Type) Type
#define MAP_OUTPUT_1(Type) bool

/* A step's results are all computed before any is stored, which lets their work interleave. Input
 * number `single`, if there is one, is one float32 for the whole run. */
#define MAP_VECTOR_LOOP(function, type, single, inputs, cost, predicate, expression)               \
    static void function(int64_t count, void *out, const void *const *in) {                        \
        _Static_assert(!(predicate), "a predicate takes scalar forms only");                       \
        typedef vf32 Element;                                                                      \
        typedef char Input;                                                                        \
        enum { VECTORS = (cost) == 0 ? 4 : 2, STEP = VECTORS * LANES, SINGLE = (single) };         \
        const DType dtype = type;                                                                  \
        const int64_t size = float_size(dtype);                                                    \
        const vf32 repeated = v_splat(SINGLE > 0 ? *(const LooseF32 *)in[(inputs) - 1] : 0);     \
        MAP_INPUTS_##inputs(MAP_POINTER)                                                           \
        int64_t at = 0;                                                                            \
        for (; at + STEP <= count; at += STEP) {                                                   \
            vf32 results[VECTORS];                                                                 \
            UNROLLED for (int64_t line = 0; line < STEP * size; line += CACHE_LINE_BYTES) {        \
                MAP_INPUTS_##inputs(MAP_PREFETCH)                                                  \
                v_prefetch(out, at * size + line + PREFETCH_BYTES);                                \
            }                                                                                      \
            UNROLLED for (int64_t part = 0; part < VECTORS; part++) {                              \
                MAP_INPUTS_##inputs(MAP_LOAD_VECTOR)                                               \
                results[part] = expression;                                                        \
            }                                                                                      \
            UNROLLED for (int64_t part = 0; part < VECTORS; part += 2) {                           \
                v_store_dealt_as(dtype, (char *)out + (at + part * LANES) * size, &results[part]); \
            }                                                                                      \
        }                                                                                          \
        ROLLED for (; at < count; at += LANES) {                                                   \
            const int64_t rest = min_i64(count - at, LANES);                                       \
            MAP_INPUTS_##inputs(MAP_LOAD_REST)                                                     \
            vf32 result = expression;                                                              \
            if (rest == LANES) {                                                                   \
                v_store_as(dtype, (char *)out + at * size, result);                                \
            } else {                                                                               \
                v_store_partial_as(dtype, (char *)out + at * size, result, rest);                  \
            }                                                                                      \
        }                                                                                          \
    }
#define MAP_VECTOR_FUNCTION(type, name, ...) MAP_VECTOR_LOOP(name##_##type, type, -1, __VA_ARGS__)
#define MAP_VECTOR_FUNCTION_BY_NUMBER(type, name, inputs, ...)                                     \
    MAP_VECTOR_LOOP(name##_by_number_##type, type, (inputs) - 1, inputs, __VA_ARGS__)

#define MAP_POINTER(x, index) const Input *x##_run = in[index];
#define MAP_PREFETCH(x, index)                                                                     \
    if ((index) != SINGLE) {                                                                       \
        v_prefetch(x##_run, at * size + line + PREFETCH_BYTES);                                    \
    }
#define MAP_INPUT(x) __attribute__((unused)) const Element x
#define MAP_LOAD_SCALAR(x, index) MAP_INPUT(x) = x##_run[at];
#define MAP_LOAD_VECTOR(x, index)                                                                  \
    MAP_INPUT(x) = (index) == SINGLE ? repeated : v_load_dealt_as(dtype, x##_run + at * size, part);
#define MAP_LOAD_REST(x, index)                                                                    \
    MAP_INPUT(x) = (index) == SINGLE ? repeated                                                    \
                   : rest == LANES   ? v_load_as(dtype, x##_run + at * size)                       \
                                     : v_load_partial_as(dtype, x##_run + at * size, rest);

#define MAP_INPUTS_1(each) each(a, 0)
#define MAP_INPUTS_2(each) MAP_INPUTS_1(each) each(b, 1)
#define MAP_INPUTS_3(each) MAP_INPUTS_2(each) each(c, 2)
#define MAP_INPUTS_4(each) MAP_INPUTS_3(each) each(d, 3)
#define MAP_INPUTS_5(each) MAP_INPUTS_4(each) each(e, 4)
#define MAP_INPUTS_6(each) MAP_INPUTS_5(each) each(f, 5)

/* f(x, form) for each form. */
#define MAP_EACH(f, x, ...)                                                                        \
    PASTE(MAP_EACH, MAP_NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0))(f, x, __VA_ARGS__)
#define MAP_NINTH(_1, _2, _3, _4, _5, _6, _7, _8, ninth, ...) ninth
#define MAP_EACH_1(f, x, form) f(x, form)
#define MAP_EACH_2(f, x, form, ...) f(x, form) MAP_EACH_1(f, x, __VA_ARGS__)
#define MAP_EACH_3(f, x, form, ...) f(x, form) MAP_EACH_2(f, x, __VA_ARGS__)
#define MAP_EACH_4(f, x, form, ...) f(x, form) MAP_EACH_3(f, x, __VA_ARGS__)
#define MAP_EACH_5(f, x, form, ...) f(x, form) MAP_EACH_4(f, x, __VA_ARGS__)
#define MAP_EACH_6(f, x, form, ...) f(x, form) MAP_EACH_5(f, x, __VA_ARGS__)
#define MAP_EACH_7(f, x, form, ...) f(x, form) MAP_EACH_6(f, x, __VA_ARGS__)
#define MAP_EACH_8(f, x, form, ...) f(x, form) MAP_EACH_7(f, x, __VA_ARGS__)

// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
