/* More kinds of form for DEFINE_MAP, for the functions of cpu/simd/math/f64/:
 *
 *     vector_f64    float64, as vf64
 *     vector_c128   complex128, as vc128
 */
#pragma once

#include "cpu/simd/math/f64/common.h"
#include "engines/map/define.h"

/* The lanes are not in the elements' order, but storing restores it. */
static ALWAYS_INLINE vc128 load_vc128(const char *from, int64_t count) {
    int64_t later = 2 * count - LANES_F64;
    vf64 second = later > 0 ? load_vf64(from + VECTOR_BYTES, later) : (vf64){0};
    vu32 parts[2];
    v_zip_quads(sizeof(double), (vu32)load_vf64(from, 2 * count), (vu32)second, parts);
    return (vc128){(vf64)parts[0], (vf64)parts[1]};
}

static ALWAYS_INLINE void store_vc128(char *to, vc128 z, int64_t count) {
    int64_t later = 2 * count - LANES_F64;
    vu32 halves[2];
    v_zip_quads(sizeof(double), (vu32)z.real, (vu32)z.imaginary, halves);
    store_vf64(to, (vf64)halves[0], 2 * count);
    if (later > 0) {
        store_vf64(to + VECTOR_BYTES, (vf64)halves[1], later);
    }
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)

#define MAP_KIND_vector_f64(scalar, vector, ...) scalar##_WIDE(DT_F64, vf64, __VA_ARGS__)
#define MAP_KIND_vector_c128(scalar, vector, ...) scalar##_WIDE(DT_C128, vc128, __VA_ARGS__)
#define MAP_SCALAR_ENTRY_WIDE(type, Vector, ...) MAP_ENTRY(type, __VA_ARGS__)

/* One loop serves the last vector too, since the expressions are long. */
#define MAP_SCALAR_FUNCTION_WIDE(type, Vector, name, inputs, cost, predicate, expression)          \
    static void name##_##type(int64_t count, void *out, const void *const *in) {                   \
        typedef Vector Element;                                                                    \
        typedef char Input;                                                                        \
        const int64_t size = sizeof(Element) / LANES_F64;                                          \
        MAP_INPUTS_##inputs(MAP_POINTER)                                                           \
        ROLLED for (int64_t at = 0; at < count; at += LANES_F64) {                                 \
            MAP_INPUTS_##inputs(MAP_LOAD_##Vector)                                                 \
            store_##Vector((char *)out + at * size, expression, count - at);                       \
        }                                                                                          \
    }
#define MAP_LOAD_vf64(x, index) MAP_INPUT(x) = load_vf64(x##_run + at * size, count - at);
#define MAP_LOAD_vc128(x, index) MAP_INPUT(x) = load_vc128(x##_run + at * size, count - at);

// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
