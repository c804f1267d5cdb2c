#include "plan/combinations.h"

#include <stdio.h>

static TensorList tensors_of(const Operator *op, const Argument *arguments, int column) {
    int index = op->combinations->parameters[column];
    return op->parameters[index].kind == PARAMETER_TENSOR_LIST
               ? arguments[index].list
               : (TensorList){arguments[index].tensor, arguments[index].tensor != NULL};
}

/* The first tensor whose type is not among `allowed`, or null. */
static const Tensor *find_misfit(TensorList tensors, DTypeSet allowed) {
    for (int64_t i = 0; i < tensors.count; i++) {
        DType dtype = tensors.items[i].dtype;
        if (dtype != DT_NONE && (allowed & DTYPE_BIT(dtype)) == 0) {
            return &tensors.items[i];
        }
    }
    return NULL;
}

static bool row_fits(const Operator *op, const Argument *arguments, int row) {
    const Combinations *table = op->combinations;
    for (int column = 0; column < table->columns; column++) {
        DTypeSet allowed = table->cells[row * table->columns + column];
        if (find_misfit(tensors_of(op, arguments, column), allowed) != NULL) {
            return false;
        }
    }
    return true;
}

/* Of a list, it names the first member of each type. */
static Status refuse(const Operator *op, const Argument *arguments) {
    char given[256] = "";
    const char *first = NULL;
    size_t used = 0;
    for (int column = 0; column < op->combinations->columns; column++) {
        TensorList tensors = tensors_of(op, arguments, column);
        const Tensor *tensor = NULL;
        DTypeSet named = 0;
        while (used < sizeof given && (tensor = find_misfit(tensors, named)) != NULL) {
            char *end = given + used;
            const char *type = dtype_name(tensor->dtype);
            used += (size_t)(first == NULL ? snprintf(end, sizeof given, "%s", type)
                                           : snprintf(end, sizeof given - used, " and %s has %s",
                                                      tensor->name, type));
            first = first != NULL ? first : tensor->name;
            named |= DTYPE_BIT(tensor->dtype);
        }
    }
    return INVALID_DTYPE(first, "has dtype %s; give %s", given, op->combinations->text);
}

Status check_combinations(const Operator *op, const Argument *arguments) {
    if (op->combinations == NULL) {
        return ACL_SUCCESS;
    }
    for (int row = 0; row < op->combinations->rows; row++) {
        if (row_fits(op, arguments, row)) {
            return ACL_SUCCESS;
        }
    }
    return refuse(op, arguments);
}
