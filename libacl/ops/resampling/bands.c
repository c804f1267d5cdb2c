#include "ops/resampling/bands.h"

#include "ops/resampling/kernels.h"
#include "ops/resampling/signal_kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct BandsJob {
    AxisResize resize;
    double spacing; /* of the results, in elements of the input */
    double stretch; /* of the filter */
    Place bands, weights;
} BandsJob;

/* The inputs [first, end) of one result. Neither bound falls from one result to the next. */
typedef struct Reach {
    int64_t first, end;
    double centre;
} Reach;

static int radius(Filter filter) {
    return filter == FILTER_CUBIC || filter == FILTER_CUBIC_ANTIALIASED ? 2 : 1;
}

static bool is_nearest(Filter filter) {
    return filter == FILTER_NEAREST || filter == FILTER_NEAREST_EXACT;
}

static bool is_antialiased(Filter filter) {
    return filter == FILTER_LINEAR_ANTIALIASED || filter == FILTER_CUBIC_ANTIALIASED;
}

/* Positions are rounded as in PyTorch, since that decides which element is nearest. */
static double rounded(const AxisResize *resize, double x) {
    bool is_wide = resize->dtype == DT_F64 && !is_nearest(resize->filter);
    return is_wide || is_antialiased(resize->filter) ? x : (float)x;
}

static double spacing_of(const AxisResize *resize) {
    double in = (double)resize->in, out = (double)resize->out;
    if (resize->aligns_corners) {
        return out > 1 ? rounded(resize, (in - 1) / (out - 1)) : 0;
    }
    /* PyTorch's gradient ignores the scale at these two ratios. */
    bool is_plain = resize->filter == FILTER_NEAREST && (out == in || out == 2 * in);
    return rounded(resize,
                   resize->scale > 0 && !is_plain ? fmin(1 / resize->scale, FLT_MAX) : in / out);
}

bool resize_is_identity(const AxisResize *resize) {
    bool heeds_scale = resize->filter == FILTER_CUBIC || resize->filter == FILTER_NEAREST_EXACT;
    return resize->in == resize->out && (!heeds_scale || spacing_of(resize) == 1);
}

static int64_t floor_within(double x, int64_t most) {
    return x >= (double)most ? most : x > 0 ? (int64_t)x : 0;
}

static Reach reach_of(const BandsJob *job, int64_t result) {
    const AxisResize *resize = &job->resize;
    int64_t last = resize->in - 1;
    double at = (double)result, middle = (at + 0.5) * job->spacing;
    if (is_nearest(resize->filter)) {
        double position = resize->filter == FILTER_NEAREST ? at : at + 0.5;
        int64_t first =
            floor_within(rounded(resize, rounded(resize, position) * job->spacing), last);
        return (Reach){first, first + 1, (double)first};
    }
    if (is_antialiased(resize->filter)) {
        double support = radius(resize->filter) * job->stretch;
        return (Reach){floor_within(middle - support + 0.5, resize->in),
                       floor_within(middle + support + 0.5, resize->in), middle - 0.5};
    }
    double centre = rounded(resize, resize->aligns_corners ? at * job->spacing : middle - 0.5);
    centre = centre < 0 && resize->filter == FILTER_LINEAR ? 0 : centre;
    centre = centre < (double)resize->in ? centre : (double)resize->in;
    int64_t below = centre < 0 ? -1 : (int64_t)centre, taps = radius(resize->filter);
    return (Reach){min_i64(max_i64(below - taps + 1, 0), last), min_i64(below + taps, last) + 1,
                   centre};
}

static double filter_weight(const BandsJob *job, double offset) {
    Filter filter = job->resize.filter;
    double distance = is_antialiased(filter) ? fabs(offset) / job->stretch : fabs(offset);
    if (radius(filter) == 1) {
        return distance < 1 ? 1 - distance : 0;
    }
    return cubic_weight(filter == FILTER_CUBIC ? CUBIC_SHARP : CUBIC_SMOOTH, distance);
}

/* Without antialiasing, an edge also takes the weights of the taps beyond it. */
static double weight_of(const BandsJob *job, const Reach *reach, int64_t input) {
    double offset = (double)input - reach->centre, weight = filter_weight(job, offset);
    if (!is_antialiased(job->resize.filter)) {
        for (int beyond = 1; input == 0 && beyond <= 2; beyond++) {
            weight += filter_weight(job, offset - beyond);
        }
        for (int beyond = 1; input == job->resize.in - 1 && beyond <= 2; beyond++) {
            weight += filter_weight(job, offset + beyond);
        }
    }
    return weight;
}

static void store_weight(const BandsJob *job, char *weights, int64_t at, double wide) {
    float narrow = (float)wide;
    if (job->resize.dtype == DT_F64) {
        memcpy(weights + at * sizeof wide, &wide, sizeof wide);
    } else {
        memcpy(weights + at * sizeof narrow, &narrow, sizeof narrow);
    }
}

