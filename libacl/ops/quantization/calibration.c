/* The search for the scale and offset that suit some data. */
#include "engines/map/stage.h"
#include "ops/quantization/calibration_kernels.h"
#include "plan/arguments.h"
#include "plans_quantization.h"

#include <float.h>
#include <math.h>

enum { MOST_CANDIDATES = 10000 };

typedef struct Search {
    Place data, low, high, cumsum, errors, scale, offset;
    int64_t count, bins, candidates;
    float low_share, high_share, start, step;
    bool has_offset;
} Search;

typedef struct Candidate {
    float scale, offset;
} Candidate;

/* The start of the bin in which `share` of the data is reached. */
static float percentile(const Search *search, const Work *work, float share) {
    const LooseI32 *cumsum = work_data(work, search->cumsum);
    float low = *(const LooseF32 *)work_data(work, search->low);
    float high = *(const LooseF32 *)work_data(work, search->high);
    int64_t below = 0;
    for (int64_t bin = 0; bin < search->bins; bin++) {
        below += (float)cumsum[bin] / (float)search->count < share;
    }
    return (float)below / (float)search->bins * (high - low) + low;
}

static Candidate candidate_at(const Search *search, const Work *work, int64_t index) {
    float low = percentile(search, work, search->low_share);
    float high = percentile(search, work, search->high_share);
    float factor = search->start + (float)index * search->step;
    if (!search->has_offset) {
        return (Candidate){fmaxf(fabsf(low), fabsf(high)) * factor / 127, 0};
    }
    low = fminf(low, 0);
    float scale = (fmaxf(high, 0) * factor - low) / 255;
    scale = scale < FLT_EPSILON ? 1 : scale;
    return (Candidate){scale, -nearbyintf(low / scale) - 128};
}

/* An item is a candidate. */
static Status run_trials(const void *parameters, const Work *work) {
    const Search *search = parameters;
    LooseF64 *errors = work_data(work, search->errors);
    for (int64_t index = work->begin; index < work->end; index++) {
        Candidate candidate = candidate_at(search, work, index);
        errors[index] = CALIBRATION_KERNELS()->squared_error(
            work_data(work, search->data), search->count, candidate.scale, candidate.offset);
    }
    return ACL_SUCCESS;
}

static Status run_choice(const void *parameters, const Work *work) {
    const Search *search = parameters;
    const LooseF64 *errors = work_data(work, search->errors);
    int64_t best = 0;
    for (int64_t index = 1; index < search->candidates; index++) {
        best = errors[index] < errors[best] ? index : best;
    }
    Candidate chosen = candidate_at(search, work, best);
    *(LooseF32 *)work_data(work, search->scale) = chosen.scale;
    *(LooseF32 *)work_data(work, search->offset) = chosen.offset;
    return ACL_SUCCESS;
}

static Status require_share(double share, const char *name) {
    return share >= 0 && share <= 1 ? ACL_SUCCESS
                                    : INVALID_ARGUMENT(name, "is %g; give from 0 to 1", share);
}

static Status read_search(const CalibrationArguments *args, Search *search) {
    FloatArray range = args->search_range;
    TRY(require_share(args->min_percentile, "min_percentile"));
    TRY(require_share(args->max_percentile, "max_percentile"));
    if (range.count != 2 || !(range.values[0] > 0 && range.values[1] > range.values[0])) {
        return INVALID_ARGUMENT("search_range",
                                "has %" PRId64 " numbers; give two, with 0 < first < second",
                                (int64_t)range.count);
    }
    double candidates = ceil(((double)range.values[1] - range.values[0]) / args->search_step);
    if (!(candidates >= 1 && candidates <= MOST_CANDIDATES)) {
        return INVALID_ARGUMENT("search_step", "is %g; give one that makes from 1 to %d steps",
                                args->search_step, MOST_CANDIDATES);
    }
    TRY(require_rank(args->cumsum, 1, 1));
    const Tensor *empty = tensor_count(args->data) == 0 ? args->data : args->cumsum;
    if (tensor_count(empty) == 0) {
        return INVALID_ARGUMENT(empty->name, "has the shape %s; give it some elements",
                                SHAPE_TEXT(&empty->shape));
    }
    *search = (Search){.count = tensor_count(args->data),
                       .bins = args->cumsum->dims[0],
                       .candidates = (int64_t)candidates,
                       .low_share = (float)(1 - args->min_percentile),
                       .high_share = (float)args->max_percentile,
                       .start = (float)range.values[0],
                       .step = (float)args->search_step,
                       .has_offset = args->with_offset};
    return ACL_SUCCESS;
}

static Status stage_bound(Plan *plan, const Tensor *bound, Place *place) {
    Tensor element;
    TRY(read_one_element(bound, &element));
    TRY(stage_input(plan, &element, DT_F32, &element));
    *place = element.place;
    return ACL_SUCCESS;
}

static Status stage_result(Plan *plan, Tensor *out, const Tensor *model, Tensor *staged) {
    TRY(plan_output(plan, out, DT_F32, &model->shape));
    return stage_output(plan, out, DT_F32, staged);
}

Status plan_calibration(Plan *plan, const CalibrationArguments *args) {
    Search search = {0};
    Tensor data, cumsum, scale, offset;
    TRY(read_search(args, &search));
    TRY(stage_bound(plan, args->data_min, &search.low));
    TRY(stage_bound(plan, args->data_max, &search.high));
    TRY(stage_input(plan, args->data, DT_F32, &data));
    TRY(stage_input(plan, args->cumsum, DT_I32, &cumsum));
    TRY(stage_result(plan, args->scale, args->data_min, &scale));
    TRY(stage_result(plan, args->offset, args->data_min, &offset));
    TRY(plan_scratch(plan, &search.errors, search.candidates * (int64_t)sizeof(double)));
    search.data = data.place;
    search.cumsum = cumsum.place;
    search.scale = scale.place;
    search.offset = offset.place;
    TRY(STEP(plan, run_trials, search, search.candidates,
             saturating_mul(saturating_add(search.count, search.bins), 8), READS(&data),
             READS(search.low), READS(search.high), READS(&cumsum), WRITES(search.errors)));
    TRY(STEP(plan, run_choice, search, 1, saturating_mul(search.bins, 8), READS(search.errors),
             READS(search.low), READS(search.high), READS(&cumsum), WRITES(&scale),
             WRITES(&offset)));
    TRY(plan_copy(plan, &scale, args->scale));
    return plan_copy(plan, &offset, args->offset);
}
