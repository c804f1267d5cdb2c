/* Quantisation by scales that are given. */
#include "engines/map/map.h"
#include "ops/quantization/quantize.h"
#include "ops/quantization/quantizer.h"
#include "plan/arguments.h"
#include "plans_quantization.h"

static bool is_one_number(const Tensor *terms) {
    return terms == NULL || tensor_count(terms) == 1;
}

static Status stage_axis_terms(Plan *plan, const Tensor *given, const Tensor *x, int axis,
                               Terms *terms) {
    if (is_one_number(given)) {
        return stage_row_terms(plan, given, 1, 1, terms);
    }
    const int64_t length = x->rank > 0 ? x->dims[axis] : 1;
    if (tensor_count(given) != length ||
        (given->rank > 1 && given->rank == x->rank && given->dims[axis] != length)) {
        return INVALID("%s has the shape %s; give it one number, or the %" PRId64
                       " of axis %d of %s",
                       given->name, SHAPE_TEXT(&given->shape), length, axis, x->name);
    }
    return axis == x->rank - 1 ? stage_terms(plan, given, NULL, length, terms)
                               : stage_row_terms(plan, given, length, 1, terms);
}

/* With `rounds_first`, the offset is a zero point. */
static Status plan_along_axis(Plan *plan, const Tensor *x, Affine affine, bool rounds_first,
                              int axis, Levels levels, Tensor *y) {
    const bool is_uniform = is_one_number(affine.scale) && is_one_number(affine.offset);
    const int first_axis = is_uniform || x->rank == 0 ? 0 : axis == x->rank - 1 ? axis : axis + 1;
    Quantizer quantizer;
    TRY(begin_quantizer(plan, &x->shape, first_axis, levels, y, &quantizer));
    TRY(stage_axis_terms(plan, affine.scale, x, axis,
                         affine.divides ? &quantizer.divisor : &quantizer.factor));
    TRY(stage_axis_terms(plan, affine.offset, x, axis,
                         rounds_first ? &quantizer.zero_point : &quantizer.offset));
    TRY(plan_quantized_copy(plan, x, &quantizer));
    return finish_quantizer(plan, &quantizer, y, NULL, NULL);
}

Status plan_quantize_affine(Plan *plan, const Tensor *x, Affine affine, int axis, Tensor *y) {
    return plan_along_axis(plan, x, affine, false, axis, levels_of(y), y);
}

Status plan_quantize_to_zero_point(Plan *plan, const Tensor *x, Affine affine, int axis,
                                   Tensor *y) {
    return plan_along_axis(plan, x, affine, true, axis, levels_of(y), y);
}

Status plan_ascend_quant(Plan *plan, const AscendQuantArguments *args) {
    TRY(require_supported(args->sqrt_mode, false, "sqrtMode"));
    TRY(require_round_mode(args->round_mode, "round"));
    int axis;
    TRY(read_axis(args->x, args->axis, "axis", &axis));
    return plan_along_axis(plan, args->x, (Affine){args->scale, args->offset, false}, false, axis,
                           levels_stored_as(args->dst_type), args->y);
}

/* As PyTorch does, this multiplies by reciprocals, and adds integer zero points after rounding. */
Status plan_quantize(Plan *plan, const QuantizeArguments *args) {
    const Tensor *zeros = args->zero_points;
    /* Clients give the axis 1 with one scale, whatever the rank. */
    const bool has_no_axis = args->axis == 1 && is_one_number(args->scales) && is_one_number(zeros);
    int axis;
    TRY(read_axis(args->x, has_no_axis ? 0 : args->axis, "axis", &axis));
    Tensor factors = TEMPORARY_OF(DT_F32);
    TRY(MAP_AS(plan, reciprocal, DT_F32, &factors, args->scales));
    factors.name = args->scales->name;
    return plan_along_axis(plan, args->x, (Affine){&factors, zeros, false},
                           zeros != NULL && dtype_category(zeros->dtype) == CATEGORY_INT, axis,
                           (Levels){args->dtype, args->dtype}, args->out);
}

Status plan_group_quant(Plan *plan, const GroupQuantArguments *args) {
    TRY(require_rank(args->x, 2, 2));
    Quantizer quantizer;
    TRY(begin_quantizer(plan, &args->x->shape, 1, levels_stored_as(args->dst_type), args->y,
                        &quantizer));
    TRY(stage_row_groups(plan, args->group_index, false, quantizer.rows, &quantizer.groups));
    TRY(stage_terms(plan, args->scale, &quantizer.groups, quantizer.width, &quantizer.factor));
    TRY(stage_row_terms(plan, args->offset, 1, 1, &quantizer.offset));
    TRY(plan_quantized_copy(plan, args->x, &quantizer));
    return finish_quantizer(plan, &quantizer, args->y, NULL, NULL);
}
