/* Picks one of the likeliest tokens of each row. */
#include "engines/map/stage.h"
#include "ops/sampling/nucleus.h"
#include "plan/arguments.h"
#include "plans_sampling.h"

#include <math.h>
#include <string.h>

enum { LARGEST_K = 1024, K_MULTIPLE = 8 };

/* A zeroed tensor is absent. */
typedef struct Sampling {
    Tensor logits, k, p, min_p, noise; /* the logits are float32 */
    Tensor picked, masked, tokens, probabilities;
    int64_t largest_k;
    float eps;
    bool is_probability;
} Sampling;

static void *row_of(const Work *work, const Tensor *tensor, int64_t row) {
    if (tensor->rank == 0) {
        return NULL;
    }
    int64_t length = tensor->rank == 2 ? tensor->dims[1] : 1;
    return (char *)work_data(work, tensor->place) + row * length * dtype_size(tensor->dtype);
}

/* Leaves probabilities in place of the weights. */
static void drop_unlikely(Nucleus *nucleus, float min_p) {
    LooseF32 *weights = nucleus->weights;
    float heaviest = -INFINITY, scale = (float)(1 / nucleus->total);
    for (int64_t i = 0; min_p > 0 && i < nucleus->count; i++) {
        heaviest = weights[i] > heaviest ? weights[i] : heaviest;
    }
    float least = heaviest > 0 ? heaviest * min_p : -INFINITY;
    int64_t kept = 0;
    for (int64_t i = 0; i < nucleus->count; i++) {
        if (!(weights[i] < least)) {
            nucleus->tokens[kept] = nucleus->tokens[i];
            weights[kept++] = weights[i] * scale;
        }
    }
    nucleus->count = kept;
}

static int64_t pick_token(const Nucleus *nucleus, const LooseF32 *noise, float eps) {
    int64_t best = 0;
    float best_score = -INFINITY;
    for (int64_t i = 0; i < nucleus->count; i++) {
        float score = nucleus->weights[i] / (noise != NULL ? fabsf(noise[i]) + eps : 1);
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return nucleus_token(nucleus, best);
}

static void sample_row(const Sampling *job, const Work *work, int64_t row) {
    const int64_t length = job->logits.dims[1], k = *(LooseI64 *)row_of(work, &job->k, row);
    const LooseF32 *logits = row_of(work, &job->logits, row);
    const float min_p = *(LooseF32 *)row_of(work, &job->min_p, row);
    Limits limits = {.k = k >= 1 && k <= job->largest_k ? k : 0,
                     .p = *(LooseF32 *)row_of(work, &job->p, row),
                     .is_probability = job->is_probability};
    limits.p = min_p >= 1 ? 0 : limits.p;
    Nucleus nucleus = find_nucleus(DT_F32, logits, length, limits, work->scratch);
    drop_unlikely(&nucleus, min_p >= 1 ? 0 : min_p);
    *(LooseI64 *)row_of(work, &job->picked, row) =
        pick_token(&nucleus, row_of(work, &job->noise, row), job->eps);

    LooseF32 *masked = row_of(work, &job->masked, row);
    if (masked != NULL) {
        SAMPLING_KERNELS->fill(DT_F32, masked, length, job->is_probability ? 0 : -INFINITY);
        for (int64_t i = 0; i < nucleus.count; i++) {
            masked[nucleus_token(&nucleus, i)] = logits[nucleus_token(&nucleus, i)];
        }
    }
    LooseI64 *tokens = row_of(work, &job->tokens, row);
    LooseF32 *probabilities = row_of(work, &job->probabilities, row);
    for (int64_t i = 0; tokens != NULL && probabilities != NULL && i < length; i++) {
        tokens[i] = i < nucleus.count ? nucleus_token(&nucleus, i) : 0;
        probabilities[i] = i < nucleus.count ? nucleus.weights[i] : 0;
    }
}

static Status run_sampling(const void *parameters, const Work *work) {
    for (int64_t row = work->begin; row < work->end; row++) {
        sample_row(parameters, work, row);
    }
    return ACL_SUCCESS;
}

static Status read_sampling(Plan *plan, const TopKTopPSampleArguments *args, Sampling *job) {
    const Tensor *logits = args->logits;
    TRY(stage_logits(plan, logits, DT_F32, &job->logits));
    if (logits->dims[1] == 0) {
        return INVALID("logits has the shape %s; give a row at least one token",
                       SHAPE_TEXT(&logits->shape));
    }
    if (args->ks_max < 1) {
        return INVALID("ksMax is %" PRId64 "; use 1 or more", args->ks_max);
    }
    job->largest_k =
        min_i64(round_up(min_i64(args->ks_max, LARGEST_K), K_MULTIPLE), logits->dims[1]);
    job->eps = (float)args->eps;
    job->is_probability = !args->input_is_logits;
    TRY(stage_per_row(plan, logits, args->top_k, NULL, DT_I64, &job->k));
    TRY(stage_per_row(plan, logits, args->top_p, NULL, DT_F32, &job->p));
    TRY(stage_per_row(plan, logits, args->min_ps, REAL(0), DT_F32, &job->min_p));
    if (args->q == NULL || (args->q->dtype == DT_I64 && args->is_need_sample_result)) {
        return ACL_SUCCESS;
    }
    if (args->q->dtype != DT_F32) {
        return INVALID("q is %s; give float32 noise", dtype_name(args->q->dtype));
    }
    TRY(require_shape(args->q, &logits->shape));
    return stage_input(plan, args->q, DT_F32, &job->noise);
}

Status plan_top_k_top_p_sample(Plan *plan, const TopKTopPSampleArguments *args) {
    Sampling job = {0};
    TRY(read_sampling(plan, args, &job));
    const int64_t rows = job.logits.dims[0], length = job.logits.dims[1];
    Tensor *picked = args->logits_select_idx;
    TRY(plan_output(plan, picked, DT_I64, picked->rank == 2 ? SHAPE(rows, 1) : SHAPE(rows)));
    TRY(stage_output(plan, picked, DT_I64, &job.picked));

    Tensor *outs[] = {args->logits_top_kp_select, args->logits_idx, args->logits_sort_masked};
    Tensor *staged[] = {&job.masked, &job.tokens, &job.probabilities};
    const DType dtypes[] = {DT_F32, DT_I64, DT_F32};
    const bool wanted[] = {args->is_need_logits, args->is_need_sample_result,
                           args->is_need_sample_result};
    TRY(check_output_mask(
        plan, (BoolArray){wanted, 3}, 3, outs,
        (const char *const[]){"logitsTopKpSelect", "logitsIdx", "logitsSortMasked"}));
    for (int i = 0; i < 3; i++) {
        if (wanted[i]) {
            TRY(plan_output(plan, outs[i], dtypes[i], &job.logits.shape));
            TRY(stage_output(plan, outs[i], dtypes[i], staged[i]));
        }
    }
    TRY(STEP(plan, run_sampling, job, rows, length * NUCLEUS_COST_PER_TOKEN, READS(&job.logits),
             READS(&job.k), READS(&job.p), READS(&job.min_p), READS(&job.noise),
             WRITES(&job.picked), WRITES(&job.masked), WRITES(&job.tokens),
             WRITES(&job.probabilities), PER_THREAD(length * NUCLEUS_BYTES_PER_TOKEN)));
    for (int i = 0; i < 3; i++) {
        TRY(wanted[i] ? plan_copy(plan, staged[i], outs[i]) : ACL_SUCCESS);
    }
    return plan_copy(plan, &job.picked, picked);
}
