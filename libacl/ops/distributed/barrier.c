#include "engines/map/stage.h"
#include "ops/distributed/exchange.h"
#include "plan/arguments.h"
#include "plans_distributed.h"

#include <string.h>

/* The first numbers of elasticInfo. Two tables of ranks follow them. */
typedef struct Elastic {
    int32_t is_on, ranks, shared_ranks, experts;
} Elastic;

typedef struct Roll {
    Place elastic;
    int ranks;
} Roll;

static Status run_roll(const void *parameters, const Work *work) {
    const Roll *job = parameters;
    Elastic elastic;
    memcpy(&elastic, work_data(work, job->elastic), sizeof elastic);
    if (elastic.is_on != 0 && elastic.ranks != job->ranks) {
        return KERNEL_FAULT("elasticInfo keeps %d of %d ranks, but leaving some out is not "
                            "implemented; make a communicator of those that remain",
                            elastic.ranks, job->ranks);
    }
    return ACL_SUCCESS;
}

Status plan_distribute_barrier(Plan *plan, const DistributeBarrierArguments *args) {
    Group group;
    TRY(plan_group(plan, args->group, "group", &group));
    TRY(require_group_size(&group, args->world_size, "worldSize"));
    if (args->elastic_info != NULL) {
        Tensor elastic;
        TRY(require_shape(args->elastic_info, SHAPE(4 + 2 * (int64_t)group.size)));
        TRY(stage_input(plan, args->elastic_info, DT_I32, &elastic));
        Roll job = {elastic.place, group.size};
        TRY(STEP(plan, run_roll, job, 1, 1, CHECKS(&elastic)));
    }
    return plan_collective(plan, &group, COLLECTIVE_BARRIER, NULL, NULL);
}
