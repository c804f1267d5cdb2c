/* Picks the instruction set's primitives. Kernels include cpu/simd/simd.h. */
#pragma once

#if defined(SIMD_AVX512)
#include "cpu/simd/avx512.h"
#elif defined(SIMD_AVX2)
#include "cpu/simd/avx2.h"
#elif defined(SIMD_NEON)
#include "cpu/simd/neon.h"
#else
#include "cpu/simd/generic.h"
#endif
