/* Fourier transforms of a signal's frames, in float64. */
#pragma once

#include "base/util.h"
#include "cpu/dispatch.h"

enum { FRAME_BLOCK = 8 };

typedef struct Frames {
    int64_t length, hop, count;
    int64_t bins;           /* the frequencies that are wanted, from 0 */
    int64_t points, padded; /* see choose_transform */
    double scale;
    bool is_complex; /* the signal and the window are complex128, and otherwise float64 */
    bool is_narrow;  /* the result is complex64, and otherwise complex128 */
} Frames;

typedef struct FrameData {
    const void *signal, *window;
    void *tables;
    void *out; /* [bins, count] */
    void *scratch;
} FrameData;

/* Sets the length of the complex transform: a real frame's even and odd samples are the two parts
 * of half as many points. One with a large prime factor is done as a convolution of a `padded`
 * length, which otherwise is 0. */
static inline void choose_transform(Frames *frames) {
    enum { LARGEST_RADIX = 61 };
    bool in_pairs = !frames->is_complex && frames->length % 2 == 0;
    int64_t rest = frames->points = in_pairs ? frames->length / 2 : frames->length;
    for (int64_t radix = 2; radix <= LARGEST_RADIX; radix++) {
        while (rest % radix == 0) {
            rest /= radix;
        }
    }
    frames->padded = 0;
    if (rest > 1) { /* 4 to 8 times a power of two */
        int64_t unit = (int64_t)1 << (62 - __builtin_clzll((uint64_t)frames->points));
        frames->padded = round_up(2 * frames->points - 1, unit);
    }
}

/* In complex128 elements. */
static inline int64_t frames_table_size(const Frames *frames) {
    return frames->length + frames->points + 2 * frames->padded;
}

/* Two complex buffers, and room to align them. */
static inline int64_t frames_scratch_bytes(const Frames *frames) {
    return saturating_mul(max_i64(frames->points, frames->padded) + 1,
                          (int64_t)2 * FRAME_BLOCK * 16);
}

typedef struct FourierKernels {
    void (*fill_tables)(const Frames *frames, const FrameData *data);

    /* Does the block of frames from `first`. */
    void (*transform)(const Frames *frames, const FrameData *data, int64_t first);
} FourierKernels;
