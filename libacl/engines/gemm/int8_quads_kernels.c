/* The integer microkernel for CPUs that multiply bytes four to a lane. */
#define PER_WORD 4
#include "engines/gemm/integer_tile.h"

/* In plain C it is slow, but lets any machine test this order of packing. */
MICROKERNEL(int8_quads, INTEGER_TILE, .needs = QUAD_FEATURES,
            .prefers = QUAD_FEATURES == 0 ? CPU_NONE_SUCH : 0);
