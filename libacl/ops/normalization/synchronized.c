/* Batch normalisation in pieces, between which several ranks exchange their statistics. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/normalization/engine.h"
#include "plan/arguments.h"
#include "plans_normalization.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

Status plan_batch_norm_stats(Plan *plan, const BatchNormStatsArguments *args) {
    Norm norm;
    TRY(read_batch_norm(args->input, NULL, true, args->eps, &norm));
    return plan_normalize(plan, &norm, NULL, NULL, args->mean_out, args->invstd_out);
}

Status plan_batch_norm_reduce(Plan *plan, const BatchNormReduceArguments *args) {
    const Tensor *input = args->input;
    TRY(require_rank(input, 2, MAX_RANK));
    unsigned axes = all_axes(input) & ~AXIS(1);
    DType real = line_real_dtype(input->dtype);
    TRY(plan_reduce(plan, &REDUCTION(sum, real, axes, false), input, args->sum));
    return plan_reduce(plan, &REDUCTION(sum_squares, real, axes, false), input, args->square_sum);
}

/* The ranks' two statistics are [ranks, channels] and their counts [ranks]. The rest have a number
 * for each channel. All are float64. */
enum { FIRSTS, SECONDS, COUNTS, MEAN, INVSTD, RUNNING_MEAN, RUNNING_VARIANCE, MERGE_OPERANDS };

typedef struct Merge {
    Place places[MERGE_OPERANDS];
    int64_t ranks, channels;
    double momentum, epsilon;
    bool from_sums; /* the statistics are sums and sums of squares, not means and invstds */
    bool updates[2];
} Merge;

static double merge_read(const Merge *merge, const Work *work, int role, int64_t at) {
    double value;
    memcpy(&value, (const char *)work_data(work, merge->places[role]) + at * sizeof value,
           sizeof value);
    return value;
}

static void merge_write(const Merge *merge, const Work *work, int role, int64_t at, double value) {
    memcpy((char *)work_data(work, merge->places[role]) + at * sizeof value, &value, sizeof value);
}

typedef struct Moments {
    double count, mean, squares; /* the last is the sum of the squared deviations */
} Moments;

/* A rank with no elements is left out, whatever its statistics hold. */
static Moments merged_moments(const Merge *merge, const Work *work, int64_t channel) {
    Moments all = {0};
    for (int64_t rank = 0; rank < merge->ranks; rank++) {
        double count = merge_read(merge, work, COUNTS, rank);
        if (count == 0) {
            continue;
        }
        double first = merge_read(merge, work, FIRSTS, rank * merge->channels + channel);
        double second = merge_read(merge, work, SECONDS, rank * merge->channels + channel);
        double mean = merge->from_sums ? first / count : first;
        double squares = merge->from_sums ? second - first * mean
                                          : (1 / (second * second) - merge->epsilon) * count;
        double gap = mean - all.mean, share = count / (all.count + count);
        all.squares += squares + gap * gap * all.count * share;
        all.mean += gap * share;
        all.count += count;
    }
    all.squares = all.squares < 0 ? 0 : all.squares; /* by the rounding of what was given */
    return all;
}

static Status run_merge(const void *parameters, const Work *work) {
    const Merge *merge = parameters;
    for (int64_t channel = work->begin; channel < work->end; channel++) {
        Moments all = merged_moments(merge, work, channel);
        double variance = all.count != 0 ? all.squares / all.count : 0;
        merge_write(merge, work, MEAN, channel, all.mean);
        merge_write(merge, work, INVSTD, channel, 1 / sqrt(variance + merge->epsilon));
        double latest[] = {all.mean, merge->from_sums ? variance : all.squares / (all.count - 1)};
        for (int i = 0; i < 2 && all.count != 0; i++) {
            if (merge->updates[i]) {
                double old = merge_read(merge, work, RUNNING_MEAN + i, channel);
                merge_write(merge, work, RUNNING_MEAN + i, channel,
                            merge->momentum * latest[i] + (1 - merge->momentum) * old);
            }
        }
    }
    return ACL_SUCCESS;
}

