#include "ops/cache/quantize.h"

#include "engines/map/stage.h"

/* As a vector for rows of `width`, which are one or more of x's. */
static Status stage_term(Plan *plan, const Tensor *given, const Tensor *x, int64_t width,
                         Tensor *staged) {
    int64_t count = tensor_count(given), size = x->dims[x->rank - 1];
    if (count != 1 && count != size && count != width) {
        return INVALID("%s has the shape %s; give it one number, or one for each of the %" PRId64
                       " channels",
                       given->name, SHAPE_TEXT(&given->shape), size);
    }
    TRY(stage_input(plan, given, DT_F32, staged));
    tensor_set_shape(staged, SHAPE(count));
    if (count != 1 && count != width) {
        Tensor once = *staged;
        TRY(plan_temporary(plan, staged, DT_F32, SHAPE(width / size, size)));
        TRY(plan_copy(plan, &once, staged));
        tensor_set_shape(staged, SHAPE(width));
    }
    return ACL_SUCCESS;
}

Status plan_cache_values(Plan *plan, const Tensor *x, Affine affine, const Tensor *cache,
                         Tensor *kept) {
    if (cache->dtype != DT_I8) {
        const Tensor *needless = affine.scale != NULL ? affine.scale : affine.offset;
        *kept = *x;
        return needless == NULL ? ACL_SUCCESS
                                : INVALID("%s is given, but %s has dtype %s; pass null, or use a "
                                          "cache of int8",
                                          needless->name, cache->name, dtype_name(cache->dtype));
    }
    if (affine.scale == NULL) {
        return INVALID("%s has dtype int8, but its scale is null; give one", cache->name);
    }
    TRY(plan_temporary(plan, kept, DT_I8, &x->shape));
    kept->name = x->name;
    if (tensor_count(x) == 0) {
        return ACL_SUCCESS;
    }
    int64_t two_axes = shape_product(&x->shape, x->rank - 2, x->rank);
    bool is_wide = tensor_count(affine.scale) == two_axes ||
                   (affine.offset != NULL && tensor_count(affine.offset) == two_axes);
    int64_t width = is_wide ? two_axes : x->dims[x->rank - 1];
    Tensor scale, offset, rows, result = *kept;
    TRY(stage_term(plan, affine.scale, x, width, &scale));
    TRY(affine.offset != NULL ? stage_term(plan, affine.offset, x, width, &offset) : ACL_SUCCESS);
    TRY(stage_reshaped(plan, x, SHAPE(tensor_count(x) / width, width), &rows));
    tensor_set_shape(&result, &rows.shape);
    return plan_quantize_affine(
        plan, &rows, (Affine){&scale, affine.offset != NULL ? &offset : NULL, affine.divides}, 1,
        &result);
}
