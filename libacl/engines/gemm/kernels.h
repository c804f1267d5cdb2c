/* For kernel files: the parts that the microkernels of one instruction set share. */
#pragma once

#include "base/util.h"
#include "cpu/simd/simd.h"
#include "engines/gemm/microkernel.h"

enum { TILE_ROWS = 6, TILE_VECTORS = SIMD_REGISTERS / 8, TILE_COLUMNS = TILE_VECTORS * LANES };

/* In operand_kernels.c, for float32, float16 and bfloat16. */
PackBlock PER_ISA(gemm_convert);
Strip PER_ISA(gemm_pack_a)(const Matrix *a, Rectangle block, float *buffer);
void PER_ISA(gemm_pack_b)(const Matrix *b, int64_t row, int64_t column, Panels *to);

/* In skinny_kernels.c. */
bool PER_ISA(gemm_reads_in_place)(const Matrix *b, int64_t depth);
void PER_ISA(gemm_multiply_skinny)(const Matrix *b, int64_t row, int64_t column,
                                   const SkinnyProduct *product);

/* In turned_kernels.c. */
void PER_ISA(gemm_multiply_turned)(const Panels *a, const Matrix *b, Rectangle block,
                                   const GemmResult *result);

/* In tile_kernels.c. */
void PER_ISA(gemm_multiply)(int64_t rows, Strip a, const Panels *b, const GemmResult *result);
Finish PER_ISA(gemm_finish);

#if defined(SIMD_AVX512)
#define THIS_ISA ISA_AVX512
#elif defined(SIMD_AVX2)
#define THIS_ISA ISA_AVX2
#elif defined(SIMD_NEON)
#define THIS_ISA ISA_NEON
#else
#define THIS_ISA ISA_GENERIC
#endif

#define SPELL_(word) #word
#define SPELL(word) SPELL_(word)

/* Defines the descriptor that registry.c lists as stem_isa, from its other fields. */
#define MICROKERNEL(stem, ...)                        \
    const Microkernel PER_ISA(microkernel_##stem) = { \
        .name = SPELL(PER_ISA(stem)), .isa = THIS_ISA, __VA_ARGS__}

#define GEMM_FLOATS (DTYPE_BIT(DT_F32) | DTYPE_BIT(DT_F16) | DTYPE_BIT(DT_BF16))

/* The fields of a microkernel that has tile.h's tile of float32 sums. */
#define FLOAT_TILE                                                                                \
    .accumulator = DT_F32, .tile_rows = TILE_ROWS, .tile_columns = TILE_COLUMNS, .narrows = true, \
    .convert = PER_ISA(gemm_convert), .finish = PER_ISA(gemm_finish)