Status plan_merge_statistics(Plan *plan, const MergeStatisticsArguments *args) {
    const Tensor *given[] = {args->firsts, args->seconds, args->counts};
    Tensor *results[] = {args->mean_out, args->invstd_out, args->running_mean, args->running_var};
    TRY(require_rank(given[FIRSTS], 2, 2));
    int64_t ranks = given[FIRSTS]->dims[0], channels = given[FIRSTS]->dims[1];
    if (args->input != NULL) {
        TRY(require_rank(args->input, 2, MAX_RANK));
        TRY(require_shape(given[FIRSTS], SHAPE(ranks, args->input->dims[1])));
    }
    TRY(require_shape(given[SECONDS], SHAPE(ranks, channels)));
    TRY(require_shape(given[COUNTS], SHAPE(ranks)));

    Merge merge = {.ranks = ranks,
                   .channels = channels,
                   .momentum = args->momentum,
                   .epsilon = args->eps,
                   .from_sums = args->from_sums,
                   .updates = {args->running_mean != NULL, args->running_var != NULL}};
    Tensor staged[MERGE_OPERANDS];
    StepAccess accesses[MERGE_OPERANDS] = {0};
    for (int role = 0; role < MERGE_OPERANDS; role++) {
        unsigned mode = STEP_READS;
        if (role < MEAN) {
            TRY(stage_input(plan, given[role], DT_F64, &staged[role]));
        } else if (role < RUNNING_MEAN) {
            Tensor *out = results[role - MEAN];
            TRY(plan_output(plan, out, line_real_dtype(given[FIRSTS]->dtype), SHAPE(channels)));
            TRY(stage_output(plan, out, DT_F64, &staged[role]));
            mode = STEP_WRITES;
        } else if (results[role - MEAN] != NULL) {
            TRY(require_shape(results[role - MEAN], SHAPE(channels)));
            TRY(stage_input(plan, results[role - MEAN], DT_F64, &staged[role]));
            mode |= STEP_WRITES;
        } else {
            continue;
        }
        merge.places[role] = staged[role].place;
        accesses[role] = access_to_view(&staged[role], mode);
    }
    TRY(plan_step(plan, run_merge, &merge, sizeof merge, channels, saturating_mul(ranks + 1, 64),
                  accesses, MERGE_OPERANDS));
    for (int role = MEAN; role < MERGE_OPERANDS; role++) {
        if (results[role - MEAN] != NULL) {
            TRY(plan_copy(plan, &staged[role], results[role - MEAN]));
        }
    }
    return ACL_SUCCESS;
}

/* `view` lays `values`, one for each channel, along axis 1 of `input`. If they are null, it is the
 * number `otherwise`. */
static Status read_channels(Plan *plan, const Tensor *input, const Tensor *values, double otherwise,
                            Tensor *view) {
    if (values == NULL) {
        *view = *REAL(otherwise);
        return ACL_SUCCESS;
    }
    TRY(require_shape(values, SHAPE(input->dims[1])));
    TRY(stage_input(plan, values, line_real_dtype(input->dtype), view));
    for (int axis = 2; axis < input->rank; axis++) {
        *view = view_unsqueeze(view, view->rank);
    }
    return ACL_SUCCESS;
}

Status plan_batch_norm_elemt(Plan *plan, const BatchNormElemtArguments *args) {
    const Tensor *input = args->input;
    TRY(require_rank(input, 2, MAX_RANK));
    DType real = line_real_dtype(input->dtype);
    Tensor weight, bias, mean, invstd, scale = TEMPORARY;
    TRY(read_channels(plan, input, args->weight, 1, &weight));
    TRY(read_channels(plan, input, args->bias, -0.0, &bias));
    TRY(read_channels(plan, input, args->mean, 0, &mean));
    TRY(read_channels(plan, input, args->invstd, 0, &invstd));
    TRY(plan_output(plan, args->out, input->dtype, &input->shape));
    TRY(MAP_AS(plan, mul, real, &scale, &invstd, &weight));
    return MAP_AS(plan, standardize, real, args->out, input, &mean, &scale, &bias);
}

