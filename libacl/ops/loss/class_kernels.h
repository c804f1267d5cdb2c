/* The operands and options of the line kernels for losses over classes. */
#pragma once

#include <stdint.h>

enum {
    CLASS_ROWS,
    CLASS_OUT,
    CLASS_TARGETS, /* int64; a row whose target is no class is ignored */
    CLASS_WEIGHTS, /* float32, as all that follow are; may be absent */
    CLASS_LOSSES,  /* one for each row, as all that follow have; or their gradients */
    CLASS_MAXIMA,
    CLASS_SUMS,
};

typedef struct ClassOptions {
    int64_t ignored;
    float smoothing;
} ClassOptions;
