#include "plan/combinations.h"

#include <stdio.h>

static inline TensorList tensors_of(const Operator *op, const Argument *arguments, int column) {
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

static DTypeSet dtypes_in(TensorList tensors) {
    DTypeSet dtypes = 0;
    for (int64_t i = 0; i < tensors.count; i++) {
        dtypes |= DTYPE_BIT(tensors.items[i].dtype);
    }
    return dtypes & ~DTYPE_BIT(DT_NONE);
}

static bool some_row_fits(const Operator *op, const Argument *arguments) {
    const Combinations *table = op->combinations;
    DTypeSet given[table->columns];
    for (int column = 0; column < table->columns; column++) {
        given[column] = dtypes_in(tensors_of(op, arguments, column));
    }
    const DTypeSet *cells = table->cells;
    for (int row = 0; row < table->rows; row++, cells += table->columns) {
        int column = 0;
        while (column < table->columns && (given[column] & ~cells[column]) == 0) {
            column++;
        }
        if (column == table->columns) {
            return true;
        }
    }
    return false;
}

/* Of a list, it names the first member of each type. */
__attribute__((cold, noinline)) static Status refuse(const Operator *op,
                                                     const Argument *arguments) {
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
    return op->combinations == NULL || some_row_fits(op, arguments) ? ACL_SUCCESS
                                                                    : refuse(op, arguments);
}
