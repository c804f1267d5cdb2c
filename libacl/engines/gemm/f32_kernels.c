/* The float32 microkernel. Half types become float32 while they are packed. */
#include "engines/gemm/kernels.h"

MICROKERNEL(f32, FLOAT_TILE, .a_dtypes = GEMM_FLOATS, .b_dtypes = GEMM_FLOATS, .packed = DT_F32,
            .depth_multiple = GEMM_ALIGNMENT, .pack_a = PER_ISA(gemm_pack_a),
            .pack_b = PER_ISA(gemm_pack_b), .multiply = PER_ISA(gemm_multiply),
            .reads_in_place = PER_ISA(gemm_reads_in_place),
            .multiply_skinny = PER_ISA(gemm_multiply_skinny),
            .multiply_turned = PER_ISA(gemm_multiply_turned));

const FloatBlockKernels PER_ISA(float_block_kernels) = {PER_ISA(gemm_convert),
                                                        PER_ISA(gemm_finish)};
