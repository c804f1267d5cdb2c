/* The indexing engine: reads or writes a tensor at positions that other tensors give. */
#pragma once

#include "engines/indices/indices.h"
#include "engines/map/kernel.h"

/* Element i of a lookup lies `positions[i] * scale` elements past element i of `base`. */
typedef struct Lookup {
    Tensor base;      /* has the lookup's shape, and stride 0 along the axes that are looked up */
    Tensor positions; /* checked int64 values that broadcast to that shape */
    int64_t scale;
    int64_t length; /* if not 0, the positions are the caller's own: see index_within */
} Lookup;

/* Along one axis of `table`, which has a rank of at least 1. `index` has that rank too, and
 * broadcasts to `shape`, which elsewhere is no larger than the table's. */
Status lookup_along(Plan *plan, const Tensor *table, int axis, const Tensor *index,
                    const Shape *shape, Negatives negatives, Lookup *lookup);

/* The whole slices of `tensor` that `index`, of rank 0 or 1, names along an axis. */
Status lookup_slices(Plan *plan, const Tensor *tensor, int axis, const Tensor *index,
                     Negatives negatives, Lookup *lookup);

/* Checks `index` as plan_checked_indices does, without copying along its broadcast axes. */
Status plan_positions(Plan *plan, const Tensor *index, int64_t length, Negatives negatives,
                      Tensor *positions);

/* Declares `out` and fills it with the lookup's elements. */
Status plan_pick(Plan *plan, const Lookup *lookup, Tensor *out);

/* Each element of the lookup becomes combine(element, value), or the value if `combine` is null.
 * `values` broadcasts to its shape, and may be a scalar or of another type. An element that is
 * named several times takes its values in row-major order. */
Status plan_put(Plan *plan, const Lookup *lookup, const Tensor *values, const MapKernel *combine);

/* Declares `out` as a tensor of the type and shape of `self`. */
Status plan_output_like(Plan *plan, const Tensor *self, Tensor *out);

/* A rank-0 tensor as a vector, and any other as it is. */
Tensor view_at_least_1d(const Tensor *tensor);
