/* From tokens to the experts' rows and back, by a list of each token's experts. */
#include "ops/routing/positions.h"
#include "ops/routing/rows.h"
#include "plan/arguments.h"
#include "plan/options.h"
#include "plans_routing.h"

Status plan_moe_token_permute(Plan *plan, const MoeTokenPermuteArguments *args) {
    const Tensor *x = args->tokens, *experts = args->expert_idx;
    TRY(require_supported(args->padded_mode, false, "paddedMode"));
    TRY(require_rank(x, 2, 2));
    TRY(require_rank(experts, 1, 2));
    int64_t choices = experts->rank == 2 ? experts->dims[1] : 1, routes = tensor_count(experts);
    TRY(require_shape(experts,
                      experts->rank == 2 ? SHAPE(x->dims[0], choices) : SHAPE(x->dims[0])));
    int64_t rows = args->num_out_tokens;
    TRY(require_between(rows, -routes, INT32_MAX, "numOutTokens"));
    rows = rows > 0 ? min_i64(rows, routes) : routes + rows;
    TRY(plan_output(plan, args->permute_tokens_out, x->dtype, SHAPE(rows, x->dims[1])));
    Sorted sorted;
    TRY(plan_sorted(plan, experts, 0, 0, &sorted));
    TRY(plan_result_from(plan, &sorted.places, DT_I32, SHAPE(routes), args->sorted_indices_out));
    Tensor tokens, sources = TEMPORARY;
    TRY(plan_repeated_range(plan, x->dims[0], choices, &tokens));
    tensor_set_shape(&sorted.order, SHAPE(rows));
    TRY(plan_listed_rows(plan, &tokens, &sorted.order, &sources));
    return plan_listed_rows(plan, x, &sources, args->permute_tokens_out);
}

/* Each route's row. Those from `rows` on were dropped. */
static Status plan_places(Plan *plan, const Tensor *given, int64_t rows, Tensor *places) {
    return plan_checked_positions(plan, given, 0, max_i64(rows, tensor_count(given)), places);
}

Status plan_moe_token_permute_grad(Plan *plan, const MoeTokenPermuteGradArguments *args) {
    const Tensor *grad = args->permuted_output_grad;
    TRY(require_supported(args->padded_mode, false, "paddedMode"));
    TRY(require_rank(grad, 2, 2));
    TRY(require_rank(args->sorted_indices, 1, 2));
    TRY(require_between(args->num_topk, 1, INT32_MAX, "numTopk"));
    int64_t routes = tensor_count(args->sorted_indices);
    if (routes % args->num_topk != 0) {
        return INVALID("numTopk is %" PRId64 "; use a divisor of the %" PRId64 " sortedIndices",
                       args->num_topk, routes);
    }
    TRY(plan_output(plan, args->out, grad->dtype, SHAPE(routes / args->num_topk, grad->dims[1])));
    Tensor places;
    TRY(plan_places(plan, args->sorted_indices, grad->dims[0], &places));
    return plan_sum_rows(plan, &(RowTerms){grad, &places, .choices = args->num_topk}, args->out);
}

/* [tokens, choices] */
static Status read_routes(const Tensor *sorted_indices, const Tensor *probs, Shape *routes) {
    TRY(require_rank(sorted_indices, 1, 1));
    TRY(probs != NULL ? require_rank(probs, 2, 2) : ACL_SUCCESS);
    *routes = probs != NULL ? probs->shape : *SHAPE(sorted_indices->dims[0], 1);
    return require_shape(sorted_indices, SHAPE(shape_count(routes)));
}

Status plan_moe_token_unpermute(Plan *plan, const MoeTokenUnpermuteArguments *args) {
    const Tensor *rows = args->permuted_tokens;
    TRY(require_supported(args->padded_mode, false, "paddedMode"));
    TRY(require_rank(rows, 2, 2));
    Shape routes;
    TRY(read_routes(args->sorted_indices, args->probs, &routes));
    TRY(plan_output(plan, args->out, rows->dtype, SHAPE(routes.dims[0], rows->dims[1])));
    Tensor places;
    TRY(plan_places(plan, args->sorted_indices, rows->dims[0], &places));
    return plan_sum_rows(plan, &(RowTerms){rows, &places, args->probs, .choices = routes.dims[1]},
                         args->out);
}

Status plan_moe_token_unpermute_grad(Plan *plan, const MoeTokenUnpermuteGradArguments *args) {
    const Tensor *grad = args->unpermuted_tokens_grad, *rows = args->permuted_tokens;
    Tensor *out = args->permuted_tokens_grad_out;
    TRY(require_supported(args->padded_mode, false, "paddedMode"));
    TRY(require_rank(grad, 2, 2));
    Shape routes;
    TRY(read_routes(args->sorted_indices, args->probs, &routes));
    TRY(require_shape(grad, SHAPE(routes.dims[0], grad->dims[1])));
    const Tensor *model = rows != NULL ? rows : out->state == TENSOR_STORED ? out : grad;
    TRY(require_rank(model, 2, 2));
    TRY(require_shape(model, SHAPE(model->dims[0], grad->dims[1])));
    TRY(plan_output(plan, out, model->dtype, SHAPE(model->dims[0], grad->dims[1])));
    Tensor places, tokens, weights, dots;
    TRY(plan_places(plan, args->sorted_indices, out->dims[0], &places));
    TRY(plan_repeated_range(plan, routes.dims[0], routes.dims[1], &tokens));
    if (args->probs == NULL) {
        TRY(plan_sum_into_rows(plan, grad, &tokens, NULL, &places, out));
        return plan_zeroed_output(plan, args->probs_grad_out, grad->dtype);
    }
    TRY(REQUIRE_GIVEN(rows, "permutedTokens", "probs"));
    TRY(stage_flattened(plan, args->probs, DT_F32, &weights));
    TRY(plan_sum_into_rows(plan, grad, &tokens, &weights, &places, out));
    TRY(plan_row_dots(plan, grad, &tokens, rows, &places, &dots));
    return plan_result_from(plan, &dots, args->probs->dtype, &routes, args->probs_grad_out);
}
