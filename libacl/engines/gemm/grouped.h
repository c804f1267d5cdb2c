/* Many matrix products in one parallel loop. Their sizes may come from a list on the device. */
#pragma once

#include "engines/gemm/weight_stack.h"
#include "engines/map/kernel.h"

/* Products whose matrices are stacked along axis 0, which has b.count elements in each tensor. A
 * zeroed tensor is absent. All that is not an integer is float32, float16 or bfloat16.
 *
 * With an int8 `a`, integer_gemm.h says what is computed. Otherwise it is out = a b + addend, where
 * an integer b stands for (b + offsets) * scales, and is not blocked. */
typedef struct ProductStack {
    Tensor a; /* [stack, rows, depth]; int8 has contiguous rows */
    WeightStack b;
    Tensor out;             /* [stack, rows, columns], with contiguous rows */
    Tensor addend;          /* the same shape; it may be `out` */
    Tensor scales, offsets; /* [stack, groups of b's rows, columns] */
    int64_t group_rows;     /* a multiple of QUANTIZED_RUN, or 0 for one group */
    bool rounds_weights;    /* as Quantized.rounds */

    /* Only with an int8 a. */
    Tensor integer_bias, early_bias; /* [stack, 1, columns] */
    Tensor row_scales;               /* [stack, rows, 1] of float32 */
    int8_t a_zero;
    const MapKernel *activation; /* may be null */
} ProductStack;

typedef enum Split {
    SPLIT_NONE,  /* each product is whole. A list, if there is one, must agree with their rows */
    SPLIT_ROWS,  /* each takes the next rows of the same a and out. Rows left over become zeros */
    SPLIT_DEPTH, /* each takes the next columns of a and rows of b, which are floating */
} Split;

/* Numbered as the operators' groupListType is. */
typedef enum ListForm {
    LIST_OF_ENDS,
    LIST_OF_SIZES,
    LIST_OF_PAIRS, /* [entries, 2]: which product, and its size. Not with SPLIT_DEPTH */
} ListForm;

typedef struct Groups {
    Split split;
    const Tensor *list; /* of integers. A bad one is a fault, raised before anything is written */
    ListForm form;
} Groups;

/* Room for `count` zeroed stacks, which last as long as the plan. */
Status plan_new_stacks(Plan *plan, int64_t count, ProductStack **stacks);

/* Either one stack of any height, or several of one product each, with the same types. They come
 * from plan_new_stacks. The caller has checked every shape but the list's. */
Status plan_grouped_products(Plan *plan, const ProductStack *stacks, int64_t count, Groups groups);
