#include "ops/routing/groups.h"

#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/routing/kernels.h"
#include "ops/sorting/rank.h"
#include "plan/unaligned.h"

#include <string.h>

typedef struct Scoring {
    Place grouped, sums;
    int64_t size;
    bool adds_second;
} Scoring;

static Status run_scoring(const void *parameters, const Work *work) {
    const Scoring *job = parameters;
    const char *grouped = work_data(work, job->grouped);
    LooseF32 *sums = work_data(work, job->sums);
    for (int64_t group = work->begin; group < work->end; group++) {
        sums[group] = ALL_TOKEN_KERNELS()->top(grouped + group * job->size * sizeof(float),
                                               job->size, job->adds_second);
    }
    return ACL_SUCCESS;
}

static Status plan_group_scores(Plan *plan, const Tensor *grouped, int64_t summed, Tensor *sums) {
    TRY(plan_temporary(plan, sums, DT_F32, SHAPE(grouped->dims[0], grouped->dims[1])));
    if (summed <= 2) {
        Scoring job = {grouped->place, sums->place, grouped->dims[2], summed == 2};
        return STEP(plan, run_scoring, job, tensor_count(sums), 4 * job.size + 64, READS(grouped),
                    WRITES(sums));
    }
    Tensor tops = TEMPORARY;
    TRY(plan_ranking(plan, grouped, (Ranking){2, summed, .descending = true}, &tops, NULL));
    return plan_sum_axes(plan, &tops, AXIS(2), false, sums);
}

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
    Tensor grouped, kept, sums, best = TEMPORARY_OF(DT_I64);
    TRY(stage_input(plan, scores, DT_F32, &grouped));
    tensor_set_shape(&grouped, SHAPE(tokens, choice.groups, size));
    TRY(plan_group_scores(plan, &grouped, choice.summed, &sums));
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
