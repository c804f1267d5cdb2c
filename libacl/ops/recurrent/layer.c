#include "ops/recurrent/layer.h"

#include "engines/gemm/product.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/recurrent/recurrence.h"
#include "plan/arguments.h"
#include "tensor/view.h"

#include <string.h>

static Status read_names(const RecurrentLayer *layer, bool *is_reversed) {
    const char *cell = layer->kind == CELL_KIND_GRU ? "GRU" : "LSTM";
    if (layer->cell_type != NULL && strcmp(layer->cell_type, cell) != 0) {
        return BAD_ATTRIBUTE("cell_type is \"%s\"; use %s", layer->cell_type, cell);
    }
    *is_reversed = strcmp(layer->direction, "REDIRECTIONAL") == 0;
    if (!*is_reversed && strcmp(layer->direction, "UNIDIRECTIONAL") != 0) {
        return BAD_ATTRIBUTE("direction is \"%s\"; use UNIDIRECTIONAL or REDIRECTIONAL",
                             layer->direction);
    }
    const char *order = layer->gate_order, *wanted = layer->kind == CELL_KIND_GRU ? "rzh" : "ifjo";
    if (strcmp(order, wanted) != 0 &&
        (layer->kind == CELL_KIND_GRU || strcmp(order, "ifco") != 0)) {
        return BAD_ATTRIBUTE("gate_order is \"%s\"; arrange the gates as %s", order, wanted);
    }
    return ACL_SUCCESS;
}

/* A layer with its sizes known. Time runs forwards in the workspace, whatever the direction. */
typedef struct Layer {
    Recurrence loop;
    Tensor x, weights[2];
    int fields, states;
    bool is_reversed;
} Layer;

static Status view_as(const Tensor *tensor, const Shape *shape, Tensor *view) {
    *view = *tensor;
    if (view->rank == shape->rank + 1 && view->dims[0] == 1) {
        *view = view_select(tensor, 0, 0);
    } else if (view->rank == shape->rank - 1 && shape->dims[0] == 1) {
        *view = view_unsqueeze(tensor, 0);
    }
    return require_shape(view, shape);
}

static Tensor in_order(const Layer *layer, const Tensor *sequence) {
    int64_t steps = sequence->dims[0];
    return layer->is_reversed && steps > 0 ? view_slice(sequence, 0, steps - 1, steps, -1)
                                           : *sequence;
}

/* One field of the tape, as [steps, batch, size]: before each step (0) or after it (1). */
static Tensor field_of(const Layer *layer, int field, int first) {
    Tensor all = view_select(&layer->loop.tape, 2, field);
    return view_slice(&all, 0, first, all.dims[0] - 1, 1);
}

/* A null `given` stands for zeros. */
static Status plan_load(Plan *plan, const Tensor *given, Tensor to) {
    Tensor view = *INTEGER(0);
    TRY(given != NULL ? view_as(given, &to.shape, &view) : ACL_SUCCESS);
    return plan_copy(plan, &view, &to);
}

static Status plan_store(Plan *plan, Tensor from, const Tensor *out) {
    Tensor view;
    TRY(view_as(out, &from.shape, &view));
    return plan_copy(plan, &from, &view);
}

/* The two weights, or their gradients, which may be one tensor. */
static Status split_weights(const Tensor *first, const Tensor *second, int64_t inputs, int64_t size,
                            int64_t width, Tensor *views) {
    TRY(require_shape(first, SHAPE(second != NULL ? inputs : inputs + size, width)));
    TRY(second != NULL ? require_shape(second, SHAPE(size, width)) : ACL_SUCCESS);
    views[0] = view_slice(first, 0, 0, inputs, 1);
    views[1] = second != NULL ? *second : view_slice(first, 0, inputs, size, 1);
    return ACL_SUCCESS;
}

/* Checks the layer, makes room for it, and puts the initial state and the mask on the tape. */
static Status plan_layer(Plan *plan, const RecurrentLayer *given, Layer *layer) {
    bool is_lstm = given->kind == CELL_KIND_LSTM;
    *layer = (Layer){.loop.kernels = is_lstm ? LSTM_KERNELS() : GRU_KERNELS(),
                     .fields = is_lstm ? LSTM_MASK : GRU_FIELDS,
                     .states = is_lstm ? 2 : 1};
    TRY(read_names(given, &layer->is_reversed));
    TRY(require_rank(given->x, 2, 3));
    TRY(require_rank(given->weights[0], 2, 2));
    Tensor x = given->x->rank == 2 ? view_unsqueeze(given->x, 0) : *given->x;
    int64_t steps = x.dims[0], batch = x.dims[1], gates = is_lstm ? 4 : 3;
    int64_t size = given->weights[0]->dims[1] / gates, width = size * gates;
    TRY(split_weights(given->weights[0], given->weights[1], x.dims[2], size, width,
                      layer->weights));
    x = in_order(layer, &x);
    TRY(stage_input(plan, &x, x.dtype, &layer->x));

    Recurrence *loop = &layer->loop;
    Shape tape = *SHAPE(steps + 1, batch, layer->fields + is_lstm, size);
    TRY(plan_temporary(plan, &loop->tape, DT_F32, &tape));
    TRY(plan_temporary(plan, &loop->from_input, DT_F32, SHAPE(steps, batch, width)));
    TRY(plan_temporary(plan, &loop->from_hidden, DT_F32, SHAPE(steps, batch, width)));
    TRY(stage_input(plan, &layer->weights[1], DT_F32, &loop->weight));
    Tensor start = view_select(&loop->tape, 0, 0);
    for (int i = 0; i < layer->states; i++) {
        TRY(plan_load(plan, given->initial[i], view_select(&start, 1, CELL_H + i)));
    }
    if (!is_lstm) {
        return given->mask != NULL ? require_rank(given->mask, 0, 0) : ACL_SUCCESS;
    }
    Tensor mask = field_of(layer, LSTM_MASK, 1);
    return given->mask != NULL && given->mask->rank > 0
               ? plan_load(plan, given->mask, in_order(layer, &mask))
               : plan_copy(plan, INTEGER(1), &mask);
}

