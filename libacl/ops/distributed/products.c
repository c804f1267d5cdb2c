/* A product of matrices, before or after a collective. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/distributed/exchange.h"
#include "ops/integer_matmul/integer_matmul.h"
#include "ops/matmul/matmul.h"
#include "plan/arguments.h"
#include "plans_distributed.h"
#include "tensor/view.h"

#include <string.h>

static Status check_product_options(const ShardedArguments *args) {
    if (args->reduce_op != NULL && strcmp(args->reduce_op, "sum") != 0) {
        return INVALID("reduceOp is \"%.32s\"; use \"sum\"", args->reduce_op);
    }
    TRY(require_supported(args->comm_turn, 0, "commTurn"));
    TRY(require_between(args->stream_mode, 0, 1, "streamMode"));
    TRY(require_between(args->comm_quant_mode, 0, 1, "commQuantMode"));
    TRY(require_supported(args->block_size, 0, "blockSize"));
    TRY(require_supported(args->group_size, 0, "groupSize"));
    TRY(require_supported(args->transpose_x1, false, "transposeX1"));
    TRY(require_absent(args->quant_scale));
    return check_comm_mode(args->comm_mode);
}

static Status begin(Plan *plan, const ShardedArguments *args, int highest_rank, Group *group) {
    TRY(check_product_options(args));
    TRY(plan_no_output(plan, args->amax_out, DT_F32));
    TRY(require_rank(args->x1, 2, highest_rank));
    TRY(require_rank(args->x2, 2, 2));
    return plan_group(plan, args->group, "group", group);
}

static int64_t count_columns(const ShardedArguments *args) {
    return args->x2->dims[args->transpose_x2 ? 0 : 1];
}

static Status declare_output(Plan *plan, const ShardedArguments *args, const Shape *shape) {
    bool scale_is_bf16 = args->x2_scale != NULL && args->x2_scale->dtype == DT_BF16;
    DType dtype = args->x1->dtype != DT_I8 ? args->x1->dtype : scale_is_bf16 ? DT_BF16 : DT_F16;
    return plan_output(plan, args->output, dtype, shape);
}

/* The left-hand matrix: x1, or what the ranks have made of theirs. */
typedef struct Rows {
    Tensor values;
    const Tensor *scales; /* of int8 rows; may be null */
} Rows;

/* out = rows @ x2 + bias. */
static Status multiply(Plan *plan, const ShardedArguments *args, Rows rows, Tensor *out) {
    Tensor *x1 = &rows.values, x2 = args->transpose_x2 ? view_transpose(args->x2, 0, 1) : *args->x2;
    const Tensor *bias = args->bias;
    x1->name = args->x1->name;
    TRY(bias != NULL ? require_shape(bias, SHAPE(x2.dims[1])) : ACL_SUCCESS);
    if (bias != NULL && (bias->dtype == DT_I32) != (x1->dtype == DT_I8)) {
        return INVALID("bias is %s and x1 is %s; use an int32 bias with int8, and only then",
                       dtype_name(bias->dtype), dtype_name(x1->dtype));
    }
    if (args->antiquant_scale != NULL) {
        Antiquant antiquant = {args->antiquant_scale, args->antiquant_offset,
                               args->antiquant_group_size};
        return plan_weight_quant_matmul(plan, x1, &x2, antiquant, bias, out);
    }
    TRY(require_same_dtype(&x2, x1));
    if (x1->dtype == DT_I8) {
        if (args->x2_scale == NULL) {
            return FAIL(ACLNN_ERR_PARAM_NULLPTR,
                        "x2Scale is null, but x2 is int8; pass its scales");
        }
        Dequantization terms = {args->x2_scale, .token_scale = rows.scales, .bias = bias};
        return plan_integer_matmul(plan, x1, &x2, &terms, out);
    }
    if (rows.scales != NULL || args->x2_scale != NULL) {
        return INVALID("%s is given, but x1 is %s; pass null, or int8 matrices",
                       (args->x2_scale != NULL ? args->x2_scale : args->x1_scale)->name,
                       dtype_name(x1->dtype));
    }
    return plan_matmul_adding(plan, x1, &x2, (Addend){bias, INTEGER(1), INTEGER(bias != NULL)},
                              out);
}

static Status require_divisible(const Tensor *tensor, int64_t length, const char *what,
                                const Group *group) {
    if (length % group->size != 0) {
        return INVALID_ARGUMENT(tensor->name,
                                "has %" PRId64 " %s; use a multiple of the communicator's %d ranks",
                                length, what, group->size);
    }
    return ACL_SUCCESS;
}

/* What is left of a result that the caller may not want, and then gives as null or as [0]. */
static Tensor *wanted_or(Tensor *given, Tensor *temporary) {
    bool is_unwanted =
        given == NULL || (given->state == TENSOR_STORED && given->rank == 1 && given->dims[0] == 0);
    return is_unwanted ? temporary : given;
}

/* Sums over the ranks are made in float32, so that a result is rounded once. */

