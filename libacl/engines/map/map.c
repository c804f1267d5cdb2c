/* Chooses an elementwise kernel's form and each operand's conversions. */
#include "engines/map/map.h"

#include "engines/map/loop.h"
#include "engines/map/table.h"

Status broadcast_shape(Shape *shape, const Tensor *const *inputs, int count) {
    *shape = inputs[0]->shape;
    for (int i = 1; i < count; i++) {
        if (shape_equal(shape, &inputs[i]->shape) || shape_broadcast(shape, &inputs[i]->shape)) {
            continue;
        }
        int other = 0;
        for (Shape own = inputs[i]->shape; shape_broadcast(&own, &inputs[other]->shape);) {
            other++;
        }
        return INVALID_ARGUMENT(
            inputs[other]->name, "has the shape %s and %s has %s; they must broadcast together",
            SHAPE_TEXT(&inputs[other]->shape), inputs[i]->name, SHAPE_TEXT(&inputs[i]->shape));
    }
    return ACL_SUCCESS;
}

/* The next type that holds every value of `dtype`. */
static DType wider(DType dtype) {
    switch (dtype) {
    case DT_BOOL:
    case DT_U8:
    case DT_I8:
    case DT_U16:
    case DT_I16:
        return DT_I32;
    case DT_U32:
    case DT_I32:
        return DT_I64;
    case DT_F16:
    case DT_BF16:
        return DT_F32;
    case DT_F32:
        return DT_F64;
    case DT_C64:
        return DT_C128;
    default:
        return DT_NONE;
    }
}

static DType first_form(const MapKernel *kernel, DType dtype) {
    while (dtype != DT_NONE && kernel->by_dtype[dtype] == NULL) {
        dtype = wider(dtype);
    }
    return dtype;
}

/* The kernel's form for a last input that is one number, if it has one and no other input is. */
static MapFunction *form_by_number(const MapKernel *kernel, DType dtype,
                                   const Tensor *const *inputs, int count) {
    const Tensor *last = inputs[count - 1];
    bool fits = (int)dtype < MAP_FLOAT_TYPES && last->rank == 0 &&
                (last->state == TENSOR_SCALAR || last->dtype == DT_F32);
    for (int i = 0; fits && i < count - 1; i++) {
        fits = inputs[i]->rank > 0;
    }
    return fits ? kernel->by_number[dtype] : NULL;
}

Status plan_map(Plan *plan, const MapKernel *kernel, DType dtype, Tensor *out,
                const Tensor *const *inputs, int count) {
    if (count != kernel->inputs) {
        return FAIL(ACL_ERROR_INTERNAL_ERROR, "a kernel of %d inputs was given %d", kernel->inputs,
                    count);
    }
    dtype = dtype != DT_NONE ? dtype : result_dtype(inputs, count);
    if (dtype_category(dtype) <= CATEGORY_INT && first_form(kernel, dtype) == DT_NONE) {
        dtype = DT_F32;
    }

    /* With half tensors PyTorch keeps a scalar's float32 precision, except to compare with it. */
    bool precise_scalars = false;
    for (int i = 0; i < count && dtype_is_half(dtype) && !kernel->is_predicate; i++) {
        precise_scalars |= inputs[i]->rank == 0 && inputs[i]->dtype != dtype;
    }
    DType form = first_form(kernel, precise_scalars ? DT_F32 : dtype);
    if (form == DT_NONE) {
        return INVALID_ARGUMENT(
            inputs[0]->name, "is computed as %s, which this operator does not take; cast it first",
            dtype_name(dtype));
    }

    Shape shape;
    DType result = kernel->is_predicate ? DT_BOOL : dtype;
    TRY(broadcast_shape(&shape, inputs, count));
    TRY(plan_output(plan, out, result, &shape));

    if (dtype == inputs[0]->dtype && result == dtype &&
        is_worth_tabulating(kernel, inputs[0], out)) {
        Tensor table;
        TRY(plan_every_pattern(plan, dtype, &table));
        MapOperand in_place[] = {{&table, dtype, form}, {&table, dtype, form}};
        TRY(plan_map_loop(plan, kernel->by_dtype[form], kernel->cost, in_place, 2));
        return plan_look_up(plan, &table, inputs[0], out);
    }

    MapFunction *by_number = form_by_number(kernel, dtype, inputs, count);
    form = by_number != NULL ? dtype : form;
    MapOperand operands[1 + MAP_MAX_INPUTS];
    operands[0] = (MapOperand){out, result, kernel->is_predicate ? DT_BOOL : form};
    for (int i = 0; i < count; i++) {
        bool precise = precise_scalars && inputs[i]->rank == 0;
        operands[1 + i] = (MapOperand){inputs[i], precise ? form : dtype, form};
    }
    if (by_number != NULL) {
        operands[count].rounded_to = precise_scalars ? DT_F32 : dtype;
        operands[count].in_function = DT_F32;
        return plan_map_loop_by_number(plan, by_number, kernel->cost, operands, 1 + count);
    }
    return plan_map_loop(plan, kernel->by_dtype[form], kernel->cost, operands, 1 + count);
}
