/* The loop over time steps. Members of the batch do not meet, so each thread takes some of them
 * from the first step to the last. */
#pragma once

#include "ops/recurrent/kernels.h"
#include "plan/plan.h"

/* All are float32, and all but the weight and the bias are contiguous. */
typedef struct Recurrence {
    const CellKernels *kernels;
    Tensor tape;                    /* [steps + 1, batch, fields, size], from the initial state */
    Tensor from_input, from_hidden; /* [steps, batch, gates * size] */
    Tensor weight;                  /* [size, gates * size] */
    Tensor carried;                 /* [batch, 2, size]; only backwards */
} Recurrence;

/* Forwards, from_hidden starts as the bias. Backwards, both products get their gradients. */
Status plan_recurrence(Plan *plan, const Recurrence *recurrence, bool is_backward);
