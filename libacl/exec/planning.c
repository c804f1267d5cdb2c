#include "exec/planning.h"

#include "check/check.h"
#include "exec/collectives/fused.h"
#include "exec/declarations.h"
#include "exec/layouts.h"
#include "exec/overlap.h"
#include "exec/peer_operands.h"
#include "exec/statistics.h"
#include "plan/combinations.h"
#include "plan/follow.h"
#include "runtime/resolve.h"
#include "settings/settings.h"

/* A tensor with null data is left out: its address may still come, from aclSetTensorAddr. */
static Status check_known_addresses(const Executor *executor, MemoryUse *uses) {
    for (int64_t i = 0; i < executor->binding_count; i++) {
        binding_use(&executor->bindings[i], &uses[i]);
        uses[i].end = uses[i].address != 0 ? uses[i].end : uses[i].first;
    }
    if (settings()->device_count > 1) {
        return peer_operands_check(executor, uses);
    }
    return memory_check(uses, (size_t)executor->binding_count, ACLNN_ERR_PARAM_INVALID);
}

Status executor_plan(Executor *executor, const Argument *arguments) {
    TRY(check_combinations(executor->op, arguments));
    size_t count = (size_t)executor->binding_count;
    MemoryUse few[FEW_BINDINGS];
    MemoryUse *uses =
        count <= FEW_BINDINGS ? few : arena_alloc(&executor->plan.arena, count, sizeof *uses);
    if (uses == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    DivertedStatistics statistics = {0};
    if (executor->op->overlap == OVERLAP_STATISTICS) {
        TRY(statistics_divert(executor, &statistics));
    }
    TRY(executor->has_blocks ? layouts_bind_storages(executor) : ACL_SUCCESS);
    if (count > 0) {
        TRY(check_known_addresses(executor, uses));
        TRY(overlap_resolve(executor, uses));
    }
    TRY(executor->has_blocks ? layouts_stage(executor) : ACL_SUCCESS);
    if (checking) {
        follow_all_plans();
    }
    executor->plan.find_group = fused_find_group;
    TRY(executor->op->plan(&executor->plan, arguments));
    TRY(statistics_write(executor, &statistics));
    TRY(executor->has_blocks ? layouts_write_back(executor) : ACL_SUCCESS);
    return declarations_apply(executor);
}
