/* One step of an LSTM whose two products are given. Each row goes through a record in scratch. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/recurrent/kernels.h"
#include "plan/arguments.h"
#include "plans_recurrent.h"

#include <string.h>

enum { GATES = 4 };
static const int gate_fields[GATES] = {LSTM_I, LSTM_F, LSTM_J, LSTM_O};

/* Scratch holds a record, and then the gradients of h and c. */
enum { CARRIED_H = LSTM_FIELDS, CARRIED_C, SCRATCH_FIELDS };

typedef struct Cell {
    const CellKernels *kernels;
    int64_t size;
    Place from_input, from_hidden, old_c, gates;
    Place h, c;           /* the new state, or its gradients */
    Place tanh_c, by_old; /* for gradients only */
} Cell;

static CellValue *vector_at(const Cell *cell, const Work *work, Place place, int64_t index) {
    return (CellValue *)work_data(work, place) + index * cell->size;
}

static CellValue *field_at(const Cell *cell, const Work *work, int field) {
    return (CellValue *)work->scratch + field * cell->size;
}

static void load(const Cell *cell, const Work *work, int field, Place from, int64_t index) {
    memcpy(field_at(cell, work, field), vector_at(cell, work, from, index),
           (size_t)cell->size * sizeof(float));
}

static void store(const Cell *cell, const Work *work, int field, Place to, int64_t index) {
    memcpy(vector_at(cell, work, to, index), field_at(cell, work, field),
           (size_t)cell->size * sizeof(float));
}

static void clear_record(const Cell *cell, const Work *work) {
    memset(work->scratch, 0, (size_t)cell->size * LSTM_MASK * sizeof(float));
    CellValue *mask = field_at(cell, work, LSTM_MASK);
    for (int64_t i = 0; i < cell->size; i++) {
        mask[i] = 1;
    }
}

static CellStep step_of(const Cell *cell, const Work *work, int64_t row) {
    return (CellStep){.size = cell->size,
                      .previous = work->scratch,
                      .current = work->scratch,
                      .from_input = vector_at(cell, work, cell->from_input, row * GATES),
                      .from_hidden = vector_at(cell, work, cell->from_hidden, row * GATES),
                      .carried = field_at(cell, work, CARRIED_H)};
}

static Status run_cell(const void *parameters, const Work *work) {
    const Cell *cell = parameters;
    clear_record(cell, work);
    for (int64_t row = work->begin; row < work->end; row++) {
        CellStep step = step_of(cell, work, row);
        load(cell, work, LSTM_C, cell->old_c, row);
        cell->kernels->forward(&step);
        store(cell, work, CELL_H, cell->h, row);
        store(cell, work, LSTM_C, cell->c, row);
        for (int i = 0; i < GATES; i++) {
            store(cell, work, gate_fields[i], cell->gates, row * GATES + i);
        }
    }
    return ACL_SUCCESS;
}

static Status run_cell_backward(const void *parameters, const Work *work) {
    const Cell *cell = parameters;
    clear_record(cell, work);
    for (int64_t row = work->begin; row < work->end; row++) {
        CellStep step = step_of(cell, work, row);
        load(cell, work, LSTM_C, cell->old_c, row);
        load(cell, work, LSTM_TANH_C, cell->tanh_c, row);
        load(cell, work, CARRIED_H, cell->h, row);
        load(cell, work, CARRIED_C, cell->c, row);
        for (int i = 0; i < GATES; i++) {
            load(cell, work, gate_fields[i], cell->gates, row * GATES + i);
        }
        cell->kernels->backward(&step);
        store(cell, work, CARRIED_C, cell->by_old, row);
    }
    return ACL_SUCCESS;
}

static Status check_gates(const Tensor *gates, const Tensor *cx) {
    TRY(require_rank(gates, 2, 2));
    if (gates->dims[1] % GATES != 0) {
        return INVALID("%s has the shape %s; its last axis must hold 4 gates of one size",
                       gates->name, SHAPE_TEXT(&gates->shape));
    }
    return require_shape(cx, SHAPE(gates->dims[0], gates->dims[1] / GATES));
}

static Status stage_biased(Plan *plan, const Tensor *product, const Tensor *bias, Tensor *staged) {
    if (bias == NULL) {
        return stage_input(plan, product, DT_F32, staged);
    }
    TRY(require_shape(bias, SHAPE(product->dims[1])));
    TRY(plan_temporary(plan, staged, DT_F32, &product->shape));
    return MAP_AS(plan, add, DT_F32, staged, product, bias);
}

