/* Whether strided views share bytes. Interleaved views do not. The answers are exact, except that
 * strides too tangled to decide within a fixed effort count as overlapping. */
#pragma once

#include "tensor/tensor.h"

/* `distance` is the address of b's first element minus that of a's. */
bool views_overlap(const Tensor *a, const Tensor *b, int64_t distance);

/* Whether two elements of the view are at one address. */
bool view_overlaps_itself(const Tensor *tensor);

/* Whether views that start at one address put each element in the same bytes. */
bool same_layout(const Tensor *a, const Tensor *b);

/* In bytes; 0 for an axis that is never stepped along. */
int64_t view_step(const Tensor *view, int axis);
