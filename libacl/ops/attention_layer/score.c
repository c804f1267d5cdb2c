/* The part of an attention layer between its projections, which keeps the softmax. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/matmul/matmul.h"
#include "ops/random/masks.h"
#include "ops/softmax/softmax.h"
#include "plan/arguments.h"
#include "plans_attention_layer.h"
#include "tensor/view.h"

enum { QUERY, KEY, VALUE, OPERANDS };

static Status require_false(bool given, const char *name) {
    return given ? INVALID_ARGUMENT(name, "is true, which is not supported; transpose the tensor")
                 : ACL_SUCCESS;
}

/* As float32. */
static Status read_operands(Plan *plan, const Tensor *const *given, double keep_prob,
                            Tensor *operands) {
    TRY(require_keep_prob(keep_prob, "keep_prob"));
    TRY(require_rank(given[QUERY], 4, 4));
    for (int i = 0; i < OPERANDS; i++) {
        TRY(require_shape(given[i], &given[QUERY]->shape));
        TRY(stage_input(plan, given[i], DT_F32, &operands[i]));
    }
    return ACL_SUCCESS;
}

static Tensor transposed(const Tensor *x) {
    return view_transpose(x, 2, 3);
}

static Status plan_times(Plan *plan, Tensor a, Tensor b, Tensor *out) {
    return plan_matmul_adding(plan, &a, &b, (Addend){NULL, INTEGER(1), INTEGER(1)}, out);
}

/* out = a @ b, with a row for each token and the heads side by side. */
static Status plan_token_rows(Plan *plan, Tensor a, Tensor b, Tensor *out) {
    const int64_t *dims = b.dims;
    Tensor rows;
    TRY(plan_temporary(plan, &rows, DT_F32, SHAPE(dims[0], dims[2], dims[1], dims[3])));
    Tensor heads = view_transpose(&rows, 1, 2);
    TRY(plan_times(plan, a, b, &heads));
    tensor_set_shape(&rows,
                     SHAPE(saturating_mul(dims[0], dims[2]), saturating_mul(dims[1], dims[3])));
    TRY(plan_output(plan, out, DT_F32, &rows.shape));
    return plan_copy(plan, &rows, out);
}

static Status plan_dropout(Plan *plan, const Tensor *x, const Tensor *mask, double keep_prob,
                           Tensor *out) {
    *out = TEMPORARY;
    return plan_byte_mask(plan, x, mask, REAL(keep_prob > 0 ? 1 / keep_prob : 0), out);
}

Status plan_single_attention_score(Plan *plan, const SingleAttentionScoreArguments *args) {
    Tensor x[OPERANDS], scale, scores = TEMPORARY, kept;
    TRY(require_false(args->query_transpose, "query_transpose"));
    TRY(require_false(args->key_transpose, "key_transpose"));
    TRY(require_false(args->bmm_score_transpose_a, "bmm_score_transpose_a"));
    TRY(require_false(args->bmm_score_transpose_b, "bmm_score_transpose_b"));
    TRY(read_operands(plan, (const Tensor *[]){args->query, args->key, args->value},
                      args->keep_prob, x));
    TRY(read_one_element(args->scale, &scale));
    TRY(plan_times(plan, x[QUERY], transposed(&x[KEY]), &scores));
    TRY(MAP(plan, mul, &scores, &scores, &scale));
    TRY(MAP(plan, add_scaled, &scores, &scores, args->mask, INTEGER(1)));
    TRY(plan_softmax_along(plan, &scores, -1, &scores));
    TRY(plan_output(plan, args->softmax, DT_F32, &scores.shape));
    TRY(plan_copy(plan, &scores, args->softmax));
    TRY(plan_dropout(plan, &scores, args->drop_mask, args->keep_prob, &kept));
    return plan_token_rows(plan, kept, x[VALUE], args->y);
}

Status plan_single_attention_score_grad(Plan *plan, const SingleAttentionScoreGradArguments *args) {
    Tensor x[OPERANDS], scale, softmax, y_grad, kept, of_kept = TEMPORARY, of_scores = TEMPORARY;
    TRY(require_false(args->query_transpose, "query_transpose"));
    TRY(require_false(args->key_transpose, "key_transpose"));
    TRY(require_false(args->value_transpose, "value_transpose"));
    TRY(require_false(args->dx_transpose, "dx_transpose"));
    TRY(read_operands(plan, (const Tensor *[]){args->query, args->key, args->value},
                      args->keep_prob, x));
    const int64_t *dims = args->query->dims;
    TRY(read_one_element(args->scale, &scale));
    TRY(require_shape(args->softmax, SHAPE(dims[0], dims[1], dims[2], dims[2])));
    TRY(require_shape(args->y_grad, &args->query->shape));
    TRY(stage_input(plan, args->softmax, DT_F32, &softmax));
    TRY(stage_input(plan, args->y_grad, DT_F32, &y_grad));
    TRY(plan_dropout(plan, &softmax, args->drop_mask, args->keep_prob, &kept));
    TRY(plan_token_rows(plan, transposed(&kept), y_grad, args->value_grad));
    TRY(plan_times(plan, y_grad, transposed(&x[VALUE]), &of_kept));
    Tensor of_softmax;
    TRY(plan_dropout(plan, &of_kept, args->drop_mask, args->keep_prob, &of_softmax));
    TRY(plan_softmax_backward_along(plan, &of_softmax, &softmax, -1, &of_scores));
    TRY(MAP(plan, mul, &of_scores, &of_scores, &scale));
    TRY(plan_token_rows(plan, of_scores, x[KEY], args->query_grad));
    return plan_token_rows(plan, transposed(&of_scores), x[QUERY], args->key_grad);
}
