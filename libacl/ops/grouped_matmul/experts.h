/* Products of consecutive rows of x with one expert's weight after another. */
#pragma once

#include "ops/integer_matmul/integer_matmul.h"

/* A weight of rank 3 is a stack of experts, and all that goes with it then has their axis first. */
typedef struct Experts {
    const Tensor *weight; /* floating, int8, int4, or int32 that holds eight int4; may be blocked */

    /* With a floating x, only the bias and the activation may be set. */
    Dequantization terms;

    /* With a floating x, an integer weight stands for (weight + offset) * scale. They may have a
     * row for each group of its rows. */
    const Tensor *antiquant_scale, *antiquant_offset;
    bool rounds_weights; /* with a float16 scale, that sum and product are in float16 */
} Experts;

/* x is [rows, depth], and `groups` has SPLIT_ROWS and a list, or is zeroed for one expert. Checks
 * every shape, and declares `out`, which has x's type or float16 unless it has one of its own. */
Status plan_expert_matmul(Plan *plan, const Tensor *x, const Experts *experts, Groups groups,
                          Tensor *out);

/* The same for one stack, or for `count` matrices of one type. They have the first one's token
 * scale and activation. */
Status plan_expert_list_matmul(Plan *plan, const Tensor *x, const Experts *experts, int64_t count,
                               Groups groups, Tensor *out);

/* out[row] = values[the row's expert], as float32. `values` is [experts] or [experts, columns]. */
Status plan_expert_rows(Plan *plan, const Tensor *values, int64_t rows, Groups groups, Tensor *out);

/* For an int8 x. If the weight is int4, a floating bias is the compensation, and the offset is the
 * scale of a row's sum. */
void read_int4_terms(Experts *experts);

Status read_list_form(int64_t group_list_type, bool takes_pairs, ListForm *form);

/* A list that is on the host. */
Status stage_host_list(Plan *plan, IntArray given, const char *name, Tensor *list);

/* The parts of plan_expert_matmul, for calls with lists of tensors. */

/* Integers become contiguous int8. All the axes but the last become one. */
Status stage_rows(Plan *plan, const Tensor *x, Tensor *rows);

/* `staged` is contiguous. If `*pending` is then not null, it is the activation, which must go
 * between `staged` and `out` once the products are done. */
Status stage_result(Plan *plan, const Tensor *x, const MapKernel *activation, const Tensor *out,
                    Tensor *staged, const MapKernel **pending);

Status plan_result(Plan *plan, const Tensor *staged, const MapKernel *pending, Tensor *out);

DType result_dtype_of(const Tensor *x, const Tensor *out);

/* `x` and `out` are staged matrices, which all the experts share. */
Status fill_stack(Plan *plan, const Tensor *x, const Experts *experts, const Tensor *out,
                  ProductStack *stack);
