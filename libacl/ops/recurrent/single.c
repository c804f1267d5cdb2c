/* The plans of single.toml. */
#include "ops/recurrent/layer.h"
#include "plans_recurrent.h"

#include <string.h>

/* Only the values that give PyTorch's cells pass. */
static Status check_options(const RecurrentArguments *args) {
    if (strcmp(args->activation, "tanh") != 0) {
        return BAD_ATTRIBUTE("activation is \"%s\"; use tanh", args->activation);
    }
    if (strcmp(args->recurrent_activation, "sigmoid") != 0) {
        return BAD_ATTRIBUTE("recurrent_activation is \"%s\"; use sigmoid",
                             args->recurrent_activation);
    }
    /* torch_npu's gradients send a depth of 0 and a probability of -1. */
    const struct {
        const char *name;
        double value, neutral;
    } switches[] = {
        {"cell_depth", args->cell_depth == 0 ? 1 : (double)args->cell_depth, 1},
        {"keep_prob", args->keep_prob == -1 ? 1 : args->keep_prob, 1},
        {"cell_clip", args->cell_clip, -1},
        {"num_proj", (double)args->num_proj, 0},
        {"forget_bias", args->forget_bias, 0},
        {"use_peephole", args->use_peephole, 0},
        {"time_major", args->time_major, 1},
        {"reset_after", args->reset_after, 1},
        {"stateful", args->stateful, 0},
    };
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        if (switches[i].value != switches[i].neutral) {
            return BAD_ATTRIBUTE("%s is %g, which is not supported; use %g", switches[i].name,
                                 switches[i].value, switches[i].neutral);
        }
    }
    return ACL_SUCCESS;
}

static RecurrentLayer layer_of(const RecurrentArguments *args) {
    return (RecurrentLayer){.kind = args->cell_kind,
                            .cell_type = args->cell_type,
                            .direction = args->direction,
                            .gate_order = args->gate_order,
                            .x = args->x,
                            .weights = {args->w_x, args->w_h},
                            .biases = {args->b_x, args->b_h},
                            .mask = args->seq_length,
                            .initial = {args->init_h, args->init_c}};
}

Status plan_recurrent(Plan *plan, const RecurrentArguments *args) {
    TRY(check_options(args));
    const Tensor *lstm[] = {args->y, args->output_h, args->output_c, args->i,
                            args->j, args->f,        args->o,        args->tanhc};
    const Tensor *gru[] = {args->y,     args->output_h,  args->update,
                           args->reset, args->candidate, args->hidden_new};
    return plan_recurrent_layer(plan, layer_of(args),
                                args->cell_kind == CELL_KIND_GRU ? gru : lstm);
}

Status plan_recurrent_backward(Plan *plan, const RecurrentArguments *args) {
    TRY(check_options(args));
    const Tensor *lstm[] = {args->dy, args->h, args->c, args->i,
                            args->j,  args->f, args->o, args->tanhc};
    const Tensor *gru[] = {args->dy,    args->h,         args->update,
                           args->reset, args->candidate, args->hidden_new};
    RecurrentGradients gradients = {.last = {args->dh, args->dc},
                                    .x = args->dx,
                                    .weights = {args->dw_x, args->dw_h},
                                    .biases = {args->db_x, args->db_h},
                                    .initial = {args->dh_prev, args->dc_prev}};
    return plan_recurrent_layer_backward(plan, layer_of(args),
                                         args->cell_kind == CELL_KIND_GRU ? gru : lstm, gradients);
}
