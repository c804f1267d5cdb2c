#include "ops/attention/causal_mask.h"

#include <string.h>

enum { SIDE = 2048, PREFIX_ROWS = 1024 };

/* An item is a row. The first `top_rows` are the mask's first, and the rest are `gap` further on.
 */
typedef struct MaskCheck {
    Place mask;
    int64_t row_stride, column_stride;
    int64_t top_rows, gap, columns;
} MaskCheck;

static bool is_causal_row(const uint8_t *bytes, int64_t row, int64_t columns) {
    static const uint8_t zeros[SIDE];
    int64_t seen = min_i64(row + 1, columns);
    return memcmp(bytes, zeros, (size_t)seen) == 0 &&
           memchr(bytes + seen, 0, (size_t)(columns - seen)) == NULL;
}

static Status run_check(const void *parameters, const Work *work) {
    const MaskCheck *check = parameters;
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t row = item < check->top_rows ? item : item + check->gap;
        const uint8_t *bytes = (uint8_t *)work_data(work, check->mask) + row * check->row_stride;
        if (check->column_stride == 1 && is_causal_row(bytes, row, check->columns)) {
            continue;
        }
        for (int64_t column = 0; column < check->columns; column++) {
            bool hides = bytes[column * check->column_stride] != 0;
            if (hides != (column > row)) {
                return KERNEL_FAULT("attenMask is %s at [%" PRId64 ", %" PRId64 "], so it is not "
                                    "the causal mask that sparseMode 2 to 4 need; make it true "
                                    "only above the diagonal, or use sparseMode 0",
                                    hides ? "true" : "false", row, column);
            }
        }
    }
    return ACL_SUCCESS;
}

bool has_compressed_shape(const Tensor *mask) {
    int rank = mask->rank;
    return rank >= 2 && mask->dims[rank - 2] == SIDE && mask->dims[rank - 1] == SIDE &&
           shape_product(&mask->shape, 0, rank - 2) == 1;
}

Status causal_part_of_prefix_mask(const Tensor *mask, Tensor *part) {
    if (!shape_equal(&mask->shape, SHAPE(SIDE + PREFIX_ROWS, SIDE))) {
        return INVALID("attenMask is %s; with sparseMode 6 pass the compressed mask, [%d, %d]",
                       SHAPE_TEXT(&mask->shape), SIDE + PREFIX_ROWS, SIDE);
    }
    *part = *mask;
    part->dims[0] = SIDE;
    return ACL_SUCCESS;
}

Status plan_causal_mask_check(Plan *plan, const Tensor *mask, int64_t queries, int64_t keys,
                              int64_t diagonal) {
    if (!has_compressed_shape(mask)) {
        return INVALID("attenMask is %s; with sparseMode 2 to 4 pass the compressed mask, [%d, %d] "
                       "and true above the diagonal",
                       SHAPE_TEXT(&mask->shape), SIDE, SIDE);
    }
    int64_t rows = min_i64(queries, SIDE), lower = max_i64(min_i64(diagonal, SIDE - rows), 0);
    MaskCheck check = {.mask = mask->place,
                       .row_stride = mask->strides[mask->rank - 2],
                       .column_stride = mask->strides[mask->rank - 1],
                       .top_rows = rows,
                       .gap = max_i64(lower - rows, 0),
                       .columns = min_i64(keys, SIDE)};
    return STEP(plan, run_check, check, lower + rows - check.gap, check.columns + 1, CHECKS(mask));
}
