/* The axes of a convolution's views, and where its taps read. */
#pragma once

#include <stdint.h>

enum { GROUP_AXIS, IMAGE_AXIS, CHANNEL_AXIS, FIRST_SPATIAL_AXIS, SPATIAL_AXES = 3 };

/* On each spatial axis, tap t of position p reads element p * step + t * dilation - before, or zero
 * if there is none. Steps are positive; the others have any sign. */
typedef struct Window {
    int64_t step[SPATIAL_AXES], dilation[SPATIAL_AXES], before[SPATIAL_AXES];
} Window;
