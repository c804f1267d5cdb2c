#include "ops/vision/rotated.h"

#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plans_vision.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

RotatedBox rotated_box(const LooseF32 *five, bool has_corners) {
    float x = five[0], y = five[1], width = five[2], height = five[3];
    if (has_corners) {
        width -= x;
        height -= y;
        x += width / 2;
        y += height / 2;
    }
    if (width * height < 0) {
        width = height = 0;
    }
    double angle = five[4] * (M_PI / 180);
    return (RotatedBox){x,
                        y,
                        fabsf(width) / 2,
                        fabsf(height) / 2,
                        (float)cos(angle),
                        (float)sin(angle),
                        hypotf(width, height) / 2};
}

/* A cut adds one corner to a convex outline. Rounding may dent it, but then it grows by half at
 * most. */
enum { MOST_CORNERS = 20 };

typedef struct Outline {
    int count;
    float corners[MOST_CORNERS][2];
} Outline;

/* Keeps the part where sign * the coordinate `axis` is at most `limit`. */
static void cut(const Outline *from, int axis, float sign, float limit, Outline *to) {
    to->count = 0;
    for (int i = 0, before = from->count - 1; i < from->count; before = i++) {
        const float *p = from->corners[before], *q = from->corners[i];
        float p_beyond = sign * p[axis] - limit, q_beyond = sign * q[axis] - limit;
        if ((p_beyond <= 0) != (q_beyond <= 0)) {
            float *crossing = to->corners[to->count++], share = p_beyond / (p_beyond - q_beyond);
            crossing[axis] = sign * limit;
            crossing[1 - axis] = p[1 - axis] + share * (q[1 - axis] - p[1 - axis]);
        }
        if (q_beyond <= 0) {
            memcpy(to->corners[to->count++], q, 2 * sizeof *q);
        }
    }
}

/* b is cut to a, in the frame where a is upright about the origin. */
static float shared_area(const RotatedBox *a, const RotatedBox *b) {
    float dx = b->x - a->x, dy = b->y - a->y, reach = a->radius + b->radius;
    if (dx * dx + dy * dy > reach * reach) {
        return 0;
    }
    float x = dx * a->cos + dy * a->sin, y = dy * a->cos - dx * a->sin;
    float cosine = b->cos * a->cos + b->sin * a->sin, sine = b->sin * a->cos - b->cos * a->sin;
    Outline whole, part;
    whole.count = 4;
    for (int i = 0; i < 4; i++) {
        float along = i == 0 || i == 3 ? b->half_width : -b->half_width;
        float across = i < 2 ? b->half_height : -b->half_height;
        whole.corners[i][0] = x + along * cosine - across * sine;
        whole.corners[i][1] = y + along * sine + across * cosine;
    }
    for (int axis = 0; axis < 2; axis++) {
        float limit = axis == 0 ? a->half_width : a->half_height;
        cut(&whole, axis, 1, limit, &part);
        cut(&part, axis, -1, limit, &whole);
    }
    float twice = 0;
    for (int i = 2; i < whole.count; i++) {
        const float *o = whole.corners[0], *p = whole.corners[i - 1], *q = whole.corners[i];
        twice += (p[0] - o[0]) * (q[1] - o[1]) - (p[1] - o[1]) * (q[0] - o[0]);
    }
    return fabsf(twice) / 2;
}

float rotated_iou(const RotatedBox *a, const RotatedBox *b) {
    float shared = shared_area(a, b);
    float both = 4 * (a->half_width * a->half_height + b->half_width * b->half_height);
    return shared == 0 || both == 0 ? 0 : shared / (both - shared);
}

/* An item is a box. */
typedef struct Preparing {
    Place given, prepared;
    bool has_corners;
} Preparing;

static Status run_preparing(const void *parameters, const Work *work) {
    const Preparing *job = parameters;
    const LooseF32 *given = work_data(work, job->given);
    RotatedBox *prepared = work_data(work, job->prepared);
    for (int64_t i = work->begin; i < work->end; i++) {
        prepared[i] = rotated_box(given + 5 * i, job->has_corners);
    }
    return ACL_SUCCESS;
}

static Status plan_prepared(Plan *plan, const Tensor *boxes, int64_t batch, bool has_corners,
                            Tensor *prepared) {
    TRY(require_shape(boxes, SHAPE(batch, 5, boxes->dims[2])));
    Tensor rows = view_transpose(boxes, 1, 2);
    TRY(stage_input(plan, &rows, DT_F32, &rows));
    TRY(plan_temporary(plan, prepared, DT_U8, SHAPE(batch, rows.dims[1], sizeof(RotatedBox))));
    Preparing job = {rows.place, prepared->place, has_corners};
    return STEP(plan, run_preparing, job, batch * rows.dims[1], 400, READS(&rows),
                WRITES(prepared));
}

/* An item is one of `boxes`. */
typedef struct Crossing {
    Place boxes, queries, y;
    int64_t box_count, query_count;
    bool is_ratio;
} Crossing;

static Status run_crossing(const void *parameters, const Work *work) {
    const Crossing *job = parameters;
    const RotatedBox *boxes = work_data(work, job->boxes), *all = work_data(work, job->queries);
    LooseF32 *y = work_data(work, job->y);
    for (int64_t i = work->begin; i < work->end; i++) {
        const RotatedBox *queries = all + i / job->box_count * job->query_count;
        for (int64_t k = 0; k < job->query_count; k++) {
            y[i * job->query_count + k] = job->is_ratio ? rotated_iou(&boxes[i], &queries[k])
                                                        : shared_area(&boxes[i], &queries[k]);
        }
    }
    return ACL_SUCCESS;
}

Status plan_single_rotated_overlaps(Plan *plan, const SingleRotatedOverlapsArguments *args) {
    bool is_ratio = args->mode != NULL;
    if (is_ratio) {
        if (strcmp(args->mode, "iou") != 0) {
            return INVALID_ARGUMENT("mode", "is \"%.40s\"; only iou is defined", args->mode);
        }
        TRY(require_supported(args->is_cross, true, "is_cross"));
    }
    TRY(require_rank(args->boxes, 3, 3));
    TRY(require_rank(args->query_boxes, 3, 3));
    int64_t batch = args->boxes->dims[0];
    Tensor boxes, queries, y;
    TRY(plan_prepared(plan, args->boxes, batch, args->trans, &boxes));
    TRY(plan_prepared(plan, args->query_boxes, batch, args->trans, &queries));
    TRY(plan_output(plan, args->y, DT_F32, SHAPE(batch, boxes.dims[1], queries.dims[1])));
    TRY(stage_output(plan, args->y, DT_F32, &y));
    Crossing job = {boxes.place, queries.place, y.place, y.dims[1], y.dims[2], is_ratio};
    TRY(STEP(plan, run_crossing, job, batch * job.box_count, 64 * job.query_count, READS(&boxes),
             READS(&queries), WRITES(&y)));
    return plan_copy(plan, &y, args->y);
}
