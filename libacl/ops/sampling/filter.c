/* Masks the logits of unlikely tokens. */
#include "engines/map/stage.h"
#include "ops/sampling/nucleus.h"
#include "plans_sampling.h"

#include <math.h>
#include <string.h>

typedef struct Filter {
    Place logits, p, k, out;
    DType dtype;
    int64_t length;
} Filter;

static Status run_count_check(const void *parameters, const Work *work) {
    const Filter *job = parameters;
    const LooseI64 *k = work_data(work, job->k);
    for (int64_t row = work->begin; row < work->end; row++) {
        if (k[row] < 1) {
            return KERNEL_FAULT("k holds %" PRId64 " at position %" PRId64 "; keep at least 1 "
                                "token, or all with %" PRId64,
                                k[row], row, job->length);
        }
    }
    return ACL_SUCCESS;
}

static Status run_filter(const void *parameters, const Work *work) {
    const Filter *job = parameters;
    const LooseF32 *p = work_data(work, job->p);
    const LooseI64 *k = work_data(work, job->k);
    const int64_t size = dtype_size(job->dtype), length = job->length;
    for (int64_t row = work->begin; row < work->end; row++) {
        const char *from = (char *)work_data(work, job->logits) + row * length * size;
        char *to = (char *)work_data(work, job->out) + row * length * size;
        int64_t count = k[row];
        Limits limits = {
            .k = count > 0 && count < length ? count : 0, .p = p[row], .keeps_ties = true};
        if (!has_limits(limits)) {
            memcpy(to, from, length * size);
            continue;
        }
        Nucleus nucleus = find_nucleus(job->dtype, from, length, limits, work->scratch);
        SAMPLING_KERNELS->fill(job->dtype, to, length, -INFINITY);
        for (int64_t i = 0; i < nucleus.count; i++) {
            int64_t at = nucleus_token(&nucleus, i) * size;
            if (size == sizeof(float)) {
                memcpy(to + at, from + at, sizeof(float));
            } else {
                memcpy(to + at, from + at, sizeof(uint16_t));
            }
        }
    }
    return ACL_SUCCESS;
}

Status plan_apply_top_k_top_p(Plan *plan, const ApplyTopKTopPArguments *args) {
    Tensor logits, p, k, out;
    TRY(stage_logits(plan, args->logits, args->logits->dtype, &logits));
    TRY(stage_per_row(plan, &logits, args->p, REAL(1), DT_F32, &p));
    TRY(stage_per_row(plan, &logits, args->k, INTEGER(INT64_MAX), DT_I64, &k));
    TRY(plan_output(plan, args->out, logits.dtype, &logits.shape));
    TRY(stage_output(plan, args->out, logits.dtype, &out));
    Filter job = {logits.place, p.place, k.place, out.place, logits.dtype, logits.dims[1]};
    if (args->k != NULL && job.length > 0) {
        TRY(STEP(plan, run_count_check, job, logits.dims[0], 8, CHECKS(&k)));
    }
    TRY(STEP(plan, run_filter, job, logits.dims[0], job.length * NUCLEUS_COST_PER_TOKEN,
             READS(&logits), READS(&p), READS(&k), WRITES(&out),
             PER_THREAD(job.length * NUCLEUS_BYTES_PER_TOKEN)));
    return plan_copy(plan, &out, args->out);
}
