/* Copies of a view that the arguments describe. Strides and offsets count elements. */
#pragma once

#include "ops/plan.h"

/* out = a view of `x`, which is a whole storage. */
Status plan_as_strided(Plan *plan, const Tensor *x, IntArray size, IntArray stride, int64_t offset,
                       Tensor *out);

/* A view of the storage `dst` = a view of the storage `src`. The rest of `dst` is left alone. */
Status plan_view_copy(Plan *plan, Tensor *dst, IntArray dst_size, IntArray dst_stride,
                      int64_t dst_offset, const Tensor *src, IntArray src_size, IntArray src_stride,
                      int64_t src_offset);

/* out = a box of `x`. A size of -1 reaches the end of its axis. */
Status plan_slice_by_size(Plan *plan, const Tensor *x, IntArray offsets, IntArray size,
                          Tensor *out);

/* A dimension of -1 is that of `x`. */
Status plan_broadcast_to(Plan *plan, const Tensor *x, IntArray shape, Tensor *out);
