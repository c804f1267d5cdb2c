/* The scales, offsets and biases that go with a weight's columns. */
#pragma once

#include "plan/plan.h"

/* An int64 or uint64 is a scale and an offset, as TransQuantParam packs them. */
static inline bool is_packed_scale(const Tensor *scale) {
    return scale->dtype == DT_I64 || scale->dtype == DT_U64;
}

/* Null for a null, absent or empty tensor. Clients pass each of those for "none". */
static inline const Tensor *given_or_null(const Tensor *tensor) {
    return tensor != NULL && tensor->state != TENSOR_ABSENT && tensor_count(tensor) > 0 ? tensor
                                                                                        : NULL;
}

/* For an argument whose meaning is not implemented. */
static inline Status require_none(const Tensor *tensor) {
    return tensor == NULL || given_or_null(tensor) == NULL
               ? ACL_SUCCESS
               : INVALID("%s is given, but is not implemented for this call; pass null",
                         tensor->name);
}

typedef struct TermsShape {
    int64_t stack, columns;
    bool is_stacked; /* what is given has a first axis of `stack` */
    bool has_groups; /* it may have an axis before the columns that is longer than 1 */
} TermsShape;

/* `given` as [stack, groups, columns], and zeroed if that is null. One number may stand for all the
 * columns. Of packed scales, this is the float32 part. */
Status view_terms(const Tensor *given, TermsShape shape, Tensor *terms);

/* How many of `depth` rows share each row of the scales from view_terms, or 0 if all do. `stated`
 * is what the caller said, or 0. */
Status read_group_rows(const Tensor *scales, int64_t depth, int64_t stated, int64_t *group_rows);

/* The offsets of packed scales, as float32 of the same shape. */
Status stage_packed_offsets(Plan *plan, const Tensor *packed, Tensor *offsets);

/* One number for all `rows`, or one for each, as [1, rows, 1] of float32. Zeroed for null. */
Status stage_row_scales(Plan *plan, const Tensor *given, int64_t rows, Tensor *scales);

/* out = values, rounded to the nearest int8. `values` is a temporary, and is changed. */
Status plan_round_to_int8(Plan *plan, Tensor *values, Tensor *out);

/* out = values * scale + offset, rounded in the same way. With a null offset, a packed scale gives
 * its own. Both have one element, or one for each column. */
Status plan_requantize(Plan *plan, Tensor *values, const Tensor *scale, const Tensor *offset,
                       Tensor *out);
