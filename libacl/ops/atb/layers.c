/* ATB's products, rotations and quantisers. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/cache/fused.h"
#include "ops/matmul/matmul.h"
#include "ops/quantization/quantize.h"
#include "ops/rotary/rotary.h"
#include "plan/arguments.h"
#include "plans_atb.h"
#include "tensor/view.h"

Status plan_atb_linear(Plan *plan, const AtbLinearArguments *args) {
    TRY(require_rank(args->x, 2, 3));
    TRY(require_rank(args->weight, 2, 3));
    TRY(require_same_dtype(args->weight, args->x));
    Tensor x = *args->x, weight = *args->weight;
    x = args->transpose_a ? view_transpose(&x, x.rank - 2, x.rank - 1) : x;
    weight = args->transpose_b ? view_transpose(&weight, weight.rank - 2, weight.rank - 1) : weight;
    return plan_matmul_adding(plan, &x, &weight, (Addend){args->accum, REAL(1), REAL(1)},
                              args->accum);
}

static Status plan_rotation(Plan *plan, const AtbRopeArguments *args, const Tensor *x,
                            Tensor *out) {
    int64_t tokens = args->cos->dims[0], size = args->cos->dims[1], count = tensor_count(x);
    TRY(plan_output(plan, out, x->dtype, &x->shape));
    int64_t heads = count / max_i64(tokens * size, 1);
    if (heads * tokens * size != count) {
        return INVALID("%s has the shape %s; give it whole heads for each row of cos, %s", x->name,
                       SHAPE_TEXT(&x->shape), SHAPE_TEXT(&args->cos->shape));
    }
    Tensor from = *x, to = *out, cos = view_unsqueeze(args->cos, 1);
    Tensor sin = view_unsqueeze(args->sin, 1);
    tensor_set_shape(&from, SHAPE(tokens, heads, size));
    tensor_set_shape(&to, &from.shape);
    return plan_rope(plan, &from, &cos, &sin,
                     args->rotary_coeff == 2 ? PAIR_HALVES : PAIR_NEIGHBOURS, &to);
}

Status plan_atb_rope(Plan *plan, const AtbRopeArguments *args) {
    TRY(require_rank(args->cos, 2, 2));
    TRY(require_shape(args->sin, &args->cos->shape));
    if (args->rotary_coeff != 2 && args->rotary_coeff != args->cos->dims[1]) {
        return INVALID("rotaryCoeff is %" PRId64 ", which is not implemented; use 2, or the width "
                       "of cos, %" PRId64,
                       args->rotary_coeff, args->cos->dims[1]);
    }
    TRY(plan_rotation(plan, args, args->query, args->query_out));
    return plan_rotation(plan, args, args->key, args->key_out);
}

/* `vector` has the elements of `given`, which has the shape of the last axes of `x`. */
static Status read_last_axes(const Tensor *given, const Tensor *x, Tensor *vector) {
    bool fits = true;
    for (int back = 1; back <= given->rank; back++) {
        bool is_leading_one = shape_product(&given->shape, 0, given->rank - back + 1) == 1;
        fits &= is_leading_one ||
                (back <= x->rank && given->dims[given->rank - back] == x->dims[x->rank - back]);
    }
    if (!fits) {
        return INVALID("%s has the shape %s; give it one number, or the last axes of %s, %s",
                       given->name, SHAPE_TEXT(&given->shape), x->name, SHAPE_TEXT(&x->shape));
    }
    *vector = *given;
    tensor_set_shape(vector, SHAPE(tensor_count(given)));
    return ACL_SUCCESS;
}

Status plan_atb_quantize(Plan *plan, const AtbQuantizeArguments *args) {
    bool has_offset = tensor_count(args->offset) > 0;
    Tensor scale, offset = {0};
    TRY(read_last_axes(args->scale, args->x, &scale));
    TRY(has_offset ? read_last_axes(args->offset, args->x, &offset) : ACL_SUCCESS);
    TRY(plan_output(plan, args->y, DT_I8, &args->x->shape));
    if (tensor_count(args->x) == 0) {
        return ACL_SUCCESS;
    }
    Tensor x = *args->x, y = *args->y;
    int64_t width = max_i64(scale.dims[0], offset.dims[0]);
    tensor_set_shape(&x, SHAPE(tensor_count(&x) / width, width));
    tensor_set_shape(&y, &x.shape);
    return plan_quantize_to_zero_point(plan, &x,
                                       (Affine){&scale, has_offset ? &offset : NULL, true}, 1, &y);
}

Status plan_atb_rms_norm_quant(Plan *plan, const AtbRmsNormQuantArguments *args) {
    TRY(require_rank(args->x, 1, MAX_RANK));
    Tensor gamma, beta, normal;
    TRY(read_last_axes(args->gamma, args->x, &gamma));
    TRY(read_last_axes(args->beta, args->x, &beta));
    TRY(plan_rms_rows(plan, args->x, &gamma, args->epsilon, &normal));
    TRY(require_shape(&beta, &gamma.shape));
    TRY(MAP_AS(plan, add, DT_F32, &normal, &normal, &beta));
    return plan_quantize_affine(plan, &normal, (Affine){args->scale, args->offset, true},
                                normal.rank - 1, args->y);
}
