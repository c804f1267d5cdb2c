/* Chooses each token's experts, and their weights. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/routing/groups.h"
#include "ops/routing/kernels.h"
#include "ops/routing/positions.h"
#include "ops/routing/rows.h"
#include "ops/softmax/softmax.h"
#include "ops/sorting/rank.h"
#include "plan/arguments.h"
#include "plan/options.h"
#include "plan/unaligned.h"
#include "plans_routing.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

enum { NORM_SOFTMAX, NORM_SIGMOID };

typedef struct Weighing {
    Place scores, chosen, weights;
    Place scores_grad; /* in the gradient, where `weights` is theirs */
    int64_t experts, k;
    float factor, eps;
    bool is_sigmoid, normalizes;
} Weighing;

static Status read_weighing(int64_t renorm, int64_t norm_type, double factor, double eps,
                            Weighing *job) {
    TRY(require_between(renorm, 0, 1, "renorm"));
    TRY(require_between(norm_type, NORM_SOFTMAX, NORM_SIGMOID, "normType"));
    *job = (Weighing){.factor = (float)factor,
                      .eps = (float)eps,
                      .is_sigmoid = norm_type == NORM_SIGMOID,
                      .normalizes = norm_type == NORM_SIGMOID || renorm == 1};
    return ACL_SUCCESS;
}

static float divisor_of(const Weighing *job, const LooseF32 *scores, const LooseI64 *chosen) {
    float sum = 0;
    for (int64_t i = 0; i < job->k; i++) {
        sum += scores[chosen[i]];
    }
    return job->normalizes ? sum + job->eps : 1;
}

static Status run_weighing(const void *parameters, const Work *work) {
    const Weighing *job = parameters;
    for (int64_t token = work->begin; token < work->end; token++) {
        const LooseF32 *scores = (LooseF32 *)work_data(work, job->scores) + token * job->experts;
        const LooseI64 *chosen = (LooseI64 *)work_data(work, job->chosen) + token * job->k;
        LooseF32 *weights = (LooseF32 *)work_data(work, job->weights) + token * job->k;
        float divisor = divisor_of(job, scores, chosen);
        for (int64_t i = 0; i < job->k; i++) {
            weights[i] = scores[chosen[i]] / divisor * job->factor;
        }
    }
    return ACL_SUCCESS;
}

static Status plan_ranked_experts(Plan *plan, const MoeGatingTopKArguments *args,
                                  const Tensor *scores, Tensor *chosen) {
    Tensor keys = *scores, best = TEMPORARY_OF(DT_I64);
    if (args->bias != NULL) {
        keys = TEMPORARY;
        TRY(MAP_AS(plan, add, DT_F32, &keys, scores, args->bias));
    }
    if (args->k_group < args->group_count) {
        int64_t summed = min_i64(1 + args->group_select_mode, keys.dims[1] / args->group_count);
        Tensor all = keys;
        keys = TEMPORARY;
        TRY(plan_best_groups(
            plan, &all, (GroupChoice){args->group_count, args->k_group, summed, -INFINITY}, &keys));
    }
    TRY(plan_ranking(plan, &keys, (Ranking){1, args->k, .descending = true}, NULL, &best));
    return stage_input(plan, &best, DT_I64, chosen);
}

static Status plan_listed_experts(Plan *plan, const MoeGatingTopKArguments *args, Tensor *chosen) {
    const Tensor *table = args->tid2eid;
    TRY(REQUIRE_GIVEN(table, "tid2eid", "inputIds"));
    TRY(REQUIRE_GIVEN(args->input_ids, "inputIds", "tid2eid"));
    TRY(require_shape(args->input_ids, SHAPE(args->x->dims[0])));
    TRY(require_rank(table, 2, 2));
    TRY(require_shape(table, SHAPE(table->dims[0], args->k)));
    Tensor ids, listed = TEMPORARY;
    TRY(plan_checked_positions(plan, args->input_ids, 0, table->dims[0], &ids));
    TRY(plan_listed_rows(plan, table, &ids, &listed));
    listed.name = "tid2eid[inputIds]";
    return plan_checked_positions(plan, &listed, 0, args->x->dims[1], chosen);
}

