/* Copies of a view that the arguments describe. Strides and offsets count elements. */
#pragma once

#include "plan/plan.h"

/* Makes a whole storage the view that the other arguments describe, which must stay inside it. */
Status narrow_to_view(Tensor *storage, IntArray size, IntArray stride, int64_t offset);

/* out = view, with the same shape and type. */
Status plan_materialize(Plan *plan, const Tensor *view, Tensor *out);

/* dst = src, in row-major order if both have as many elements, and otherwise broadcast. */
Status plan_view_copy(Plan *plan, Tensor *dst, const Tensor *src);

/* out = a box of `x`. A size of -1 reaches the end of its axis. */
Status plan_slice_by_size(Plan *plan, const Tensor *x, IntArray offsets, IntArray size,
                          Tensor *out);

/* A dimension of -1 is that of `x`. */
Status plan_broadcast_to(Plan *plan, const Tensor *x, IntArray shape, Tensor *out);

/* aclnnPermute, where `name` is what the caller knows `dims` as. */
Status plan_permuted(Plan *plan, const Tensor *self, IntArray dims, const char *name, Tensor *out);
