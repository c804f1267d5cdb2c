/* Picks the instruction set's primitives. Kernels include simd/simd.h. */
#pragma once

#if defined(SIMD_AVX512)
#include "simd/avx512.h"
#elif defined(SIMD_AVX2)
#include "simd/avx2.h"
#elif defined(SIMD_NEON)
#include "simd/neon.h"
#else
#include "simd/generic.h"
#endif