Status plan_matmul_all_reduce(Plan *plan, const ShardedArguments *args) {
    Group group;
    TRY(begin(plan, args, MAX_RANK, &group));
    Shape shape = args->x1->shape, leading = shape;
    leading.rank--;
    shape.dims[leading.rank] = count_columns(args);
    TRY(declare_output(plan, args, &shape));
    Tensor rows, product = TEMPORARY_OF(DT_F32);
    TRY(stage_reshaped(plan, args->x1, SHAPE(shape_count(&leading), args->x1->dims[leading.rank]),
                       &rows));
    TRY(multiply(plan, args, (Rows){rows, args->x1_scale}, &product));
    tensor_set_shape(&product, &shape);
    if (args->x3 != NULL) {
        TRY(require_shape(args->x3, &shape));
        TRY(MAP_AS(plan, add, DT_F32, &product, &product, args->x3));
    }
    return plan_exchange(plan, &group, COLLECTIVE_SUM, &product, args->output);
}

Status plan_matmul_reduce_scatter(Plan *plan, const ShardedArguments *args) {
    Group group;
    TRY(begin(plan, args, 2, &group));
    TRY(require_divisible(args->x1, args->x1->dims[0], "rows", &group));
    TRY(declare_output(plan, args, SHAPE(args->x1->dims[0] / group.size, count_columns(args))));
    Tensor product = TEMPORARY_OF(DT_F32);
    TRY(multiply(plan, args, (Rows){*args->x1, args->x1_scale}, &product));
    return plan_exchange(plan, &group, COLLECTIVE_SUM_SCATTER, &product, args->output);
}

Status plan_all_gather_matmul(Plan *plan, const ShardedArguments *args) {
    Group group;
    TRY(begin(plan, args, 2, &group));
    TRY(require_supported(args->gather_index, 0, "gatherIndex"));
    Tensor temporary = TEMPORARY, *all = wanted_or(args->gather_out, &temporary);
    TRY(require_same_dtype(all, args->x1));
    TRY(plan_all_gather(plan, &group, args->x1, all));
    TRY(declare_output(plan, args, SHAPE(all->dims[0], count_columns(args))));
    Tensor own_scales, scales = TEMPORARY;
    if (args->x1_scale != NULL) {
        int64_t rows = args->x1->dims[0];
        TRY(require_shape(args->x1_scale,
                          args->x1_scale->rank == 1 ? SHAPE(rows) : SHAPE(rows, 1)));
        TRY(stage_reshaped(plan, args->x1_scale, SHAPE(rows, 1), &own_scales));
        TRY(plan_all_gather(plan, &group, &own_scales, &scales));
    }
    return multiply(plan, args, (Rows){*all, args->x1_scale != NULL ? &scales : NULL},
                    args->output);
}

static Status check_axes(IntArray axes, int64_t from, int64_t to) {
    if (axes.count != 0 && (axes.count != 2 || axes.values[0] != from || axes.values[1] != to)) {
        return INVALID("alltoAllAxes has %" PRId64 " numbers, the last being %" PRId64
                       "; pass [%" PRId64 ", %" PRId64 "] or none",
                       axes.count, axes.values[axes.count - 1], from, to);
    }
    return ACL_SUCCESS;
}

/* The matrix as [rank, row, column], where each rank has some of its columns. */
static Tensor columns_by_rank(const Tensor *matrix, const Group *group) {
    int64_t width = matrix->dims[1] / group->size;
    Tensor parts = view_slice(matrix, 1, 0, width, 1);
    parts = view_unsqueeze(&parts, 0);
    parts.dims[0] = group->size;
    parts.strides[0] = width * matrix->strides[1];
    return parts;
}

Status plan_matmul_all_to_all(Plan *plan, const ShardedArguments *args) {
    Group group;
    TRY(begin(plan, args, 2, &group));
    TRY(check_axes(args->allto_all_axes, -1, -2));
    TRY(require_divisible(args->x2, count_columns(args), "columns", &group));
    TRY(declare_output(
        plan, args,
        SHAPE(saturating_mul(args->x1->dims[0], group.size), count_columns(args) / group.size)));
    Tensor product = TEMPORARY_OF(args->output->dtype);
    TRY(multiply(plan, args, (Rows){*args->x1, args->x1_scale}, &product));
    Tensor parts = columns_by_rank(&product, &group);
    return plan_exchange(plan, &group, COLLECTIVE_ALL_TO_ALL, &parts, args->output);
}

Status plan_all_to_all_matmul(Plan *plan, const ShardedArguments *args) {
    Group group;
    TRY(begin(plan, args, 2, &group));
    TRY(check_axes(args->allto_all_axes, -2, -1));
    TRY(require_divisible(args->x1, args->x1->dims[0], "rows", &group));
    int64_t rows = args->x1->dims[0] / group.size;
    TRY(declare_output(plan, args, SHAPE(rows, count_columns(args))));
    Tensor temporary = TEMPORARY, *joined = wanted_or(args->allto_all_out, &temporary);
    TRY(require_same_dtype(joined, args->x1));
    TRY(plan_output(plan, joined, args->x1->dtype,
                    SHAPE(rows, saturating_mul(args->x1->dims[1], group.size))));
    Tensor parts = columns_by_rank(joined, &group);
    TRY(plan_exchange(plan, &group, COLLECTIVE_ALL_TO_ALL, args->x1, &parts));
    return multiply(plan, args, (Rows){*joined, NULL}, args->output);
}