Status plan_batch_norm_reduce_backward(Plan *plan, const BatchNormReduceBackwardArguments *args) {
    Norm norm;
    TRY(read_batch_norm(args->input, NULL, true, 0, &norm));
    const Shape *channels = &norm.parameters;
    TRY(require_shape(args->mean, channels));
    TRY(require_shape(args->invstd, channels));
    TRY(args->weight != NULL ? require_shape(args->weight, channels) : ACL_SUCCESS);
    Tensor *outs[] = {args->sum_dy, args->sum_dy_xmu, args->grad_weight, args->grad_bias};
    const bool wanted[] = {args->input_g, args->input_g, args->weight_g, args->bias_g};
    const char *const names[] = {"sumDy", "sumDyXmu", "gradWeight", "gradBias"};
    const char *const flags[] = {"inputG", "inputG", "weightG", "biasG"};
    for (int i = 0; i < 4; i++) {
        if (wanted[i] && outs[i] == NULL) {
            return FAIL_ARGUMENT(ACLNN_ERR_PARAM_NULLPTR, names[i],
                                 "is null, but %s is true; pass a tensor", flags[i]);
        }
    }
    TRY(check_output_mask(plan, (BoolArray){wanted, 4}, 4, outs, names));

    /* With an invstd of 1, the gradients of BatchNorm's parameters are the two sums. */
    DType real = line_real_dtype(dtype_promote(args->input->dtype, args->grad_out->dtype));
    Tensor ones, sum = TEMPORARY, dot = TEMPORARY, scaled = TEMPORARY;
    TRY(plan_temporary(plan, &ones, real, channels));
    TRY(plan_copy(plan, REAL(1), &ones));
    TRY(plan_normalize_backward(plan, &norm, args->grad_out, args->mean, &ones,
                                (BoolArray){(const bool[]){false, true, true}, 3},
                                (Tensor *[]){NULL, &dot, &sum}));
    TRY(MAP_AS(plan, mul, real, &scaled, &dot, args->invstd));
    const Tensor *results[] = {&sum, &dot, &scaled, &sum};
    for (int i = 0; i < 4; i++) {
        if (wanted[i]) {
            TRY(plan_output(plan, outs[i], real, channels));
            TRY(plan_copy(plan, results[i], outs[i]));
        }
    }
    return ACL_SUCCESS;
}

Status plan_batch_norm_elemt_backward(Plan *plan, const BatchNormElemtBackwardArguments *args) {
    const Tensor *input = args->input;
    TRY(require_rank(input, 2, MAX_RANK));
    TRY(require_shape(args->grad_out, &input->shape));
    DType real = line_real_dtype(input->dtype);
    Tensor mean, invstd, weight, sum, dot;
    TRY(read_channels(plan, input, args->mean, 0, &mean));
    TRY(read_channels(plan, input, args->invstd, 0, &invstd));
    TRY(read_channels(plan, input, args->weight, 1, &weight));
    TRY(read_channels(plan, input, args->sum_dy, 0, &sum));
    TRY(read_channels(plan, input, args->sum_dy_xmu, 0, &dot));
    TRY(plan_output(plan, args->grad_input, input->dtype, &input->shape));

    Tensor count = TEMPORARY, offset = TEMPORARY, slope = TEMPORARY, scale = TEMPORARY;
    TRY(plan_reduce(plan, &REDUCTION(sum, DT_F64, all_axes(args->counts), false), args->counts,
                    &count));
    TRY(MAP_AS(plan, div, real, &offset, &sum, &count));
    TRY(MAP_AS(plan, div, real, &slope, &dot, &count));
    TRY(MAP(plan, mul, &slope, &slope, &invstd));
    TRY(MAP(plan, mul, &slope, &slope, &invstd));
    TRY(MAP_AS(plan, mul, real, &scale, &invstd, &weight));
    return MAP_AS(plan, standardize_backward, real, args->grad_input, args->grad_out, &offset,
                  input, &mean, &slope, &scale);
}
