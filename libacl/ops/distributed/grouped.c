/* A product for each of a rank's experts, after or before an uneven all-to-all. */
#include "engines/map/stage.h"
#include "ops/distributed/exchange.h"
#include "ops/grouped_matmul/experts.h"
#include "ops/matmul/matmul.h"
#include "plan/arguments.h"
#include "plans_distributed.h"
#include "tensor/view.h"

#include <string.h>

/* How many rows are for each expert of each rank, or from each rank for each expert here. */
typedef struct Counts {
    Tensor table; /* [ranks, experts] */
    const int64_t *values;
    int64_t *by_rank, *by_expert;
    int64_t total;
} Counts;

static Status read_counts(Plan *plan, IntArray given, const char *name, int64_t ranks,
                          int64_t experts, Counts *counts) {
    if (given.count != saturating_mul(ranks, experts)) {
        return INVALID_ARGUMENT(name,
                                "has %" PRId64 " numbers; give one for each of gmmWeight's %" PRId64
                                " experts on each of %" PRId64 " ranks",
                                given.count, experts, ranks);
    }
    int64_t *sums = arena_alloc(&plan->arena, (size_t)(ranks + experts), sizeof *sums);
    if (sums == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    memset(sums, 0, (size_t)(ranks + experts) * sizeof *sums);
    *counts = (Counts){.values = given.values, .by_rank = sums, .by_expert = sums + ranks};
    for (int64_t at = 0; at < given.count; at++) {
        TRY(require_between(given.values[at], 0, INT32_MAX - counts->total, name));
        counts->by_rank[at / experts] += given.values[at];
        counts->by_expert[at % experts] += given.values[at];
        counts->total += given.values[at];
    }
    return plan_constant(plan, &counts->table, DT_I64, SHAPE(ranks, experts), given.values);
}

typedef struct Traffic {
    Group group;
    Counts sent, received;
    Tensor weights; /* [experts, depth, columns] */
} Traffic;

static Status read_traffic(Plan *plan, const GroupedArguments *args, Traffic *traffic) {
    TRY(check_comm_mode(args->comm_mode));
    TRY(require_absent(args->send_counts_tensor));
    TRY(require_absent(args->recv_counts_tensor));
    TRY(plan_group(plan, args->group, "group", &traffic->group));
    TRY(require_group_size(&traffic->group, args->ep_world_size, "epWorldSize"));
    TRY(require_rank(args->gmm_weight, 3, 3));
    TRY(require_same_dtype(args->gmm_weight, args->gmm_x));
    traffic->weights =
        args->trans_gmm_weight ? view_transpose(args->gmm_weight, 1, 2) : *args->gmm_weight;
    int64_t ranks = traffic->group.size, experts = traffic->weights.dims[0];
    TRY(read_counts(plan, args->send_counts, "sendCounts", ranks, experts, &traffic->sent));
    TRY(read_counts(plan, args->recv_counts, "recvCounts", ranks, experts, &traffic->received));
    TRY(require_shape(args->gmm_x, SHAPE(traffic->sent.total, traffic->weights.dims[1])));
    TRY(plan_output(plan, args->gmm_y, args->gmm_x->dtype,
                    SHAPE(traffic->received.total, traffic->weights.dims[2])));
    return plan_agreement(plan, &traffic->group, &traffic->sent.table, &traffic->received.table,
                          "sendCounts and recvCounts");
}

typedef enum Order { BY_RANK, BY_EXPERT } Order;

/* Copies the rows of a matrix that are in the other order. */
static Status plan_reordering(Plan *plan, const Counts *counts, const Tensor *from, Order order,
                              const Tensor *to) {
    int64_t ranks = counts->table.dims[0], experts = counts->table.dims[1];
    int64_t *next = arena_alloc(&plan->arena, (size_t)experts, sizeof *next);
    if (next == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (int64_t expert = 0, row = 0; expert < experts; row += counts->by_expert[expert++]) {
        next[expert] = row;
    }
    Siblings siblings = siblings_begin(plan);
    for (int64_t at = 0, row = 0; at < ranks * experts; row += counts->values[at++]) {
        int64_t firsts[] = {[BY_RANK] = row, [BY_EXPERT] = next[at % experts]};
        Tensor source = view_slice(from, 0, firsts[!order], counts->values[at], 1);
        Tensor target = view_slice(to, 0, firsts[order], counts->values[at], 1);
        TRY(plan_copy(plan, &source, &target));
        siblings_join(plan, &siblings);
        next[at % experts] += counts->values[at];
    }
    return ACL_SUCCESS;
}

/* The rows of `x` are in the order of their experts. */
static Status plan_experts(Plan *plan, const Tensor *x, const Tensor *weights, const Counts *counts,
                           Tensor *y) {
    Tensor sizes;
    TRY(plan_constant(plan, &sizes, DT_I64, SHAPE(weights->dims[0]), counts->by_expert));
    return plan_expert_matmul(plan, x, &(Experts){.weight = weights},
                              (Groups){SPLIT_ROWS, &sizes, LIST_OF_SIZES}, y);
}

static Status plan_shared_expert(Plan *plan, const GroupedArguments *args) {
    if (args->mm_x == NULL && args->mm_weight == NULL) {
        return plan_no_output(plan, args->mm_y, args->gmm_x->dtype);
    }
    if (args->mm_x == NULL || args->mm_weight == NULL || args->mm_y == NULL) {
        return FAIL(ACLNN_ERR_PARAM_NULLPTR, "%s is null; pass mmX, mmWeight and mmY, or none",
                    args->mm_x == NULL        ? "mmX"
                    : args->mm_weight == NULL ? "mmWeight"
                                              : "mmY");
    }
    TRY(require_rank(args->mm_x, 2, 2));
    TRY(require_rank(args->mm_weight, 2, 2));
    Tensor weight =
        args->trans_mm_weight ? view_transpose(args->mm_weight, 0, 1) : *args->mm_weight;
    return plan_matmul_adding(plan, args->mm_x, &weight, (Addend){NULL, INTEGER(1), INTEGER(0)},
                              args->mm_y);
}

Status plan_all_to_all_grouped(Plan *plan, const GroupedArguments *args) {
    Traffic traffic;
    TRY(read_traffic(plan, args, &traffic));
    DType dtype = args->gmm_x->dtype;
    Shape shape = *SHAPE(traffic.received.total, args->gmm_x->dims[1]);
    Tensor sent, received, temporary = TEMPORARY;
    Tensor *ordered = args->permute_out_flag ? args->permute_out : &temporary;
    if (ordered == NULL) {
        return FAIL(ACLNN_ERR_PARAM_NULLPTR, "permuteOut is null; pass one, or no permuteOutFlag");
    }
    TRY(args->permute_out_flag ? ACL_SUCCESS : plan_no_output(plan, args->permute_out, dtype));
    TRY(require_same_dtype(ordered, args->gmm_x));
    TRY(plan_output(plan, ordered, dtype, &shape));
    TRY(stage_input(plan, args->gmm_x, dtype, &sent));
    TRY(plan_temporary(plan, &received, dtype, &shape));
    TRY(plan_uneven_all_to_all(plan, &traffic.group, &sent, traffic.sent.by_rank, &received,
                               traffic.received.by_rank));
    TRY(plan_reordering(plan, &traffic.received, &received, BY_EXPERT, ordered));
    TRY(plan_experts(plan, ordered, &traffic.weights, &traffic.received, args->gmm_y));
    return plan_shared_expert(plan, args);
}

Status plan_grouped_all_to_all(Plan *plan, const GroupedArguments *args) {
    Traffic traffic;
    TRY(read_traffic(plan, args, &traffic));
    DType dtype = args->gmm_x->dtype;
    Shape shape = *SHAPE(traffic.sent.total, traffic.weights.dims[2]);
    Tensor products, sent, received;
    TRY(plan_temporary(plan, &products, dtype, &shape));
    TRY(plan_experts(plan, args->gmm_x, &traffic.weights, &traffic.sent, &products));
    TRY(plan_temporary(plan, &sent, dtype, &shape));
    TRY(plan_reordering(plan, &traffic.sent, &products, BY_RANK, &sent));
    TRY(stage_output(plan, args->gmm_y, dtype, &received));
    TRY(plan_uneven_all_to_all(plan, &traffic.group, &sent, traffic.sent.by_rank, &received,
                               traffic.received.by_rank));
    TRY(plan_copy(plan, &received, args->gmm_y));
    return plan_shared_expert(plan, args);
}
