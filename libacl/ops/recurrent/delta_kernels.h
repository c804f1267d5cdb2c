/* The gated delta rule. The rows of a state do not meet, so a few go through all the tokens. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"
#include "plan/unaligned.h"

enum { NO_STATE = -1, PADDING = -2 };

/* The states that are loaded before a token and saved after it. */
typedef struct __attribute__((packed, may_alias)) StateMoves {
    int64_t load; /* or NO_STATE, or PADDING if the token is in no sequence */
    int64_t save; /* or NO_STATE */
} StateMoves;

typedef struct DeltaSizes {
    int64_t tokens, key_heads, key_size, value_heads, value_size;
    int64_t state_stride; /* in elements */
    DType state_dtype;
    float scale;
} DeltaSizes;

typedef struct DeltaOperands {
    const LooseF32 *query, *key, *value, *beta, *decay;
    const StateMoves *moves;
    void *states;
    LooseF32 *out;
} DeltaOperands;

typedef struct DeltaKernel {
    int rows;

    /* For `rows` rows of a head's state, from `first`. The scratch holds as many rows of float32,
     * with their length rounded up to a multiple of `rows`. */
    void (*run)(const DeltaSizes *sizes, const DeltaOperands *operands, int64_t head, int64_t first,
                void *scratch);
} DeltaKernel;
