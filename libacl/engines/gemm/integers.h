/* The operands of the integer microkernels. */
#pragma once

#include "engines/gemm/microkernel.h"

/* int8 or int4 values, strided or in FRACTAL_NZ blocks. A Matrix that is the b of an integer
 * product has one of these for its `data`. */
typedef struct Integers {
    const int8_t *values;
    DType dtype;                       /* DT_I8, or DT_I4 with the even value in the low bits */
    int64_t row_stride, column_stride; /* in values */

    /* Blocks cut one axis into runs of 1 << run_shift values, at least QUANTIZED_RUN. Each run
     * begins this much farther on than the stride says. Both are 0 without blocks. */
    int64_t row_jump, column_jump;
    int run_shift;
} Integers;

static inline int64_t integers_index(const Integers *b, int64_t row, int64_t column) {
    return row * b->row_stride + (row >> b->run_shift) * b->row_jump + column * b->column_stride +
           (column >> b->run_shift) * b->column_jump;
}

static inline int8_t integers_value(const Integers *b, int64_t row, int64_t column) {
    int64_t index = integers_index(b, row, column);
    if (b->dtype == DT_I8) {
        return b->values[index];
    }
    int nibble = (uint8_t)b->values[index >> 1] >> (index & 1) * 4 & 15;
    return (int8_t)((nibble ^ 8) - 8);
}

/* Words from one packed row of a to the next: whole vectors, and one more for the kernel's use. */
static inline int64_t integer_row_words(int64_t depth, int64_t per_word) {
    int64_t span = per_word * GEMM_ALIGNMENT;
    return ((depth + span - 1) / span + 1) * GEMM_ALIGNMENT;
}
