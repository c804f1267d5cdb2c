/* The inner loops of convolutions. Strides count elements; no pointer needs any alignment. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

enum { GATHERED_COLUMNS = 256 };

/* `count` columns from `column` hold elements, the first of which is at `offset`. */
typedef struct PatchRun {
    int64_t column, count, offset;
} PatchRun;

/* What one tap reads at up to GATHERED_COLUMNS positions, as a row for each of some channels. The
 * runs are in order, and columns outside them are zero. */
typedef struct Gathering {
    const char *from;
    int64_t rows, from_row, step;
    int64_t ahead; /* from an element to one that is wanted soon */
    const PatchRun *runs;
    int64_t run_count;

    /* The rows hold whole vectors, and are cut into panels. `to` is a panel's first column. */
    float *to;
    int64_t columns, to_row, panel_width, panel_floats;
} Gathering;

/* The taps that fall inside the image at one position, as a box. Channels are contiguous. */
typedef struct TapBox {
    int64_t channels;
    int64_t counts[3], image_strides[3], filter_strides[3];
} TapBox;

typedef struct ConvolutionKernels {
    void (*gather[DT_COUNT])(const Gathering *job); /* from float32, float16 and bfloat16 */

    /* For each channel, to = bias + the sum of image * filter over the taps. `bias` may be null. */
    void (*depthwise)(const TapBox *box, const float *image, const float *filter, const float *bias,
                      float *to);

    /* For each channel and tap, filter += image * grad. */
    void (*depthwise_gradient)(const TapBox *box, const float *image, const float *grad,
                               float *filter);
} ConvolutionKernels;

#define CONVOLUTION_KERNELS() KERNELS(ConvolutionKernels, convolution_kernels)
