/* The integer microkernel that every CPU runs: values are widened, and multiplied two to a lane. */
#define PER_WORD 2
#include "engines/gemm/integer_tile.h"

MICROKERNEL(int8, INTEGER_TILE);
