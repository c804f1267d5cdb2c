/* Where the experts' rows lie, and which copy of an expert takes a token. */
#include "engines/map/stage.h"
#include "ops/routing/positions.h"
#include "ops/routing/rows.h"
#include "plan/arguments.h"
#include "plan/options.h"
#include "plan/unaligned.h"
#include "plans_routing.h"

Status plan_moe_compute_expert_tokens(Plan *plan, const MoeComputeExpertTokensArguments *args) {
    TRY(require_rank(args->sorted_experts, 1, 1));
    TRY(require_between(args->num_experts, 0, INT32_MAX, "numExperts"));
    TRY(plan_output(plan, args->out, args->sorted_experts->dtype, SHAPE(args->num_experts)));
    Tensor experts;
    Sorted sorted;
    TRY(plan_checked_positions(plan, args->sorted_experts, 0, args->num_experts + 1, &experts));
    TRY(plan_sorted(plan, &experts, 0, args->num_experts, &sorted));
    return plan_copy(plan, &sorted.ends, args->out);
}

typedef struct Labelling {
    Place sizes, labels;
    int64_t runs, experts, rows;
} Labelling;

/* Gives each row its expert. */
static Status run_labelling(const void *parameters, const Work *work) {
    const Labelling *job = parameters;
    const LooseI64 *sizes = work_data(work, job->sizes);
    LooseI64 *labels = work_data(work, job->labels);
    int64_t total = 0;
    for (int64_t run = 0; run < job->runs; run++) {
        total = saturating_add(total, sizes[run]);
    }
    if (total != job->rows) {
        return KERNEL_FAULT("expertTokenNumPerRank adds up to %" PRId64 "; make that the %" PRId64
                            " rows of tokens",
                            total, job->rows);
    }
    for (int64_t run = 0; run < job->runs; run++) {
        for (int64_t i = 0, expert = run % job->experts; i < sizes[run]; i++) {
            *labels++ = expert;
        }
    }
    return ACL_SUCCESS;
}

Status plan_moe_re_routing(Plan *plan, const MoeReRoutingArguments *args) {
    const Tensor *x = args->tokens, *counts = args->expert_token_num_per_rank;
    TRY(require_rank(x, 2, 2));
    TRY(require_rank(counts, 2, 2));
    TRY(require_between(args->expert_token_num_type, 0, 1, "expertTokenNumType"));
    TRY(require_between(args->idx_type, 0, 1, "idxType"));
    int64_t rows = x->dims[0], experts = counts->dims[1];
    TRY(plan_output(plan, args->permute_tokens, x->dtype, &x->shape));
    TRY(plan_output(plan, args->expert_token_num, counts->dtype, SHAPE(experts)));
    Tensor sizes, labels;
    TRY(plan_checked_positions(plan, counts, 0, saturating_add(rows, 1), &sizes));
    TRY(plan_temporary(plan, &labels, DT_I64, SHAPE(rows)));
    Labelling job = {sizes.place, labels.place, sizes.dims[0], experts, rows};
    TRY(STEP(plan, run_labelling, job, 1, saturating_mul(job.runs + rows, 8), CHECKS(&sizes),
             WRITES(&labels)));
    Sorted sorted;
    TRY(plan_sorted(plan, &labels, 0, experts, &sorted));
    TRY(plan_listed_rows(plan, x, &sorted.order, args->permute_tokens));
    TRY(plan_result_from(plan, args->idx_type == 0 ? &sorted.order : &sorted.places, DT_I32,
                         SHAPE(rows), args->permute_token_idx));
    TRY(args->expert_token_num_type == 0
            ? plan_copy(plan, &sorted.ends, args->expert_token_num)
            : plan_run_sizes(plan, &sorted.ends, args->expert_token_num));
    const Tensor *scales = args->per_token_scales;
    if (scales == NULL || args->permute_per_token_scales == NULL) {
        return plan_zeroed_output(plan, args->permute_per_token_scales, DT_F32);
    }
    TRY(require_rank(scales, 1, 2));
    TRY(require_shape(scales, scales->rank == 1 ? SHAPE(rows) : SHAPE(rows, scales->dims[1])));
    TRY(plan_output(plan, args->permute_per_token_scales, DT_F32, &scales->shape));
    return plan_listed_rows(plan, scales, &sorted.order, args->permute_per_token_scales);
}

typedef struct Balancing {
    Place experts, table;
    int64_t choices, columns, rank, ranks;
    bool by_token;
} Balancing;

