/* A cover for bytes that lie at regular distances, such as some neighbouring columns of a matrix.
 * Their address ranges all meet, but their combs do not. */
#pragma once

#include "tensor/tensor.h"

/* The bytes [start, start + width), and those at any multiple of `period` from them. A period of 0
 * means just that range. */
typedef struct Comb {
    int64_t period, start, width;
} Comb;

/* `low` is the address of the view's lowest byte. */
Comb comb_of(uintptr_t low, const Tensor *view);

/* One that covers both. */
Comb combs_join(Comb a, Comb b);

bool combs_meet(Comb a, Comb b);
