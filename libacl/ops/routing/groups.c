#include "ops/routing/groups.h"

#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/sorting/rank.h"
#include "plan/unaligned.h"

#include <string.h>

typedef struct Keeping {
    Place scores, best, out;
    int64_t groups, kept, group_bytes;
} Keeping;

static Status run_keeping(const void *parameters, const Work *work) {
    const Keeping *job = parameters;
    const LooseI64 *best = work_data(work, job->best);
    const char *scores = work_data(work, job->scores);
    char *out = work_data(work, job->out);
    for (int64_t token = work->begin; token < work->end; token++) {
        for (int64_t i = 0; i < job->kept; i++) {
            int64_t at = (token * job->groups + best[token * job->kept + i]) * job->group_bytes;
            memcpy(out + at, scores + at, (size_t)job->group_bytes);
        }
    }
    return ACL_SUCCESS;
}

Status plan_best_groups(Plan *plan, const Tensor *scores, GroupChoice choice, Tensor *out) {
    TRY(plan_output(plan, out, scores->dtype, &scores->shape));
    int64_t tokens = scores->dims[0], size = scores->dims[1] / choice.groups;
    Tensor grouped, kept, tops = TEMPORARY, sums = TEMPORARY_OF(DT_F32),
                          best = TEMPORARY_OF(DT_I64);
    TRY(stage_input(plan, scores, DT_F32, &grouped));
    tensor_set_shape(&grouped, SHAPE(tokens, choice.groups, size));
    TRY(plan_ranking(plan, &grouped, (Ranking){2, choice.summed, .descending = true}, &tops, NULL));
    TRY(plan_sum_axes(plan, &tops, AXIS(2), false, &sums));
    TRY(plan_ranking(plan, &sums, (Ranking){1, choice.kept, .descending = true}, NULL, &best));
    TRY(stage_input(plan, &best, DT_I64, &best));
    TRY(plan_temporary(plan, &kept, DT_F32, &scores->shape));
    TRY(plan_copy(plan, REAL(choice.filler), &kept));
    Keeping job = {grouped.place, best.place,  kept.place,
                   choice.groups, choice.kept, size * (int64_t)sizeof(float)};
    TRY(STEP(plan, run_keeping, job, tokens, saturating_mul(choice.kept, 2 * job.group_bytes),
             READS(&grouped), READS(&best), UPDATES(&kept)));
    return plan_copy(plan, &kept, out);
}
