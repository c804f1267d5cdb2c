#include "ops/cache/quantize.h"

#include "engines/map/map.h"
#include "engines/map/stage.h"

static Status stage_along_last_axes(Plan *plan, const Tensor *given, const Tensor *x,
                                    Tensor *staged) {
    for (int first = x->rank; first >= max_i64(0, x->rank - 2); first--) {
        if (shape_product(&x->shape, first, x->rank) == tensor_count(given)) {
            Shape shape = {0};
            for (int axis = first; axis < x->rank; axis++) {
                shape.dims[shape.rank++] = x->dims[axis];
            }
            TRY(stage_input(plan, given, DT_F32, staged));
            tensor_set_shape(staged, &shape);
            return ACL_SUCCESS;
        }
    }
    return INVALID("%s has the shape %s; give it one number, or one for each of the %" PRId64
                   " channels",
                   given->name, SHAPE_TEXT(&given->shape), x->dims[x->rank - 1]);
}

Status plan_cache_values(Plan *plan, const Tensor *x, CacheScale scale, const Tensor *cache,
                         Tensor *kept) {
    if (cache->dtype != DT_I8) {
        const Tensor *needless = scale.scale != NULL ? scale.scale : scale.offset;
        *kept = *x;
        return needless == NULL ? ACL_SUCCESS
                                : INVALID("%s is given, but %s has dtype %s; pass null, or use a "
                                          "cache of int8",
                                          needless->name, cache->name, dtype_name(cache->dtype));
    }
    if (scale.scale == NULL) {
        return INVALID("%s has dtype int8, but its scale is null; give one", cache->name);
    }
    Tensor factor, offset = scalar_of_real(0), rounded = TEMPORARY;
    TRY(stage_along_last_axes(plan, scale.scale, x, &factor));
    if (scale.offset != NULL) {
        TRY(stage_along_last_axes(plan, scale.offset, x, &offset));
    }
    TRY(plan_map(plan, scale.divides ? MAP_KERNEL(int8_of_quotient) : MAP_KERNEL(int8_of_product),
                 DT_F32, &rounded, TENSORS(x, &factor, &offset)));
    return stage_input(plan, &rounded, DT_I8, kept);
}