/* Leaves each band's weights at the table's start, and gives the longest one's length. */
static int64_t lay_out_transposed(const BandsJob *job, Band *bands) {
    int64_t longest = 0;
    memset(bands, 0, (size_t)job->resize.in * sizeof *bands);
    for (int64_t result = 0; result < job->resize.out; result++) {
        Reach reach = reach_of(job, result);
        for (int64_t input = reach.first; input < reach.end; input++) {
            bands[input].first = result - bands[input].count++;
            longest = max_i64(longest, bands[input].count);
        }
    }
    return longest;
}

static void fill_bands(BandsJob job, Filter filter, Band *bands, char *weights) {
    const AxisResize *resize = &job.resize;
    job.resize.filter = filter;
    if (resize->is_backward) {
        int64_t longest = lay_out_transposed(&job, bands);
        if (is_nearest(filter)) { /* the bands share a row of ones */
            for (int64_t i = 0; i < longest; i++) {
                store_weight(&job, weights, i, 1);
            }
            return;
        }
        for (int64_t i = 1; i < resize->in; i++) {
            bands[i].weights = bands[i - 1].weights + bands[i - 1].count;
        }
    }
    for (int64_t result = 0, used = 0; result < resize->out; result++) {
        Reach reach = reach_of(&job, result);
        if (!resize->is_backward) {
            bands[result] = (Band){reach.first, reach.end - reach.first, used};
        }
        double total = 0;
        for (int64_t i = reach.first; is_antialiased(filter) && i < reach.end; i++) {
            total += weight_of(&job, &reach, i);
        }
        for (int64_t input = reach.first; input < reach.end; input++, used++) {
            int64_t at =
                resize->is_backward ? bands[input].weights + result - bands[input].first : used;
            store_weight(&job, weights, at,
                         weight_of(&job, &reach, input) / (total != 0 ? total : 1));
        }
    }
}

/* The filters that resize signals get code of their own: there, the table is as long as the data.
 */
static __attribute__((flatten)) Status run_bands(const void *parameters, const Work *work) {
    const BandsJob *job = parameters;
    Band *bands = work_data(work, job->bands);
    char *weights = work_data(work, job->weights);
    if (job->resize.filter == FILTER_NEAREST) {
        fill_bands(*job, FILTER_NEAREST, bands, weights);
    } else if (job->resize.filter == FILTER_LINEAR) {
        fill_bands(*job, FILTER_LINEAR, bands, weights);
    } else {
        fill_bands(*job, job->resize.filter, bands, weights);
    }
    return ACL_SUCCESS;
}

Status plan_bands(Plan *plan, const AxisResize *resize, Place *bands, Place *weights) {
    BandsJob job = {.resize = *resize, .spacing = spacing_of(resize), .stretch = 1};
    int64_t reaching = resize->out; /* the results that have any tap */
    if (is_antialiased(resize->filter) && job.spacing > 1) {
        job.stretch = job.spacing;
        reaching = floor_within((double)resize->in / job.spacing + 4, resize->out);
    }
    int64_t taps = floor_within(2 * radius(resize->filter) * job.stretch + 2, resize->in);
    int64_t count = resize->is_backward ? resize->in : resize->out;
    Tensor band_table, weight_table;
    TRY(plan_temporary(plan, &band_table, DT_I64, SHAPE(count, sizeof(Band) / sizeof(int64_t))));
    TRY(plan_temporary(plan, &weight_table, resize->dtype, SHAPE(reaching, taps)));
    *bands = job.bands = band_table.place;
    *weights = job.weights = weight_table.place;
    return STEP(plan, run_bands, job, 1, saturating_mul(reaching * taps, 64), WRITES(&band_table),
                WRITES(&weight_table));
}

typedef struct SignalJob {
    SignalResize resize;
    Place from, to;
} SignalJob;

static Status run_rows(const void *parameters, const Work *work) {
    const SignalJob *job = parameters;
    KERNELS(SignalKernels, signal_kernels)
        ->resize(&job->resize, work_data(work, job->from), work_data(work, job->to));
    return ACL_SUCCESS;
}

bool resize_is_direct(const AxisResize *resize, int64_t rows) {
    return rows < BAND_ROWS && resize->dtype == DT_F32 && resize->in <= LONGEST_SIGNAL &&
           (resize->filter == FILTER_LINEAR || (resize->is_backward && is_nearest(resize->filter)));
}

Status plan_direct_rows(Plan *plan, const AxisResize *resize, int64_t rows, const Tensor *from,
                        const Tensor *to) {
    bool is_centred = resize->filter != FILTER_NEAREST && !resize->aligns_corners;
    SignalJob job = {{rows, resize->in, resize->out, spacing_of(resize), is_centred ? 0.5 : 0,
                      is_nearest(resize->filter), resize->is_backward},
                     from->place,
                     to->place};
    return STEP(plan, run_rows, job, 1, saturating_mul(resize->in + resize->out, 32), READS(from),
                WRITES(to));
}
