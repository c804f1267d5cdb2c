/* Vector types at the instruction set's width. Arithmetic and comparisons are C's operators, a
 * scalar operand is broadcast, and a cast keeps the bits. A comparison gives a mask: a signed
 * integer vector whose lanes are -1 or 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Before a loop whose count is a constant, so that the arrays it indexes stay in registers. */
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed" /* loop hints are only hints */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

/* Before a loop that is not worth copies of its body. */
#define ROLLED _Pragma("GCC unroll 1")

/* EACH_LANE(f, x) is f(0, x), f(1, x) and so on: the indices of a shuffle. */
#define FOUR_LANES(f, x, i) f((i), x), f((i) + 1, x), f((i) + 2, x), f((i) + 3, x)
#define EIGHT_LANES(f, x, i) FOUR_LANES(f, x, i), FOUR_LANES(f, x, (i) + 4)
#if defined(SIMD_AVX512)
#define LANES 16
#define EACH_LANE(f, x) EIGHT_LANES(f, x, 0), EIGHT_LANES(f, x, 8)
#elif defined(SIMD_AVX2)
#define LANES 8
#define EACH_LANE(f, x) EIGHT_LANES(f, x, 0)
#else
#define LANES 4
#define EACH_LANE(f, x) FOUR_LANES(f, x, 0)
#endif

/* A quad is 16 bytes of a vector. Shuffles that stay inside quads are cheap everywhere. */
enum { VECTOR_BYTES = 4 * LANES, QUAD_BYTES = 16, CACHE_LINE_BYTES = 64 };

typedef float vf32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vi32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vu32 __attribute__((vector_size(VECTOR_BYTES)));
typedef double vf64 __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vi64 __attribute__((vector_size(VECTOR_BYTES)));

/* The bits of LANES float16 or bfloat16 values. */
typedef uint16_t vhalf __attribute__((vector_size(VECTOR_BYTES / 2)));
