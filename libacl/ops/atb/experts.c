/* ATB's choices of experts. */
#include "engines/map/map.h"
#include "ops/routing/groups.h"
#include "ops/sorting/rank.h"
#include "plan/arguments.h"
#include "plan/options.h"
#include "plan/unaligned.h"
#include "plans_atb.h"

enum { ACTIVATION_SIGMOID = 8 };

static Status check_groups(const Tensor *scores, GroupChoice choice, const char *kept_name) {
    TRY(require_rank(scores, 2, 2));
    int64_t experts = scores->dims[1];
    if (choice.groups < 1 || choice.groups > experts || experts % choice.groups != 0 ||
        experts > INT32_MAX) {
        return INVALID("groupNum is %" PRId64 "; use a divisor of the %" PRId64 " experts of %s",
                       choice.groups, experts, scores->name);
    }
    TRY(require_between(choice.kept, 1, choice.groups, kept_name));
    return require_between(choice.summed, 1, experts / choice.groups, "n");
}

Status plan_atb_group_topk(Plan *plan, const AtbGroupTopkArguments *args) {
    GroupChoice choice = {args->group_num, args->k, args->n, 0};
    TRY(check_groups(args->scores, choice, "k"));
    return plan_best_groups(plan, args->scores, choice, args->scores);
}

typedef struct Weighing {
    Place scores, chosen, weights;
    int64_t experts, k;
    float scale;
    bool normalizes;
} Weighing;

static Status run_weighing(const void *parameters, const Work *work) {
    const Weighing *job = parameters;
    for (int64_t token = work->begin; token < work->end; token++) {
        const LooseF32 *scores = (LooseF32 *)work_data(work, job->scores) + token * job->experts;
        const LooseI64 *chosen = (LooseI64 *)work_data(work, job->chosen) + token * job->k;
        LooseF32 *weights = (LooseF32 *)work_data(work, job->weights) + token * job->k;
        float sum = 0;
        for (int64_t i = 0; i < job->k; i++) {
            sum += weights[i] = scores[chosen[i]];
        }
        for (int64_t i = 0; job->normalizes && i < job->k; i++) {
            weights[i] = weights[i] / sum * job->scale;
        }
    }
    return ACL_SUCCESS;
}

Status plan_atb_choose_experts(Plan *plan, const AtbChooseExpertsArguments *args) {
    GroupChoice choice = {args->group_num, args->group_topk, args->n, 0};
    TRY(check_groups(args->x, choice, "groupTopk"));
    int64_t tokens = args->x->dims[0], experts = args->x->dims[1];
    TRY(require_shape(args->add_num, SHAPE(experts)));
    TRY(require_between(args->k, 1, experts, "k"));
    TRY(require_supported(args->activation_type, ACTIVATION_SIGMOID, "activationType"));
    TRY(require_supported(args->enable_expert_mapping, false, "enableExpertMapping"));
    if (!args->is_norm && args->scale != 1) {
        return INVALID("scale is %g, which is implemented only with isNorm; use 1", args->scale);
    }
    TRY(plan_output(plan, args->y, DT_F32, SHAPE(tokens, args->k)));
    TRY(plan_output(plan, args->indices, DT_I32, &args->y->shape));
    Tensor scores = TEMPORARY, keys = TEMPORARY, kept = TEMPORARY, chosen;
    TRY(MAP_AS(plan, sigmoid, DT_F32, &scores, args->x));
    TRY(MAP_AS(plan, add, DT_F32, &keys, &scores, args->add_num));
    TRY(plan_best_groups(plan, &keys, choice, &kept));
    TRY(plan_temporary(plan, &chosen, DT_I64, &args->y->shape));
    TRY(plan_ranking(plan, &kept, (Ranking){1, args->k, .descending = true}, NULL, &chosen));
    Weighing job = {scores.place, chosen.place,       args->y->place, experts,
                    args->k,      (float)args->scale, args->is_norm};
    TRY(STEP(plan, run_weighing, job, tokens, 32 * args->k, READS(&scores), READS(&chosen),
             WRITES(args->y)));
    return plan_copy(plan, &chosen, args->indices);
}
