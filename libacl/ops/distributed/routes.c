#include "ops/distributed/routes.h"

#include "engines/map/stage.h"
#include "ops/distributed/exchange.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "tensor/view.h"

#include <string.h>

enum { MOST_EXPERTS = 1024, MOST_SPECIAL_EXPERTS = 1 << 29, LONGEST_NAME = 127 };

Status require_rows(const Tensor *tensor, int rank, int64_t rows) {
    TRY(require_rank(tensor, rank, rank));
    if (tensor->dims[0] < rows) {
        return INVALID_ARGUMENT(
            tensor->name, "has the shape %s; give its first axis a length of at least %" PRId64,
            SHAPE_TEXT(&tensor->shape), rows);
    }
    return ACL_SUCCESS;
}

/* They choose among a chip's ways to carry the same data. */
static Status check_algorithm(const char *given) {
    static const char *const names[] = {"", "fullmesh", "fullmesh_v1", "fullmesh_v2", "hierarchy"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (given == NULL || strcmp(given, names[i]) == 0) {
            return ACL_SUCCESS;
        }
    }
    return INVALID("commAlg is \"%.32s\"; use \"\", \"fullmesh\" or \"hierarchy\"", given);
}

static Status check_placement(const ExpertsArguments *args, const Group *group) {
    TRY(require_group_size(group, args->ep_world_size, "epWorldSize"));
    if (args->ep_rank_id != group->rank) {
        return INVALID("epRankId is %" PRId64 "; pass this device's rank in groupEp, %d",
                       args->ep_rank_id, group->rank);
    }
    if (args->tp_world_size != 0 && args->tp_world_size != 1) {
        return INVALID("tpWorldSize is %" PRId64 ", but experts that are split among ranks are not "
                       "implemented; pass 0 or 1",
                       args->tp_world_size);
    }
    TRY(require_supported(args->tp_rank_id, 0, "tpRankId"));
    if (args->group_tp != NULL && strnlen(args->group_tp, LONGEST_NAME + 1) > LONGEST_NAME) {
        return INVALID("groupTp has over %d characters; pass \"\"", LONGEST_NAME);
    }
    TRY(require_supported(args->expert_shard_type, 0, "expertShardType"));
    TRY(require_between(args->shared_expert_rank_num, 0, group->size - 1, "sharedExpertRankNum"));
    TRY(require_between(args->shared_expert_num, args->shared_expert_rank_num > 0, 1,
                        "sharedExpertNum"));
    TRY(require_between(args->moe_expert_num, 1, MOST_EXPERTS, "moeExpertNum"));
    TRY(require_between(args->zero_expert_num, 0, MOST_SPECIAL_EXPERTS, "zeroExpertNum"));
    TRY(require_between(args->copy_expert_num, 0, MOST_SPECIAL_EXPERTS, "copyExpertNum"));
    TRY(require_between(args->const_expert_num, 0, MOST_SPECIAL_EXPERTS, "constExpertNum"));
    TRY(require_absent(args->elastic_info));
    return check_algorithm(args->comm_alg);
}

Status routing_read(Plan *plan, const ExpertsArguments *args, Group *group, Routing *routing) {
    TRY(plan_group(plan, args->group_ep, "groupEp", group));
    TRY(check_placement(args, group));
    const Tensor *ids = args->expert_ids;
    TRY(require_rank(ids, 2, 2));
    int ranks = group->size, shared = (int)args->shared_expert_rank_num;
    int64_t tokens = ids->dims[0], choices = ids->dims[1], experts = args->moe_expert_num;
    if (choices < 1 || choices > MOST_EXPERTS) {
        return INVALID("expertIds has the shape %s; choose from 1 to %d experts for each token",
                       SHAPE_TEXT(&ids->shape), MOST_EXPERTS);
    }
    if (experts % (ranks - shared) != 0) {
        return INVALID("moeExpertNum is %" PRId64 "; use a multiple of the %d ranks that hold them",
                       experts, ranks - shared);
    }
    int64_t all = args->global_bs != 0 ? args->global_bs : saturating_mul(tokens, ranks);
    if (all % ranks != 0 || all / ranks < tokens || all > INT32_MAX / (choices + 1)) {
        return INVALID("globalBs is %" PRId64 ", and this rank has %" PRId64 " tokens; pass %d "
                       "times the most that any rank has, for under 2^31 routes in all",
                       args->global_bs, tokens, ranks);
    }
    bool is_shared = group->rank < shared;
    int64_t seats = is_shared ? 1 : experts / (ranks - shared);
    *routing = (Routing){
        .rank = group->rank,
        .ranks = ranks,
        .shared_ranks = shared,
        .tokens = tokens,
        .most_tokens = all / ranks,
        .choices = choices,
        .experts = experts,
        .special_experts = args->zero_expert_num + args->copy_expert_num + args->const_expert_num,
        .first_seat = is_shared ? group->rank : shared + (group->rank - shared) * seats,
        .seats = seats,
        .capacity = is_shared ? all / ranks * ceil_div(ranks - group->rank, shared)
                              : all * min_i64(seats, choices),
    };
    return ACL_SUCCESS;
}

