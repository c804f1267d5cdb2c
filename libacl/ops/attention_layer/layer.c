#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/matmul/matmul.h"
#include "ops/random/masks.h"
#include "ops/softmax/softmax.h"
#include "plan/arguments.h"
#include "plans_attention_layer.h"
#include "tensor/view.h"

#include <math.h>

enum { QUERY, KEY, VALUE, OUTPUT, PROJECTIONS };

typedef struct Layer {
    int64_t heads, head_width, lengths[PROJECTIONS];
    double keep_prob;
    int64_t batch, width;
} Layer;

#define LAYER(args)                                                        \
    {(args)->attn_head_num,                                                \
     (args)->attn_dim_per_head,                                            \
     {(args)->tgt_len, (args)->src_len, (args)->src_len, (args)->tgt_len}, \
     (args)->keep_prob,                                                    \
     0,                                                                    \
     0}

/* Checks each projection's rows and weight, and sets the sizes that follow from them. */
static Status read_layer(Layer *layer, const Tensor *const *rows, const Tensor *const *weights) {
    const int64_t sizes[] = {layer->heads, layer->head_width, layer->lengths[QUERY],
                             layer->lengths[KEY]};
    const char *const names[] = {"attn_head_num", "attn_dim_per_head", "tgt_len", "src_len"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (sizes[i] < 1) {
            return INVALID_ARGUMENT(names[i], "is %" PRId64 "; use 1 or more", sizes[i]);
        }
    }
    TRY(require_keep_prob(layer->keep_prob, "keep_prob"));
    TRY(require_rank(rows[QUERY], 2, 2));
    layer->batch = rows[QUERY]->dims[0] / layer->lengths[QUERY];
    layer->width = saturating_mul(layer->heads, layer->head_width);
    for (int i = 0; i < PROJECTIONS; i++) {
        TRY(require_shape(rows[i],
                          SHAPE(saturating_mul(layer->batch, layer->lengths[i]), layer->width)));
        TRY(require_shape(weights[i], SHAPE(layer->width, layer->width)));
    }
    return ACL_SUCCESS;
}

/* Contiguous rows of tokens, as [batch, heads, tokens, head_width]. */
static Tensor by_head(const Layer *layer, int projection, Tensor rows) {
    tensor_set_shape(
        &rows, SHAPE(layer->batch, layer->lengths[projection], layer->heads, layer->head_width));
    return view_transpose(&rows, 1, 2);
}

static Tensor transposed(const Tensor *x) {
    return view_transpose(x, x->rank - 2, x->rank - 1);
}

/* out = a @ b + bias, which may be null. */
static Status plan_product(Plan *plan, Tensor a, Tensor b, const Tensor *bias, Tensor *out) {
    return plan_matmul_adding(plan, &a, &b, (Addend){bias, INTEGER(1), INTEGER(1)}, out);
}

/* `rows` is a new temporary with the heads' products side by side. */
static Status plan_joined(Plan *plan, const Layer *layer, int projection, Tensor a, Tensor b,
                          Tensor *rows) {
    TRY(plan_temporary(plan, rows, b.dtype,
                       SHAPE(layer->batch * layer->lengths[projection], layer->width)));
    Tensor heads = by_head(layer, projection, *rows);
    return plan_product(plan, a, b, NULL, &heads);
}

static Status read_extras(TensorList extras, int64_t width, const Tensor **biases,
                          const Tensor **mask) {
    if (extras.count > 0 && extras.items[extras.count - 1].dtype == DT_U8) {
        *mask = &extras.items[--extras.count];
    }
    if (extras.count != 0 && extras.count != PROJECTIONS) {
        return INVALID_ARGUMENT(
            "rest", "has %" PRId64 " biases, and nothing says whose; give all 4 or none",
            extras.count);
    }
    for (int64_t i = 0; i < extras.count; i++) {
        biases[i] = &extras.items[i];
        TRY(require_shape(biases[i], SHAPE(width)));
    }
    return ACL_SUCCESS;
}

/* `mask` is the given one, or null. */
static Status plan_dropping(Plan *plan, const SingleMultiHeadAttentionArguments *args,
                            const Tensor *mask) {
    Tensor *weights = args->attn_res, *kept = args->dropout_mask, rounded;
    double drop_prob = 1 - args->keep_prob;
    TRY(require_shape(weights, &args->attn_scores->shape));
    TRY(require_shape(kept, SHAPE(ceil_div(tensor_count(weights), 8))));
    if (drop_prob == 0) {
        TRY(plan_copy(plan, INTEGER(UINT8_MAX), kept));
        return plan_copy(plan, args->attn_scores, weights);
    }
    if (mask == NULL) {
        TRY(plan_new_bit_mask(plan, tensor_count(weights), drop_prob, kept));
    } else {
        TRY(require_shape(mask, SHAPE(max_i64(tensor_count(mask), kept->dims[0]))));
        Tensor used = view_slice(mask, 0, 0, kept->dims[0], 1);
        TRY(plan_copy(plan, &used, kept));
    }
    TRY(stage_input(plan, args->attn_scores, weights->dtype, &rounded));
    return plan_bit_mask(plan, &rounded, kept, drop_prob, weights);
}