static Status stage_result(Plan *plan, Tensor *out, const Tensor *model, Tensor *staged) {
    TRY(plan_output(plan, out, model->dtype, &model->shape));
    return stage_output(plan, out, DT_F32, staged);
}

static int64_t scratch_bytes(const Tensor *cx) {
    return cx->dims[0] > 0 ? cx->dims[1] * SCRATCH_FIELDS * (int64_t)sizeof(float) : 0;
}

Status plan_thnn_fused_lstm_cell(Plan *plan, const ThnnFusedLstmCellArguments *args) {
    const Tensor *cx = args->cx;
    TRY(check_gates(args->input_gates, cx));
    TRY(require_shape(args->hidden_gates, &args->input_gates->shape));
    Tensor from_input, from_hidden, old_c, h, c, gates;
    TRY(stage_biased(plan, args->input_gates, args->input_bias, &from_input));
    TRY(stage_biased(plan, args->hidden_gates, args->hidden_bias, &from_hidden));
    TRY(stage_input(plan, cx, DT_F32, &old_c));
    TRY(stage_result(plan, args->hy, cx, &h));
    TRY(stage_result(plan, args->cy, cx, &c));
    TRY(stage_result(plan, args->storage, args->input_gates, &gates));
    Cell cell = {.kernels = LSTM_KERNELS(),
                 .size = cx->dims[1],
                 .from_input = from_input.place,
                 .from_hidden = from_hidden.place,
                 .old_c = old_c.place,
                 .gates = gates.place,
                 .h = h.place,
                 .c = c.place};
    int64_t bytes = scratch_bytes(cx);
    TRY(STEP(plan, run_cell, cell, cx->dims[0], 4 * bytes, READS(&from_input), READS(&from_hidden),
             READS(&old_c), WRITES(&h), WRITES(&c), WRITES(&gates), PER_THREAD(bytes)));
    TRY(plan_copy(plan, &h, args->hy));
    TRY(plan_copy(plan, &c, args->cy));
    return plan_copy(plan, &gates, args->storage);
}

/* A null gradient stands for zeros. */
static Status stage_gradient(Plan *plan, const Tensor *given, const Shape *shape, Tensor *staged) {
    if (given == NULL) {
        TRY(plan_temporary(plan, staged, DT_F32, shape));
        return plan_copy(plan, INTEGER(0), staged);
    }
    TRY(require_shape(given, shape));
    return stage_input(plan, given, DT_F32, staged);
}

Status plan_thnn_fused_lstm_cell_backward(Plan *plan,
                                          const ThnnFusedLstmCellBackwardArguments *args) {
    const Tensor *cx = args->cx;
    TRY(check_gates(args->storage, cx));
    TRY(require_shape(args->cy, &cx->shape));
    Tensor by_h, by_c, old_c, tanh_c, gates, by_gates, by_old;
    TRY(stage_gradient(plan, args->grad_hy, &cx->shape, &by_h));
    TRY(stage_gradient(plan, args->grad_cy, &cx->shape, &by_c));
    TRY(stage_input(plan, cx, DT_F32, &old_c));
    TRY(stage_input(plan, args->storage, DT_F32, &gates));
    TRY(plan_temporary(plan, &tanh_c, DT_F32, &cx->shape));
    TRY(MAP_AS(plan, tanh, DT_F32, &tanh_c, args->cy));
    TRY(stage_result(plan, args->grad_gates, args->storage, &by_gates));
    TRY(stage_result(plan, args->grad_cx, cx, &by_old));
    Cell cell = {.kernels = LSTM_KERNELS(),
                 .size = cx->dims[1],
                 .from_input = by_gates.place,
                 .from_hidden = by_gates.place,
                 .old_c = old_c.place,
                 .gates = gates.place,
                 .h = by_h.place,
                 .c = by_c.place,
                 .tanh_c = tanh_c.place,
                 .by_old = by_old.place};
    int64_t bytes = scratch_bytes(cx);
    TRY(STEP(plan, run_cell_backward, cell, cx->dims[0], 2 * bytes, READS(&by_h), READS(&by_c),
             READS(&old_c), READS(&tanh_c), READS(&gates), WRITES(&by_gates), WRITES(&by_old),
             PER_THREAD(bytes)));
    TRY(plan_copy(plan, &by_gates, args->grad_gates));
    TRY(plan_copy(plan, &by_old, args->grad_cx));
    TRY(plan_output(plan, args->grad_bias, cx->dtype, SHAPE(gates.dims[1])));
    return args->has_bias ? plan_sum_axes(plan, &by_gates, AXIS(0), false, args->grad_bias)
                          : plan_copy(plan, INTEGER(0), args->grad_bias);
}