/* This rank's routes */

typedef struct Choosing {
    Routing routing;
    Place ids, mask, weights, turns, counts, own;
    bool has_mask, has_weights, counts_turns;
} Choosing;

static Status run_choosing(const void *parameters, const Work *work) {
    const Choosing *job = parameters;
    const Routing *routing = &job->routing;
    const LooseI32 *ids = work_data(work, job->ids);
    const uint8_t *mask = job->has_mask ? work_data(work, job->mask) : NULL;
    const LooseF32 *weights = job->has_weights ? work_data(work, job->weights) : NULL;
    LooseI32 *turns = work_data(work, job->turns), *counts = work_data(work, job->counts);
    memset(counts, 0, (size_t)routing->experts * sizeof *counts);
    Route *route = work_data(work, job->own);
    int32_t shared_turn = 0;
    for (int64_t token = 0, at = 0; token < routing->most_tokens; token++) {
        bool is_active = false;
        for (int64_t choice = 0; choice < routing->choices; choice++, at++, route++) {
            *route = (Route){NOWHERE, 0, 0};
            if (token < routing->tokens && (mask == NULL || mask[at] != 0)) {
                int32_t id = ids[at];
                if (id < 0 || id >= routing->experts + routing->special_experts) {
                    return KERNEL_FAULT("expertIds has %d for token %" PRId64
                                        "; use numbers from 0 to %" PRId64,
                                        id, token, routing->experts + routing->special_experts - 1);
                }
                route->seat = routing->shared_ranks + id;
                route->turn = !job->counts_turns      ? turns[at]
                              : id < routing->experts ? counts[id]++
                                                      : 0;
                route->weight = weights != NULL ? weights[at] : 0;
                is_active = true;
            }
            if (token < routing->tokens && job->counts_turns) {
                turns[at] = route->turn;
            }
        }
        *route++ = is_active && routing->shared_ranks > 0
                       ? (Route){routing->rank % routing->shared_ranks, shared_turn++, 1}
                       : (Route){NOWHERE, 0, 0};
    }
    return ACL_SUCCESS;
}

static Status stage_mask(Plan *plan, const Tensor *given, const Shape *shape, Tensor *mask) {
    TRY(require_shape(given, given->rank == 1 ? SHAPE(shape->dims[0]) : shape));
    Tensor columns = given->rank == 1 ? view_unsqueeze(given, 1) : *given;
    columns = view_expand(&columns, shape);
    return stage_input(plan, &columns, DT_BOOL, mask);
}

static Status plan_own_routes(Plan *plan, const ExpertsArguments *args, const Routing *routing,
                              Tensor *turns, Tensor *own) {
    const Shape *shape = &args->expert_ids->shape;
    bool counts_turns = turns->state == TENSOR_PENDING;
    Tensor ids, counts, mask = {0}, weights = {0};
    TRY(stage_input(plan, args->expert_ids, DT_I32, &ids));
    if (args->x_active_mask != NULL) {
        TRY(stage_mask(plan, args->x_active_mask, shape, &mask));
    }
    if (args->expert_scales != NULL) {
        TRY(require_shape(args->expert_scales, shape));
        TRY(stage_input(plan, args->expert_scales, DT_F32, &weights));
    }
    TRY(counts_turns ? plan_output(plan, turns, DT_I32, SHAPE(shape_count(shape)))
                     : stage_input(plan, turns, DT_I32, turns));
    TRY(plan_temporary(plan, &counts, DT_I32, SHAPE(routing->experts)));
    int64_t numbers = (routing->choices + 1) * (int64_t)(sizeof(Route) / sizeof(int32_t));
    TRY(plan_temporary(plan, own, DT_I32, SHAPE(routing->most_tokens, numbers)));
    Choosing job = {*routing,
                    ids.place,
                    mask.place,
                    weights.place,
                    turns->place,
                    counts.place,
                    own->place,
                    args->x_active_mask != NULL,
                    args->expert_scales != NULL,
                    counts_turns};
    return STEP(plan, run_choosing, job, 1, 16 * tensor_count(own), CHECKS(&ids), READS(&mask),
                READS(&weights), counts_turns ? WRITES(turns) : READS(turns), SCRATCH(&counts),
                WRITES(own));
}

Status plan_routes(Plan *plan, const ExpertsArguments *args, const Group *group, Routing *routing,
                   Tensor *turns) {
    int64_t numbers[] = {routing->experts, routing->shared_ranks};
    Tensor terms;
    TRY(plan_constant(plan, &terms, DT_I64, SHAPE(2), numbers));
    terms = view_expand(&terms, SHAPE(group->size, 2));
    TRY(plan_agreement(plan, group, &terms, &terms, "moeExpertNum or sharedExpertRankNum"));
    Tensor own, all = TEMPORARY;
    TRY(plan_own_routes(plan, args, routing, turns, &own));
    TRY(plan_all_gather(plan, group, &own, &all));
    routing->routes = all.place;
    return ACL_SUCCESS;
}
