/* Moves rows between tokens and experts. Lists are as in positions.h. A position that is outside
 * its table stands for a row of zeros. */
#pragma once

#include "plan/plan.h"

/* out[i] = table[sources[i]]. An `out` that has been declared may have any shape of that count. */
Status plan_listed_rows(Plan *plan, const Tensor *table, const Tensor *sources, Tensor *out);

/* The same from a floating matrix, with row i multiplied by smoothing[smoothing_rows[i]] if that is
 * given, and rounded to int8. `steps` gets the value of 1 in each row. Both have been declared. */
Status plan_listed_int8_rows(Plan *plan, const Tensor *table, const Tensor *sources,
                             const Tensor *smoothing, const Tensor *smoothing_rows, Tensor *out,
                             Tensor *steps);

/* Row i of a sum has the next `choices` terms, or those up to ends[i]. Term t is
 * weights[t] * (table[sources[t]] + bias[experts[t]]). All but the first two may be null. */
typedef struct RowTerms {
    const Tensor *table, *sources, *weights;
    int64_t choices;
    const Tensor *ends, *bias, *experts;
    const Tensor *addends[2]; /* of the sum's shape */
} RowTerms;

/* `out` is a floating matrix that has been declared. */
Status plan_sum_rows(Plan *plan, const RowTerms *terms, Tensor *out);

/* The same, where term t goes to the row targets[t]. `weights` may be null. */
Status plan_sum_into_rows(Plan *plan, const Tensor *table, const Tensor *sources,
                          const Tensor *weights, const Tensor *targets, Tensor *out);

/* dots[i] = left[left_rows[i]] . right[right_rows[i]], a new float32 vector. */
Status plan_row_dots(Plan *plan, const Tensor *left, const Tensor *left_rows, const Tensor *right,
                     const Tensor *right_rows, Tensor *dots);

/* The elements of `given`, as a contiguous vector. */
Status stage_flattened(Plan *plan, const Tensor *given, DType dtype, Tensor *vector);

/* Declares `out`, which may be null, and copies the elements of `from` to it. */
Status plan_result_from(Plan *plan, const Tensor *from, DType dtype, const Shape *shape,
                        Tensor *out);

/* For an output that has no value in this call. A pending one becomes empty, and any other zeros.
 */
Status plan_zeroed_output(Plan *plan, Tensor *out, DType dtype);
