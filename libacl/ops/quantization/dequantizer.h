/* The first stage of a step that takes rows of integers. Decoding gives the formula. */
#pragma once

#include "ops/quantization/terms.h"
#include "plan/follow.h"

typedef struct Dequantizer {
    Tensor x; /* contiguous */
    DType dtype;
    int64_t width;
    Terms integer_bias, offset, scale, row_scale, bias;
} Dequantizer;

/* In a step over groups of rows, its follower tells which rows are read. */
#define DEQUANTIZER_ACCESSES_NAMED_IF(is_grouped, d)                                          \
    NAMED_IF(is_grouped, READS(&(d)->x)), NAMED_IF(is_grouped, READS(&(d)->row_scale.table)), \
        READS(&(d)->integer_bias.table), READS(&(d)->offset.table), READS(&(d)->scale.table), \
        READS(&(d)->bias.table)

#define DEQUANTIZER_ACCESSES(d) DEQUANTIZER_ACCESSES_NAMED_IF(false, d)

/* What turns the int32 sums of a product into reals. */
typedef struct SumScales {
    const Tensor *weight_scale;
    const Tensor *activation_scale; /* one for each row, or null */
    const Tensor *bias;             /* null, int32 to add before the scales, or real to add after */
} SumScales;

/* `x` has an axis. `groups` may be null. */
Status stage_sums(Plan *plan, const Tensor *x, SumScales scales, const RowGroups *groups,
                  Dequantizer *dequantizer);

/* `count` values from `spot`, whose column is even, as `dtype`. */
void read_dequantized(const Dequantizer *dequantizer, const Work *work, Spot spot, int64_t count,
                      DType dtype, void *out);
