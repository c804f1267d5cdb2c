/* The plans of single.toml. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/matmul/matmul.h"
#include "plan/arguments.h"
#include "plans_matmul.h"
#include "tensor/view.h"

Status plan_single_mat_mul(Plan *plan, const SingleMatMulArguments *args) {
    const Tensor *x1 = args->x1;
    const Tensor *x2 = args->x2;
    int highest_rank = args->is_batched ? MAX_RANK : 2;
    TRY(require_supported(args->offset_x, 0, "offset_x"));
    TRY(require_rank(x1, args->is_batched && !args->transpose_x1 ? 1 : 2, highest_rank));
    TRY(require_rank(x2, args->is_batched && !args->transpose_x2 ? 1 : 2, highest_rank));
    Tensor a = args->transpose_x1 ? view_transpose(x1, x1->rank - 2, x1->rank - 1) : *x1;
    Tensor b = args->transpose_x2 ? view_transpose(x2, x2->rank - 2, x2->rank - 1) : *x2;
    a.name = args->transpose_x1 ? "x1, transposed," : a.name;
    b.name = args->transpose_x2 ? "x2, transposed," : b.name;
    return plan_matmul_adding(plan, &a, &b, (Addend){args->bias, INTEGER(1), INTEGER(1)}, args->y);
}

/* The factors are in device memory, so they are applied after the product, which is kept wide. */
Status plan_single_gemm(Plan *plan, const SingleGemmArguments *args) {
    const DType wide = dtype_promote(args->a->dtype, DT_F32);
    Tensor a, b, alpha, beta, product = TEMPORARY, scaled = TEMPORARY, addend = TEMPORARY;
    TRY(require_same_dtype(args->b, args->a));
    TRY(require_same_dtype(args->y, args->c));
    TRY(read_one_element(args->alpha, &alpha));
    TRY(read_one_element(args->beta, &beta));
    TRY(stage_input(plan, args->a, wide, &a));
    TRY(stage_input(plan, args->b, wide, &b));
    a.name = args->a->name;
    b.name = args->b->name;
    TRY(plan_single_mat_mul(plan, &(SingleMatMulArguments){.x1 = &a,
                                                           .x2 = &b,
                                                           .transpose_x1 = args->transpose_a,
                                                           .transpose_x2 = args->transpose_b,
                                                           .y = &product}));
    TRY(require_shape(args->c, &product.shape));
    TRY(MAP_AS(plan, mul, wide, &scaled, &product, &alpha));
    TRY(MAP_AS(plan, mul, wide, &addend, args->c, &beta));
    return MAP_AS(plan, add, wide, args->y, &scaled, &addend);
}
