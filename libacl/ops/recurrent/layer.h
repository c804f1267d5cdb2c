/* One layer of an LSTM or a GRU, in one direction, and its gradients. Operands are time-major, and
 * a leading axis of one element may be present or not. */
#pragma once

#include "plans_recurrent.h"

#define BAD_ATTRIBUTE(...) FAIL(ACL_ERROR_OP_ATTR_NOT_MATCH, __VA_ARGS__)

/* Each pair is the input's and then the hidden state's. A first weight with no second is both, one
 * above the other. Anything but x and the first weight may be null. */
typedef struct RecurrentLayer {
    CellKind kind;
    const char *cell_type, *direction, *gate_order;
    const Tensor *x, *weights[2], *biases[2];
    const Tensor *mask;       /* as y, or with rank 0 for none */
    const Tensor *initial[2]; /* h and c */
} RecurrentLayer;

typedef struct RecurrentGradients {
    const Tensor *last[2]; /* given: of the final h and c */
    Tensor *x, *weights[2], *biases[2], *initial[2];
} RecurrentGradients;

/* `records` has a tensor for each of the cell's fields but the mask: see
 * ops/recurrent/kernels.h. */
Status plan_recurrent_layer(Plan *plan, RecurrentLayer layer, const Tensor *const *records);

Status plan_recurrent_layer_backward(Plan *plan, RecurrentLayer layer, const Tensor *const *records,
                                     RecurrentGradients gradients);
