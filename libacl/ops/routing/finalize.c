/* Each token's weighted rows, with the experts' biases and the residuals. */
#include "engines/map/stage.h"
#include "ops/routing/positions.h"
#include "ops/routing/rows.h"
#include "plan/arguments.h"
#include "plan/options.h"
#include "plans_routing.h"
#include "tensor/view.h"

enum { MODE_PADDED = 1, MODE_BY_TOKEN = 2 };

static Status check_finalizing_options(const MoeFinalizeRoutingArguments *args) {
    TRY(require_absent(args->reserved1));
    TRY(require_absent(args->reserved2));
    TRY(require_absent(args->reserved3));
    TRY(require_absent(args->reserved4));
    if (args->reserved5.count > 0 || args->reserved6.count > 0 || args->reserved7.count > 0) {
        return INVALID("reserved5, reserved6 or reserved7 is given, but is not implemented; pass "
                       "null");
    }
    TRY(require_between(args->drop_pad_mode, 0, MODE_PADDED | MODE_BY_TOKEN, "dropPadMode"));
    return require_between(args->k, 1, INT32_MAX, "k");
}

static Status check_matrix(const Tensor *optional, const Tensor *model, int64_t rows) {
    if (optional == NULL) {
        return ACL_SUCCESS;
    }
    TRY(require_same_dtype(optional, model));
    return require_shape(optional, SHAPE(rows, model->dims[model->rank - 1]));
}

Status plan_moe_finalize_routing(Plan *plan, const MoeFinalizeRoutingArguments *args) {
    const Tensor *x = args->expanded_x, *scales = args->scales, *bias = args->bias;
    TRY(check_finalizing_options(args));
    TRY(require_rank(x, 2, args->drop_pad_mode & MODE_PADDED ? 3 : 2));
    TRY(require_rank(args->expanded_row_idx, 1, 1));
    TRY(scales != NULL ? require_rank(scales, 2, 2) : ACL_SUCCESS);
    int64_t choices = scales != NULL ? scales->dims[1] : args->k, width = x->dims[x->rank - 1];
    int64_t tokens = scales != NULL ? scales->dims[0] : args->expanded_row_idx->dims[0] / choices;
    int64_t rows = x->rank == 3 ? saturating_mul(x->dims[0], x->dims[1]) : x->dims[0];
    TRY(require_shape(args->expanded_row_idx, SHAPE(tokens * choices)));
    TRY(check_matrix(args->x1, x, tokens));
    TRY(check_matrix(args->x2, x, tokens));
    TRY(plan_output(plan, args->out, x->dtype, SHAPE(tokens, width)));
    Tensor table, places, experts;
    TRY(stage_reshaped(plan, x, SHAPE(rows, width), &table));
    TRY(plan_checked_positions(plan, args->expanded_row_idx, -1, rows, &places));
    if (!(args->drop_pad_mode & MODE_BY_TOKEN)) {
        tensor_set_shape(&places, SHAPE(choices, tokens));
        Tensor by_token = view_transpose(&places, 0, 1);
        TRY(plan_position_list(plan, &by_token, &places));
    }
    RowTerms terms = {&table,  &places,      scales,
                      choices, .bias = bias, .addends = {args->x1, args->x2}};
    if (bias != NULL) {
        TRY(REQUIRE_GIVEN(args->expert_idx, "expertIdx", "bias"));
        TRY(require_shape(args->expert_idx, SHAPE(tokens, choices)));
        TRY(require_rank(bias, 2, 2));
        TRY(check_matrix(bias, x, bias->dims[0]));
        TRY(plan_checked_positions(plan, args->expert_idx, 0, bias->dims[0], &experts));
        terms.experts = &experts;
    }
    return plan_sum_rows(plan, &terms, args->out);
}
