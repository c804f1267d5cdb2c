/* The plans of single.toml. */
#include "ops/matmul/matmul.h"
#include "plan/arguments.h"
#include "plans_matmul.h"
#include "tensor/view.h"

Status plan_single_mat_mul(Plan *plan, const SingleMatMulArguments *args) {
    const Tensor *x1 = args->x1;
    const Tensor *x2 = args->x2;
    int highest_rank = args->is_batched ? MAX_RANK : 2;
    TRY(require_supported(args->offset_x, 0, "offset_x"));
    TRY(require_rank(x1, 2, highest_rank));
    TRY(require_rank(x2, 2, highest_rank));
    Tensor a = args->transpose_x1 ? view_transpose(x1, x1->rank - 2, x1->rank - 1) : *x1;
    Tensor b = args->transpose_x2 ? view_transpose(x2, x2->rank - 2, x2->rank - 1) : *x2;
    a.name = args->transpose_x1 ? "x1, transposed," : a.name;
    b.name = args->transpose_x2 ? "x2, transposed," : b.name;
    return plan_matmul_adding(plan, &a, &b, (Addend){args->bias, INTEGER(1), INTEGER(1)}, args->y);
}