static Status check_choice(const MoeGatingTopKArguments *args) {
    TRY(require_rank(args->x, 2, 2));
    int64_t experts = args->x->dims[1], groups = args->group_count;
    TRY(args->bias != NULL ? require_shape(args->bias, SHAPE(experts)) : ACL_SUCCESS);
    if (groups < 1 || groups > experts || experts % groups != 0 || experts > INT32_MAX) {
        return INVALID("groupCount is %" PRId64 "; use a divisor of x's %" PRId64
                       " experts, which must be from 1 to below 2^31",
                       groups, experts);
    }
    TRY(require_between(args->k_group, 1, groups, "kGroup"));
    TRY(require_between(args->group_select_mode, 0, 1, "groupSelectMode"));
    return require_between(args->k, 1, experts / groups * args->k_group, "k");
}

Status plan_moe_gating_top_k(Plan *plan, const MoeGatingTopKArguments *args) {
    const Tensor *x = args->x;
    Weighing job;
    TRY(check_choice(args));
    TRY(read_weighing(args->renorm, args->norm_type, args->routed_scaling_factor, args->eps, &job));
    Tensor wide, scores, chosen, weights;
    TRY(stage_input(plan, x, DT_F32, &wide));
    TRY(plan_temporary(plan, &scores, DT_F32, &x->shape));
    TRY(job.is_sigmoid ? MAP(plan, sigmoid, &scores, &wide)
                       : plan_softmax_along(plan, &wide, 1, &scores));
    TRY(args->input_ids != NULL || args->tid2eid != NULL
            ? plan_listed_experts(plan, args, &chosen)
            : plan_ranked_experts(plan, args, &scores, &chosen));
    TRY(plan_temporary(plan, &weights, DT_F32, SHAPE(x->dims[0], args->k)));
    job.scores = scores.place;
    job.chosen = chosen.place;
    job.weights = weights.place;
    job.experts = x->dims[1];
    job.k = args->k;
    TRY(STEP(plan, run_weighing, job, x->dims[0], 32 * job.k, READS(&scores), READS(&chosen),
             WRITES(&weights)));
    TRY(plan_result_from(plan, &weights, x->dtype, &weights.shape, args->y_out));
    TRY(plan_result_from(plan, &chosen, DT_I32, &weights.shape, args->expert_idx_out));
    return plan_result_from(plan, &scores, DT_F32, &x->shape, args->norm_out);
}

static void weigh_backward(const Weighing *job, const LooseF32 *scores, const LooseI64 *chosen,
                           const LooseF32 *grad, LooseF32 *out) {
    float divisor = divisor_of(job, scores, chosen), mean = 0;
    for (int64_t i = 0; i < job->k; i++) {
        mean += grad[i] * (scores[chosen[i]] / divisor);
    }
    if (job->is_sigmoid) {
        memset(out, 0, (size_t)job->experts * sizeof *out);
    } else {
        /* Through the softmax's sum, which cancels from normalised weights but for eps. */
        float share = job->normalizes ? job->eps / divisor : 1;
        WeightedRow term = {(const char *)scores, -mean * share * job->factor, NULL};
        TOKEN_KERNELS(DT_F32)->sum((char *)out, DT_F32, NULL, &term, 1, job->experts);
    }
    for (int64_t i = 0; i < job->k; i++) {
        float score = scores[chosen[i]];
        float slope = job->is_sigmoid ? score * (1 - score) : score;
        out[chosen[i]] +=
            (job->normalizes ? grad[i] - mean : grad[i]) * job->factor * (slope / divisor);
    }
}

static Status run_weighing_backward(const void *parameters, const Work *work) {
    const Weighing *job = parameters;
    for (int64_t token = work->begin; token < work->end; token++) {
        weigh_backward(job, (LooseF32 *)work_data(work, job->scores) + token * job->experts,
                       (LooseI64 *)work_data(work, job->chosen) + token * job->k,
                       (LooseF32 *)work_data(work, job->weights) + token * job->k,
                       (LooseF32 *)work_data(work, job->scores_grad) + token * job->experts);
    }
    return ACL_SUCCESS;
}

