#include "chips/given.h"

#include <math.h>
#include <string.h>

Given given_from(const Parameter *parameter, const Argument *argument) {
    switch (parameter->kind) {
    case PARAMETER_INT:
        return (Given){true, 1, .value = (double)argument->integer};
    case PARAMETER_REAL:
        return (Given){true, 1, .value = argument->real};
    case PARAMETER_DTYPE:
        return (Given){true, argument->dtype != DT_NONE, .value = argument->dtype};
    case PARAMETER_STRING:
        return (Given){true, argument->string != NULL, .text = argument->string};
    case PARAMETER_INT_ARRAY:
    case PARAMETER_FLOAT_ARRAY:
    case PARAMETER_BOOL_ARRAY: /* the three are laid out alike */
        return (Given){true, argument->ints.count, .items = argument->ints.values};
    default:
        return (Given){0};
    }
}

/* -1 if it is out of range. */
static int64_t position(int64_t index, int64_t count) {
    index += index < 0 ? count : 0;
    return index >= 0 && index < count ? index : -1;
}

const GivenTensor *given_tensor(const GivenCall *call, int parameter, int member) {
    int64_t index = member;
    if (parameter == ANY_TENSOR) {
        parameter = call->any_parameter;
        index = call->any_member;
    } else if (member == EACH_MEMBER) {
        index = call->op->parameters[parameter].kind == PARAMETER_TENSOR ? 0 : call->member;
    }
    const Given *given = &call->arguments[parameter];
    index = position(index, given->count);
    return index >= 0 && given->tensors[index].is_present ? &given->tensors[index] : NULL;
}

double given_present(const GivenCall *call, int parameter) {
    return given_length(call, parameter) > 0 ? 1 : given_length(call, parameter);
}

double given_value(const GivenCall *call, int parameter) {
    return call->arguments[parameter].count > 0 ? call->arguments[parameter].value : NAN;
}

double given_length(const GivenCall *call, int parameter) {
    const Given *given =
        &call->arguments[parameter == ANY_TENSOR ? call->any_parameter : parameter];
    return given->is_known ? (double)given->count : NAN;
}

double given_item(const GivenCall *call, int parameter, int64_t index) {
    const Given *given = &call->arguments[parameter];
    index = position(index, given->count);
    if (index < 0) {
        return NAN;
    }
    switch (call->op->parameters[parameter].kind) {
    case PARAMETER_INT_ARRAY:
        return (double)((const int64_t *)given->items)[index];
    case PARAMETER_FLOAT_ARRAY:
        return ((const float *)given->items)[index];
    default:
        return ((const uint8_t *)given->items)[index] != 0;
    }
}

static double fold(const GivenCall *call, int parameter, double (*combine)(double, double)) {
    double result = given_item(call, parameter, 0);
    for (int64_t i = 1; i < call->arguments[parameter].count; i++) {
        result = combine(result, given_item(call, parameter, i));
    }
    return result;
}

static double add(double a, double b) {
    return a + b;
}

double given_min(const GivenCall *call, int parameter) {
    return fold(call, parameter, fmin);
}

double given_max(const GivenCall *call, int parameter) {
    return fold(call, parameter, fmax);
}

double given_sum(const GivenCall *call, int parameter) {
    return fold(call, parameter, add);
}

double given_text_is(const GivenCall *call, int parameter, const char *text) {
    const Given *given = &call->arguments[parameter];
    return given->count > 0 ? (double)(strcmp(given->text, text) == 0) : NAN;
}

double given_dtype(const GivenTensor *tensor) {
    if (tensor == NULL || tensor->dtype == DT_NONE) {
        return NAN;
    }
    return tensor->is_widened ? DT_F32 : tensor->dtype;
}

double given_itemsize(const GivenTensor *tensor) {
    double dtype = given_dtype(tensor);
    return isnan(dtype) ? NAN : (double)dtype_size((DType)dtype);
}

double given_format(const GivenTensor *tensor) {
    return tensor != NULL ? (double)tensor->format : NAN;
}

double given_rank(const GivenTensor *tensor) {
    return tensor != NULL && tensor->rank >= 0 ? (double)tensor->rank : NAN;
}

double given_shape(const GivenTensor *tensor, int64_t axis) {
    axis = tensor != NULL ? position(axis, tensor->rank) : -1;
    return axis >= 0 && tensor->dims[axis] >= 0 ? (double)tensor->dims[axis] : NAN;
}

/* Of the axes from `first` on. */
static double elements(const GivenTensor *tensor, int64_t first) {
    double count = 1;
    for (int64_t axis = first; axis < tensor->rank; axis++) {
        count *= given_shape(tensor, axis);
    }
    return count;
}

double given_size(const GivenTensor *tensor) {
    return isnan(given_rank(tensor)) ? NAN : elements(tensor, 0);
}

double given_strides(const GivenTensor *tensor, int64_t axis) {
    axis = tensor != NULL ? position(axis, tensor->rank) : -1;
    if (axis < 0) {
        return NAN;
    }
    return tensor->strides != NULL ? (double)tensor->strides[axis] : elements(tensor, axis + 1);
}

double given_contiguous(const GivenTensor *tensor) {
    if (isnan(given_size(tensor))) {
        return NAN;
    }
    double stride = 1;
    for (int64_t axis = tensor->rank - 1; axis >= 0 && tensor->strides != NULL; axis--) {
        if (tensor->dims[axis] != 1 && (double)tensor->strides[axis] != stride) {
            return given_size(tensor) == 0;
        }
        stride *= (double)tensor->dims[axis];
    }
    return 1;
}
