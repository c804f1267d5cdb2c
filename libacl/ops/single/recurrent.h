/* One layer of an LSTM or a GRU, in one direction, and its gradients. Operands are time-major, and
 * a leading axis of one element may be present or not. */
#pragma once

#include "plan/plan.h"

typedef enum CellKind { CELL_LSTM, CELL_GRU } CellKind;

/* The attributes that all these types share. Only the values that give PyTorch's cells pass. */
typedef struct RecurrentOptions {
    const char *activation, *recurrent_activation;
    int64_t cell_depth, num_proj;
    double keep_prob, cell_clip, forget_bias;
    bool use_peephole, time_major, reset_after, stateful;
} RecurrentOptions;

Status check_recurrent_options(RecurrentOptions options);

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

#define RECORDS(...) ((const Tensor *const[]){__VA_ARGS__})

/* `records` has a tensor for each of the cell's fields but the mask: see
 * ops/single/recurrent_kernels.h. */
Status plan_recurrent(Plan *plan, RecurrentLayer layer, const Tensor *const *records);

Status plan_recurrent_backward(Plan *plan, RecurrentLayer layer, const Tensor *const *records,
                               RecurrentGradients gradients);
