/* Plans for the types in ops/single/products.toml. A bias may be null. */
#pragma once

#include "ops/convolution/convolution.h"

/* What a quantised product adds to its first operand. */
Status require_no_offset(int64_t offset_x);

Status plan_single_product(Plan *plan, const Tensor *x1, bool transpose_x1, const Tensor *x2,
                           bool transpose_x2, const Tensor *bias, int highest_rank, Tensor *y);

/* The lists have four entries each, as the attributes do. `data_format` may be null. */
Status plan_single_conv2d(Plan *plan, Convolution convolution, int64_t group,
                          const char *data_format, const char *auto_pad, const Tensor *x,
                          const Tensor *filter, const Tensor *bias, Tensor *y);
