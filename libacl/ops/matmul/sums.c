/* Products that become plain ones once their operands are viewed as matrices. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/matmul/matmul.h"
#include "plan/arguments.h"
#include "plans_matmul.h"
#include "tensor/view.h"

/* The batch is summed over, so it joins the depth. */
Status plan_addbmm(Plan *plan, const AddbmmArguments *args) {
    const Tensor *batch1 = args->batch1;
    const Tensor *batch2 = args->batch2;
    TRY(require_rank(batch1, 3, 3));
    TRY(require_rank(batch2, 3, 3));
    TRY(require_shape(batch2, SHAPE(batch1->dims[0], batch1->dims[2], batch2->dims[2])));
    int64_t depth = batch1->dims[0] * batch1->dims[2];
    Tensor by_row = view_transpose(batch1, 0, 1), left, right;
    TRY(stage_reshaped(plan, &by_row, SHAPE(batch1->dims[1], depth), &left));
    TRY(stage_reshaped(plan, batch2, SHAPE(depth, batch2->dims[2]), &right));
    return plan_matmul_adding(plan, &left, &right, (Addend){args->self, args->alpha, args->beta},
                              args->out);
}

/* A sum is "or", and a product is "and". */
static Status plan_boolean_addr(Plan *plan, const Tensor *column, const Tensor *row, Addend addend,
                                Tensor *out) {
    Tensor scaled = TEMPORARY, outer = TEMPORARY, kept = TEMPORARY_OF(DT_BOOL);
    TRY(MAP_AS(plan, bitwise_and, DT_BOOL, &scaled, column, addend.alpha));
    TRY(MAP(plan, bitwise_and, &outer, &scaled, row));
    TRY(plan_temporary(plan, &kept, DT_BOOL, &outer.shape));
    TRY(plan_copy(plan, addend.tensor, &kept));
    TRY(MAP_AS(plan, bitwise_and, DT_BOOL, &kept, &kept, addend.beta));
    return MAP(plan, bitwise_or, out, &kept, &outer);
}

Status plan_addr(Plan *plan, const AddrArguments *args) {
    TRY(require_rank(args->vec1, 1, 1));
    TRY(require_rank(args->vec2, 1, 1));
    Tensor column = view_unsqueeze(args->vec1, 1), row = view_unsqueeze(args->vec2, 0);
    DType dtype = result_dtype(TENSORS(args->self, args->vec1, args->vec2));
    if (dtype == DT_BOOL) {
        return plan_boolean_addr(plan, &column, &row, (Addend){args->self, args->alpha, args->beta},
                                 args->out);
    }
    TRY(stage_input(plan, &column, dtype, &column));
    return plan_matmul_adding(plan, &column, &row, (Addend){args->self, args->alpha, args->beta},
                              args->out);
}