static Status run_balancing(const void *parameters, const Work *work) {
    const Balancing *job = parameters;
    LooseI64 *experts = work_data(work, job->experts);
    for (int64_t route = work->begin; route < work->end; route++) {
        const LooseI32 *row =
            (LooseI32 *)work_data(work, job->table) + experts[route] * job->columns;
        int32_t copies = row[0];
        if (copies < 1 || copies >= job->columns) {
            return KERNEL_FAULT("eplbTable has %d copies of expert %" PRId64
                                "; give it from 1 to %" PRId64,
                                copies, experts[route], job->columns - 1);
        }
        experts[route] = row[1 + (job->by_token ? route / job->choices % copies
                                                : job->rank / ceil_div(job->ranks, copies))];
    }
    return ACL_SUCCESS;
}

typedef struct Pruning {
    Place scales, thresholds, active;
    int64_t choices;
} Pruning;

static Status run_pruning(const void *parameters, const Work *work) {
    const Pruning *job = parameters;
    const LooseF32 *thresholds = work_data(work, job->thresholds);
    for (int64_t token = work->begin; token < work->end; token++) {
        const LooseF32 *scales = (LooseF32 *)work_data(work, job->scales) + token * job->choices;
        uint8_t *active = (uint8_t *)work_data(work, job->active) + token * job->choices;
        float sum = 0;
        for (int64_t i = 0; i < job->choices; i++) {
            sum += scales[i];
        }
        for (int64_t i = 0; i < job->choices; i++) {
            active[i] = active[i] != 0 && !(scales[i] < thresholds[i] * sum);
        }
    }
    return ACL_SUCCESS;
}

static Status plan_active_routes(Plan *plan, const MoeUpdateExpertArguments *args) {
    const Shape *shape = &args->expert_ids->shape;
    const Tensor *given = args->pruning_threshold;
    Tensor active, scales, thresholds, of_tokens = scalar_of_integer(1);
    if (args->active_mask != NULL) {
        TRY(require_shape(args->active_mask, SHAPE(shape->dims[0])));
        TRY(stage_reshaped(plan, args->active_mask, SHAPE(shape->dims[0], 1), &of_tokens));
    }
    TRY(plan_temporary(plan, &active, DT_BOOL, shape));
    TRY(plan_copy(plan, &of_tokens, &active));
    if (args->expert_scales != NULL || given != NULL) {
        TRY(REQUIRE_GIVEN(given, "pruningThreshold", "expertScales"));
        TRY(REQUIRE_GIVEN(args->expert_scales, "expertScales", "pruningThreshold"));
        TRY(require_shape(args->expert_scales, shape));
        TRY(require_shape(given,
                          given->rank == 2 ? SHAPE(1, shape->dims[1]) : SHAPE(shape->dims[1])));
        TRY(stage_input(plan, args->expert_scales, DT_F32, &scales));
        TRY(stage_input(plan, given, DT_F32, &thresholds));
        Pruning job = {scales.place, thresholds.place, active.place, shape->dims[1]};
        TRY(STEP(plan, run_pruning, job, shape->dims[0], saturating_mul(job.choices, 16),
                 READS(&scales), READS(&thresholds), UPDATES(&active)));
    }
    return plan_result_from(plan, &active, DT_BOOL, shape, args->balanced_active_mask);
}

Status plan_moe_update_expert(Plan *plan, const MoeUpdateExpertArguments *args) {
    const Tensor *ids = args->expert_ids, *given = args->eplb_table;
    TRY(require_rank(ids, 2, 2));
    TRY(require_rank(given, 2, 2));
    TRY(require_between(given->dims[1], 2, INT32_MAX, "the width of eplbTable"));
    TRY(require_between(args->balance_mode, 0, 1, "balanceMode"));
    bool by_token = args->balance_mode == 1;
    TRY(require_between(args->world_size, by_token ? -1 : 1, INT32_MAX, "worldSize"));
    TRY(require_between(args->local_rank_id, by_token ? -1 : 0,
                        by_token ? INT32_MAX : args->world_size - 1, "localRankId"));
    Tensor experts, table;
    TRY(plan_checked_positions(plan, ids, 0, given->dims[0], &experts));
    TRY(stage_input(plan, given, DT_I32, &table));
    Balancing job = {experts.place,       table.place,      ids->dims[1], table.dims[1],
                     args->local_rank_id, args->world_size, by_token};
    TRY(STEP(plan, run_balancing, job, experts.dims[0], 64, READS(table.place), UPDATES(&experts)));
    TRY(plan_result_from(plan, &experts, ids->dtype, &ids->shape, args->balanced_expert_ids));
    return plan_active_routes(plan, args);
}