Status plan_single_multi_head_attention(Plan *plan, const SingleMultiHeadAttentionArguments *args) {
    const Tensor *rows[] = {args->query, args->key, args->value, args->context};
    const Tensor *weights[] = {args->query_weight, args->key_weight, args->value_weight,
                               &args->rest.items[0]};
    const Tensor *biases[PROJECTIONS] = {0}, *mask = NULL;
    Tensor *projected[] = {args->query_res, args->key_res, args->value_res};
    Layer layer = LAYER(args);
    TRY(read_layer(&layer, rows, weights));
    TRY(require_same_dtype(weights[OUTPUT], weights[QUERY]));
    TRY(read_extras((TensorList){args->rest.items + 1, args->rest.count - 1}, layer.width, biases,
                    &mask));
    for (int i = QUERY; i <= VALUE; i++) {
        Tensor product = TEMPORARY;
        TRY(plan_product(plan, *rows[i], transposed(weights[i]), biases[i], &product));
        Tensor heads = by_head(&layer, i, product);
        TRY(MAP(plan, mul, projected[i], &heads,
                REAL(i == QUERY ? 1 / sqrt((double)layer.head_width) : 1)));
    }
    Tensor scores = TEMPORARY, context;
    TRY(plan_product(plan, *args->query_res, transposed(args->key_res), NULL, &scores));
    TRY(MAP(plan, add_scaled, &scores, &scores, args->attn_mask, INTEGER(1)));
    TRY(plan_softmax_along(plan, &scores, -1, args->attn_scores));
    TRY(plan_dropping(plan, args, mask));
    TRY(plan_joined(plan, &layer, OUTPUT, *args->attn_res, *args->value_res, &context));
    TRY(plan_copy(plan, &context, args->context));
    return plan_product(plan, context, transposed(weights[OUTPUT]), biases[OUTPUT], args->y);
}

/* The gradient of the products of queries and keys, from that of each head's context. */
static Status plan_score_gradient(Plan *plan, const SingleMultiHeadAttentionGradArguments *args,
                                  Tensor context_grad, Tensor *grad) {
    *grad = TEMPORARY;
    TRY(plan_product(plan, context_grad, transposed(args->value_res), NULL, grad));
    if (args->keep_prob < 1) {
        if (args->dropout_mask == NULL) {
            return INVALID_ARGUMENT(
                "dropout_mask",
                "is left out, but keep_prob is %g; pass the one that the forward call gave",
                args->keep_prob);
        }
        TRY(plan_bit_mask(plan, grad, args->dropout_mask, 1 - args->keep_prob, grad));
    }
    Tensor of_scores = *grad;
    *grad = TEMPORARY_OF(of_scores.dtype);
    return plan_softmax_backward_along(plan, &of_scores, args->attn_scores, -1, grad);
}

Status plan_single_multi_head_attention_grad(Plan *plan,
                                             const SingleMultiHeadAttentionGradArguments *args) {
    const Tensor *rows[] = {args->query, args->key, args->value, args->context};
    const Tensor *weights[] = {args->query_weight, args->key_weight, args->value_weight,
                               args->out_proj_weight};
    const Tensor *projected[] = {args->query_res, args->key_res, args->value_res};
    Layer layer = LAYER(args);
    TRY(read_layer(&layer, rows, weights));
    for (int i = QUERY; i <= VALUE; i++) {
        TRY(require_shape(projected[i],
                          SHAPE(layer.batch, layer.heads, layer.lengths[i], layer.head_width)));
    }
    TRY(require_shape(args->y_grad, &args->context->shape));
    TRY(require_shape(args->attn_res, &args->attn_scores->shape));

    Tensor context = TEMPORARY, scores, grads[PROJECTIONS] = {[OUTPUT] = *args->y_grad};
    TRY(plan_product(plan, grads[OUTPUT], *weights[OUTPUT], NULL, &context));
    context = by_head(&layer, OUTPUT, context);
    TRY(plan_score_gradient(plan, args, context, &scores));
    TRY(plan_joined(plan, &layer, VALUE, transposed(args->attn_res), context, &grads[VALUE]));
    TRY(plan_joined(plan, &layer, KEY, transposed(&scores), *args->query_res, &grads[KEY]));
    TRY(plan_joined(plan, &layer, QUERY, scores, *args->key_res, &grads[QUERY]));
    TRY(MAP(plan, mul, &grads[QUERY], &grads[QUERY], REAL(1 / sqrt((double)layer.head_width))));

    Tensor *of_rows[] = {args->query_grad, args->key_grad, args->value_grad, NULL};
    Tensor *of_weights[] = {args->query_weight_grad, args->key_weight_grad, args->value_weight_grad,
                            args->out_proj_weight_grad};
    Tensor *of_biases[] = {args->query_bias_grad, args->key_bias_grad, args->value_bias_grad,
                           args->out_proj_bias_grad};
    for (int i = 0; i < PROJECTIONS; i++) {
        TRY(plan_product(plan, transposed(&grads[i]), *rows[i], NULL, of_weights[i]));
        if (of_rows[i] != NULL) {
            TRY(plan_product(plan, grads[i], *weights[i], NULL, of_rows[i]));
        }
        if (of_biases[i] != NULL) {
            TRY(plan_sum_axes(plan, &grads[i], AXIS(0), true, of_biases[i]));
        }
    }
    return ACL_SUCCESS;
}
