/* Pieces of the operators that normalise, rotate and then fill a cache. */
#pragma once

#include "ops/cache/paged.h"
#include "ops/cache/quantize.h"

/* RmsNorm along the last axis, into a new float32 tensor. */
Status plan_rms_rows(Plan *plan, const Tensor *x, const Tensor *gamma, double epsilon, Tensor *y);

/* A cache as view_pages gives it, and how values are scaled for it. */
typedef struct Store {
    Tensor pages;
    Affine scale;
    bool hides_runs; /* shaped by token, it holds the elements of a cache by runs of 32 bytes */
} Store;

/* Two caches that have the same blocks. */
Status read_stores(const Tensor *first, const Tensor *second, CacheOrder order, Store stores[2]);

Status plan_store(Plan *plan, const Store *store, const Tensor *slots, const Tensor *rows);

/* For an index that holds each token's slot. */
Status plan_token_slots(Plan *plan, const Tensor *index, const Tensor *pages, int64_t sequences,
                        int64_t tokens, Tensor *slots);

/* Declares `out`, if it is not null, and gives it the values in another shape. */
Status plan_reshaped_output(Plan *plan, const Tensor *values, DType dtype, const Shape *shape,
                            Tensor *out);
