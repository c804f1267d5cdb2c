/* The inner loops of convolutions. Strides count elements; no pointer needs any alignment. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

/* `rows` rows of `length` floats: `lead` zeros, `count` elements that lie `step` apart, and zeros.
 */
typedef struct PatchRun {
    float *to;
    const char *from;
    int64_t rows, to_row, from_row;
    int64_t lead, count, length, step;
    int64_t ahead; /* from an element to one that is wanted soon */
} PatchRun;

/* The taps that fall inside the image at one position, as a box. Channels are contiguous. */
typedef struct TapBox {
    int64_t channels;
    int64_t counts[3], image_strides[3], filter_strides[3];
} TapBox;

typedef struct ConvolutionKernels {
    void (*gather[DT_COUNT])(const PatchRun *run); /* from float32, float16 and bfloat16 */

    /* For each channel, to = bias + the sum of image * filter over the taps. `bias` may be null. */
    void (*depthwise)(const TapBox *box, const float *image, const float *filter, const float *bias,
                      float *to);

    /* For each channel and tap, filter += image * grad. */
    void (*depthwise_gradient)(const TapBox *box, const float *image, const float *grad,
                               float *filter);
} ConvolutionKernels;

#define CONVOLUTION_KERNELS() KERNELS(ConvolutionKernels, convolution_kernels)
