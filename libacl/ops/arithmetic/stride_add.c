/* A sum of runs of channels, which are counted in the blocks of NC1HWC0. */
#include "engines/map/map.h"
#include "plan/arguments.h"
#include "plans_arithmetic.h"
#include "tensor/view.h"

enum { BLOCK = 16 };

static Status plan_adding_blocks(Plan *plan, const Tensor *x, int64_t offset, const char *name,
                                 Tensor *y) {
    Shape shape = y->shape;
    shape.dims[1] = x->rank > 1 ? x->dims[1] : 0;
    TRY(require_shape(x, &shape));
    int64_t blocks = ceil_div(x->dims[1], BLOCK), wanted = y->dims[1] / BLOCK;
    if (offset < 0 || offset > blocks - wanted) {
        return INVALID_ARGUMENT(name,
                                "is %" PRId64 " and c1_len %" PRId64
                                "; keep them within the %" PRId64 " blocks of %s",
                                offset, wanted, blocks, x->name);
    }
    int64_t count = min_i64(y->dims[1], x->dims[1] - offset * BLOCK);
    Tensor from = view_slice(x, 1, offset * BLOCK, count, 1), to = view_slice(y, 1, 0, count, 1);
    return MAP(plan, add_scaled, &to, &to, &from, INTEGER(1));
}

Status plan_single_stride_add(Plan *plan, const SingleStrideAddArguments *args) {
    Tensor *y = args->y;
    TRY(require_rank(y, 2, MAX_RANK));
    if (args->c1_len < 1 || saturating_mul(args->c1_len, BLOCK) != y->dims[1]) {
        return INVALID_ARGUMENT(
            "c1_len",
            "is %" PRId64
            ", but y has the shape %s; give y 16 channels for each of 1 or more blocks",
            args->c1_len, SHAPE_TEXT(&y->shape));
    }
    TRY(plan_copy(plan, INTEGER(0), y));
    TRY(plan_adding_blocks(plan, args->x1, args->x1_c1_offset, "x1_c1_offset", y));
    return plan_adding_blocks(plan, args->x2, args->x2_c1_offset, "x2_c1_offset", y);
}