static Status plan_multiply(Plan *plan, Tensor a, Tensor b, const Tensor *addend, Tensor out) {
    return plan_product(plan, &a, &b, addend, INTEGER(1), INTEGER(1), &out);
}

Status plan_recurrent_layer(Plan *plan, RecurrentLayer given, const Tensor *const *records) {
    Layer layer;
    TRY(plan_layer(plan, &given, &layer));
    Recurrence *loop = &layer.loop;
    for (int i = 0; i < 2; i++) {
        TRY(given.biases[i] != NULL ? require_shape(given.biases[i], SHAPE(loop->weight.dims[1]))
                                    : ACL_SUCCESS);
    }
    TRY(plan_multiply(plan, layer.x, layer.weights[0], given.biases[0], loop->from_input));
    TRY(plan_copy(plan, given.biases[1] != NULL ? given.biases[1] : INTEGER(0),
                  &loop->from_hidden));
    TRY(plan_recurrence(plan, loop, false));
    for (int i = 0; i < layer.fields; i++) {
        Tensor field = field_of(&layer, i, 1);
        TRY(plan_store(plan, in_order(&layer, &field), records[i]));
    }
    return ACL_SUCCESS;
}

/* Every step of every member, as the rows of one matrix. */
static Status plan_rows(Plan *plan, Tensor sequence, Tensor *rows) {
    int64_t count = sequence.dims[0] * sequence.dims[1];
    return stage_reshaped(plan, &sequence, SHAPE(count, sequence.dims[2]), rows);
}

static Status plan_parameter_gradients(Plan *plan, const Layer *layer,
                                       const RecurrentGradients *gradients) {
    const Recurrence *loop = &layer->loop;
    Tensor weights[2], operands[2] = {layer->x, field_of(layer, CELL_H, 0)};
    TRY(split_weights(gradients->weights[0], gradients->weights[1], layer->x.dims[2],
                      loop->weight.dims[0], loop->weight.dims[1], weights));
    for (int i = 0; i < 2; i++) {
        Tensor operand, by_product;
        TRY(plan_rows(plan, operands[i], &operand));
        TRY(plan_rows(plan, i == 0 ? loop->from_input : loop->from_hidden, &by_product));
        TRY(plan_multiply(plan, view_transpose(&operand, 0, 1), by_product, NULL, weights[i]));
        if (gradients->biases[i] != NULL) {
            TRY(plan_sum_axes(plan, &by_product, AXIS(0), false, gradients->biases[i]));
        }
    }
    return ACL_SUCCESS;
}

Status plan_recurrent_layer_backward(Plan *plan, RecurrentLayer given, const Tensor *const *records,
                                     RecurrentGradients gradients) {
    Layer layer;
    TRY(plan_layer(plan, &given, &layer));
    Recurrence *loop = &layer.loop;
    for (int i = 0; i < layer.fields; i++) {
        Tensor field = field_of(&layer, i, 1);
        TRY(plan_load(plan, records[i], in_order(&layer, &field)));
    }
    TRY(plan_temporary(plan, &loop->carried, DT_F32,
                       SHAPE(loop->tape.dims[1], 2, loop->tape.dims[3])));
    for (int i = 0; i < layer.states; i++) {
        TRY(plan_load(plan, gradients.last[i], view_select(&loop->carried, 1, i)));
    }
    TRY(plan_recurrence(plan, loop, true));
    for (int i = 0; i < layer.states; i++) {
        TRY(plan_store(plan, view_select(&loop->carried, 1, i), gradients.initial[i]));
    }
    Tensor by_x;
    TRY(view_as(gradients.x, &layer.x.shape, &by_x));
    TRY(plan_multiply(plan, loop->from_input, view_transpose(&layer.weights[0], 0, 1), NULL,
                      in_order(&layer, &by_x)));
    return plan_parameter_gradients(plan, &layer, &gradients);
}
