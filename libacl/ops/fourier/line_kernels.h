/* Fourier transforms of whole signals, or of the rows or columns that a long one is folded into. */
#pragma once

#include "base/dtype_id.h"
#include "ops/fourier/kernels.h"

/* Point i of a signal's line j is its element j * line_step + i * step, if it has that many. */
typedef struct LineLayout {
    DType dtype; /* float32, float64, complex64 or complex128 */
    int64_t length, line_step, step;
    bool is_conjugated;
} LineLayout;

typedef struct LinePass {
    Frames frames; /* a line is a frame */
    LineLayout from, to;
    int64_t lines_each; /* in a signal */
    int64_t whole;      /* the length of the signal's transform */
    bool is_mirrored;   /* `from` has the first half of a real signal's spectrum */
    bool is_turned;     /* point i of line j is multiplied by the signal's root i * j */
} LinePass;

typedef struct FourierLineKernels {
    /* Does the block of lines from `first`. */
    void (*transform)(const LinePass *pass, const FrameData *data, int64_t first);
} FourierLineKernels;
