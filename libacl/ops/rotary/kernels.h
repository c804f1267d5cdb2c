/* Rotary position embedding, a row at a time. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

enum { ROTARY_OUT, ROTARY_X, ROTARY_COS, ROTARY_SIN, ROTARY_OPERANDS };

typedef enum Pairing {
    PAIR_HALVES,
    PAIR_NEIGHBOURS,
    PAIR_NEIGHBOURS_TO_HALVES, /* x's neighbours become the halves of the tables and the output */
} Pairing;

/* Contiguous rows of an even width. The output may be x itself, unless the pairs move. */
typedef struct RotaryRows {
    int64_t count, width;
    char *data[ROTARY_OPERANDS];
    const int64_t *strides; /* between each operand's rows, in bytes */
    Pairing pairing;
    bool is_transposed; /* as the gradient needs */
} RotaryRows;

typedef struct RotaryKernels {
    void (*by_dtype[DT_COUNT])(const RotaryRows *rows); /* float32, float16 and bfloat16 */
} RotaryKernels;

#define ROTARY_KERNELS() KERNELS(RotaryKernels, rotary_kernels)
