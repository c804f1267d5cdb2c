/* The areas that rotated boxes share. */
#pragma once

#include "plan/unaligned.h"

#include <stdbool.h>

typedef struct RotatedBox {
    float x, y, half_width, half_height, cos, sin, radius;
} RotatedBox;

/* From a centre and sides, or two corners, and then degrees. A negative area counts as none. */
RotatedBox rotated_box(const LooseF32 *five, bool has_corners);

float rotated_iou(const RotatedBox *a, const RotatedBox *b);
