#include "ops/matmul/matmul.h"

#include "engines/gemm/product.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_matmul.h"
#include "tensor/view.h"

/* The result's shape, as matrices. */
static Status product_shape(const Tensor *a, const Tensor *b, const Tensor *left,
                            const Tensor *right, Shape *shape) {
    int64_t depth = left->dims[left->rank - 1], other = right->dims[right->rank - 2];
    if (depth != other) {
        return INVALID_ARGUMENT(
            a->name,
            "has the shape %s and %s has %s; the sizes that are summed over, %" PRId64
            " and %" PRId64 ", must be equal",
            SHAPE_TEXT(&a->shape), b->name, SHAPE_TEXT(&b->shape), depth, other);
    }
    Shape batch = right->shape;
    *shape = left->shape;
    shape->rank -= 2;
    batch.rank -= 2;
    if (!shape_broadcast(shape, &batch)) {
        return INVALID_ARGUMENT(
            a->name, "has the shape %s and %s has %s; their batch axes must broadcast together",
            SHAPE_TEXT(&a->shape), b->name, SHAPE_TEXT(&b->shape));
    }
    shape->dims[shape->rank++] = left->dims[left->rank - 2];
    shape->dims[shape->rank++] = right->dims[right->rank - 1];
    return ACL_SUCCESS;
}

/* With the axes that vectors drop from a result put back. */
static Tensor as_matrices(Tensor result, const Tensor *a, const Tensor *b) {
    result = b->rank == 1 ? view_unsqueeze(&result, result.rank) : result;
    return a->rank == 1 ? view_unsqueeze(&result, result.rank - 1) : result;
}

static Status check_addend(Addend addend, DType dtype, const Shape *shape) {
    Shape both = *shape;
    if (addend.tensor != NULL &&
        (!shape_broadcast(&both, &addend.tensor->shape) || !shape_equal(&both, shape))) {
        return INVALID_ARGUMENT(addend.tensor->name,
                                "has the shape %s; it must broadcast to the product's, %s",
                                SHAPE_TEXT(&addend.tensor->shape), SHAPE_TEXT(shape));
    }
    if (dtype_category(dtype) != CATEGORY_COMPLEX &&
        (addend.alpha->value.imaginary != 0 || addend.beta->value.imaginary != 0)) {
        return INVALID("alpha or beta is complex, but the product is %s; use real numbers",
                       dtype_name(dtype));
    }
    return ACL_SUCCESS;
}

Status plan_matmul_adding(Plan *plan, const Tensor *a, const Tensor *b, Addend addend,
                          Tensor *out) {
    TRY(require_rank(a, 1, MAX_RANK));
    TRY(require_rank(b, 1, MAX_RANK));
    Tensor left = a->rank == 1 ? view_unsqueeze(a, 0) : *a;
    Tensor right = b->rank == 1 ? view_unsqueeze(b, 1) : *b;
    Shape shape;
    TRY(product_shape(a, b, &left, &right, &shape));
    if (a->rank == 1) {
        shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
    }
    shape.rank -= (a->rank == 1) + (b->rank == 1);

    DType dtype = dtype_promote(a->dtype, b->dtype);
    TRY(check_addend(addend, dtype, &shape));
    TRY(plan_output(plan, out, dtype, &shape));
    if (dtype_category(a->dtype) != dtype_category(dtype)) {
        TRY(stage_input(plan, &left, dtype, &left));
    }
    Tensor result = as_matrices(*out, a, b), added;
    if (addend.tensor != NULL) {
        added = as_matrices(view_expand(addend.tensor, &shape), a, b);
    }
    return plan_product(plan, &left, &right, addend.tensor != NULL ? &added : NULL, addend.alpha,
                        addend.beta, &result);
}

Status plan_matmul(Plan *plan, const MatmulArguments *args) {
    if (args->left_rank > 0) {
        TRY(require_rank(args->left, args->left_rank, args->left_rank));
        TRY(require_rank(args->right, args->right_rank, args->right_rank));
    }
    Addend none = {NULL, INTEGER(1), INTEGER(0)}, given = {args->addend, args->alpha, args->beta};
    return plan_matmul_adding(plan, args->left, args->right, args->addend != NULL ? given : none,
                              args->out);
}
