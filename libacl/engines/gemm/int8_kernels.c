/* The integer microkernel that every CPU runs: values are widened, and multiplied two to a lane. */
#define PER_WORD 2
#include "engines/gemm/integer_tile.h"

#if defined(SIMD_AVX2)
extern const Microkernel PER_ISA(microkernel_int8_narrow);
MICROKERNEL(int8, INTEGER_TILE, .shortcut = &PER_ISA(microkernel_int8_narrow));
#else
MICROKERNEL(int8, INTEGER_TILE);
#endif