Status plan_moe_gating_top_k_backward(Plan *plan, const MoeGatingTopKBackwardArguments *args) {
    Weighing job;
    TRY(read_weighing(args->renorm, args->norm_type, args->routed_scaling_factor, args->eps, &job));
    TRY(require_rank(args->x_norm, 2, 2));
    TRY(require_rank(args->grad_y, 2, 2));
    job.experts = args->x_norm->dims[1];
    job.k = args->grad_y->dims[1];
    TRY(require_shape(args->grad_y, SHAPE(args->x_norm->dims[0], job.k)));
    TRY(require_shape(args->expert_idx, &args->grad_y->shape));
    TRY(plan_output(plan, args->grad_x, args->grad_y->dtype, &args->x_norm->shape));
    Tensor scores, chosen, grad, out;
    TRY(plan_checked_positions(plan, args->expert_idx, 0, job.experts, &chosen));
    TRY(stage_input(plan, args->x_norm, DT_F32, &scores));
    TRY(stage_input(plan, args->grad_y, DT_F32, &grad));
    TRY(stage_output(plan, args->grad_x, DT_F32, &out));
    job.scores = scores.place;
    job.chosen = chosen.place;
    job.weights = grad.place;
    job.scores_grad = out.place;
    TRY(STEP(plan, run_weighing_backward, job, out.dims[0],
             saturating_mul(saturating_add(job.experts, job.k), 8), READS(&scores), READS(&chosen),
             READS(&grad), WRITES(&out)));
    return plan_copy(plan, &out, args->grad_x);
}

static Status plan_routes_by_column(Plan *plan, const Shape *shape, Tensor *out) {
    int64_t k = shape->dims[shape->rank - 1], routes = shape_count(shape);
    TRY(plan_output(plan, out, DT_I32, shape));
    TRY(require_between(routes, 0, INT32_MAX, "the size of rowIdxOut"));
    Tensor numbers;
    TRY(plan_repeated_range(plan, routes, 1, &numbers));
    tensor_set_shape(&numbers, SHAPE(k, routes / max_i64(k, 1)));
    numbers = view_transpose(&numbers, 0, 1);
    return plan_result_from(plan, &numbers, DT_I32, shape, out);
}

Status plan_moe_gating_top_k_softmax(Plan *plan, const MoeGatingTopKSoftmaxArguments *args) {
    const Tensor *x = args->x;
    TRY(require_rank(x, 2, 3));
    int axis = x->rank - 1;
    TRY(require_between(x->dims[axis], 0, INT32_MAX, "the number of x's experts"));
    TRY(require_between(args->k, 0, x->dims[axis], "k"));
    TRY(require_between(args->renorm, 0, 1, "renorm"));
    Tensor wide, scores = TEMPORARY, best = TEMPORARY, chosen = TEMPORARY_OF(DT_I64);
    Ranking ranking = {axis, args->k, .descending = true};
    TRY(stage_input(plan, x, DT_F32, &wide));
    if (args->renorm == 1) {
        TRY(plan_ranking(plan, &wide, ranking, &scores, &chosen));
        TRY(plan_softmax_along(plan, &scores, axis, &best));
    } else {
        TRY(plan_softmax_along(plan, &wide, axis, &scores));
        TRY(plan_ranking(plan, &scores, ranking, &best, &chosen));
    }
    if (args->finished != NULL) {
        Shape tokens = x->shape;
        tokens.rank = axis;
        TRY(require_shape(args->finished, &tokens));
        Tensor marks = view_unsqueeze(args->finished, axis), lowest = TEMPORARY;
        TRY(MAP_AS(plan, mul, DT_I64, &lowest, &marks, INTEGER(x->dims[axis])));
        TRY(MAP(plan, maximum, &chosen, &chosen, &lowest));
    }
    TRY(plan_result_from(plan, &best, x->dtype, &best.shape, args->y_out));
    TRY(plan_result_from(plan, &chosen, DT_I32, &best.shape, args->expert_idx_out));
    if (args->row_idx_out != NULL) {
        return plan_routes_by_column(plan, &best.shape, args->row_idx_out);
    }
    return args->output_softmax_result_flag && args->renorm == 0
               ? plan_result_from(plan, &scores, DT_F32, &x->shape, args->softmax_result_out)
               : plan_zeroed_output(plan, args->softmax_result_out, DT_F32);
}
