/* The operators that are a formula of two upright boxes. */
#include "engines/map/stage.h"
#include "ops/vision/box_kernels.h"
#include "plan/arguments.h"
#include "plans_vision.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

enum { PIECE = 1024, COLUMN_COST = 24 };

/* Boxes are columns here. `each` and `second` may be null, and the outputs have their shapes. */
typedef struct BoxCall {
    BoxKernel *kernel;
    BoxFormula formula;
    bool is_cross; /* each column of b gives a row of results */
    const Tensor *a, *b, *each;
    Tensor *first, *second;
} BoxCall;

/* An item is a piece of a row. */
typedef struct BoxLoop {
    BoxKernel *kernel;
    BoxFormula formula;
    bool is_cross, has_each, has_second;
    int64_t count, b_count;
    Place a, b, each, first, second;
} BoxLoop;

static char *element(const Work *work, Place place, int64_t index) {
    return (char *)work_data(work, place) + 4 * index;
}

static Status run_boxes(const void *parameters, const Work *work) {
    const BoxLoop *job = parameters;
    int64_t pieces = ceil_div(job->count, PIECE);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t row = item / pieces, at = item % pieces * PIECE, result = row * job->count + at;
        BoxColumns columns = {
            .count = min_i64(PIECE, job->count - at),
            .pitch = job->count,
            .b_pitch = job->b_count,
            .repeats_b = job->is_cross,
            .a = element(work, job->a, at),
            .b = element(work, job->b, job->is_cross ? row : at),
            .each = job->has_each ? element(work, job->each, at) : NULL,
            .first = element(work, job->first, result),
            .second = job->has_second ? element(work, job->second, result) : NULL,
        };
        job->kernel(&job->formula, &columns);
    }
    return ACL_SUCCESS;
}

static Status plan_boxes(Plan *plan, const BoxCall *call) {
    Tensor a, b, each = {0}, first, second = {0};
    TRY(stage_input(plan, call->a, DT_F32, &a));
    TRY(stage_input(plan, call->b, DT_F32, &b));
    if (call->each != NULL) {
        TRY(stage_input(plan, call->each, DT_F32, &each));
    }
    TRY(stage_output(plan, call->first, DT_F32, &first));
    if (call->second != NULL) {
        TRY(stage_output(plan, call->second, DT_F32, &second));
    }
    BoxLoop job = {call->kernel,
                   call->formula,
                   call->is_cross,
                   call->each != NULL,
                   call->second != NULL,
                   a.dims[1],
                   b.dims[1],
                   a.place,
                   b.place,
                   each.place,
                   first.place,
                   second.place};
    int64_t items = (job.is_cross ? job.b_count : 1) * ceil_div(job.count, PIECE);
    TRY(STEP(plan, run_boxes, job, items, min_i64(job.count, PIECE) * COLUMN_COST, READS(&a),
             READS(&b), READS(&each), WRITES(&first), WRITES(&second)));
    TRY(plan_copy(plan, &first, call->first));
    return call->second != NULL ? plan_copy(plan, &second, call->second) : ACL_SUCCESS;
}

static Status require_boxes(const Tensor *boxes, int coordinate_axis) {
    TRY(require_rank(boxes, 2, 2));
    Shape shape = boxes->shape;
    shape.dims[coordinate_axis] = 4;
    return require_shape(boxes, &shape);
}

Status plan_single_iou(Plan *plan, const SingleIouArguments *args) {
    bool is_iof = strcmp(args->mode, "iof") == 0;
    if (!is_iof && strcmp(args->mode, "iou") != 0) {
        return INVALID_ARGUMENT("mode", "is \"%.40s\"; use iou or iof", args->mode);
    }
    TRY(require_supported(args->aligned, false, "aligned"));
    TRY(require_boxes(args->bboxes, 1));
    TRY(require_boxes(args->gtboxes, 1));
    Tensor a = view_transpose(args->bboxes, 0, 1), b = view_transpose(args->gtboxes, 0, 1);
    TRY(plan_output(plan, args->y, a.dtype, SHAPE(b.dims[1], a.dims[1])));
    BoxFormula formula = {.fit = is_iof ? FIT_IOF : FIT_IOU, .side_extra = (float)args->eps};
    return plan_boxes(plan,
                      &(BoxCall){BOX_KERNELS()->fit, formula, true, &a, &b, .first = args->y});
}

static Status read_fit(const BoxFitArguments *args, BoxCall *call) {
    if (strcmp(args->mode, "iou") != 0) {
        return INVALID_ARGUMENT("mode", "is \"%.40s\"; only iou is defined", args->mode);
    }
    TRY(require_boxes(args->bboxes, 0));
    TRY(args->is_cross ? require_boxes(args->gtboxes, 0)
                       : require_shape(args->gtboxes, &args->bboxes->shape));
    const Fit fits[] = {[PENALTY_HULL] = FIT_HULL,
                        [PENALTY_DISTANCE] = FIT_DISTANCE,
                        [PENALTY_ASPECT] = FIT_ASPECT};
    call->formula = (BoxFormula){.fit = fits[args->penalty], .is_centred = args->trans};
    call->is_cross = args->is_cross;
    call->a = args->bboxes;
    call->b = args->gtboxes;
    return ACL_SUCCESS;
}

Status plan_box_fit(Plan *plan, const BoxFitArguments *args) {
    BoxCall call = {BOX_KERNELS()->fit, .first = args->y, .second = args->atan_sub};
    TRY(read_fit(args, &call));
    Shape shape = {2, {call.is_cross ? call.b->dims[1] : 1, call.a->dims[1]}};
    TRY(plan_output(plan, call.first, call.a->dtype, &shape));
    if (call.second != NULL) {
        TRY(plan_output(plan, call.second, call.a->dtype, &shape));
    }
    return plan_boxes(plan, &call);
}

Status plan_box_fit_grad(Plan *plan, const BoxFitArguments *args) {
    BoxCall call = {BOX_KERNELS()->fit_grad, .each = args->dy, .first = args->dbboxes,
                    .second = args->dgtboxes};
    TRY(require_supported(args->is_cross, false, "is_cross"));
    TRY(read_fit(args, &call));
    if (tensor_count(args->dy) != call.a->dims[1]) {
        TRY(require_shape(args->dy, SHAPE(call.a->dims[1])));
    }
    TRY(plan_output(plan, call.first, call.a->dtype, &call.a->shape));
    TRY(plan_output(plan, call.second, call.b->dtype, &call.b->shape));
    return plan_boxes(plan, &call);
}

/* For a call whose operands have a box in each row. */
static Status plan_coding(Plan *plan, BoxCall call) {
    TRY(require_boxes(call.a, 1));
    TRY(require_shape(call.b, &call.a->shape));
    if (call.each != NULL) {
        TRY(require_shape(call.each, SHAPE(call.a->dims[0])));
    }
    TRY(plan_output(plan, call.first, call.a->dtype, &call.a->shape));
    Tensor a = view_transpose(call.a, 0, 1), b = view_transpose(call.b, 0, 1);
    Tensor first = view_transpose(call.first, 0, 1);
    call.a = &a;
    call.b = &b;
    call.first = &first;
    return plan_boxes(plan, &call);
}

static Status read_four(FloatArray given, const char *name, float four[4]) {
    if (given.count != 4) {
        return INVALID_ARGUMENT(name, "has %" PRId64 " numbers; give 4", given.count);
    }
    memcpy(four, given.values, 4 * sizeof *four);
    return ACL_SUCCESS;
}

Status plan_single_bounding_box_encode(Plan *plan, const SingleBoundingBoxEncodeArguments *args) {
    BoxCall call = {BOX_KERNELS()->encode, .a = args->anchor_box, .b = args->ground_truth_box,
                    .first = args->y};
    TRY(read_four(args->means, "means", call.formula.means));
    TRY(read_four(args->stds, "stds", call.formula.stds));
    return plan_coding(plan, call);
}

Status plan_single_bounding_box_decode(Plan *plan, const SingleBoundingBoxDecodeArguments *args) {
    BoxCall call = {BOX_KERNELS()->decode, .a = args->rois, .b = args->deltas, .first = args->y};
    TRY(read_four(args->means, "means", call.formula.means));
    TRY(read_four(args->stds, "stds", call.formula.stds));
    IntArray image = args->max_shape;
    if (image.count < 2 || image.values[0] < 1 || image.values[1] < 1) {
        return INVALID_ARGUMENT("max_shape", "is %s; give a positive height and width",
                                DIMS_TEXT(image.values, image.count));
    }
    if (!(args->wh_ratio_clip > 0)) {
        return INVALID_ARGUMENT("wh_ratio_clip", "is %g; use a positive ratio",
                                args->wh_ratio_clip);
    }
    call.formula.largest_log = (float)fabs(log(args->wh_ratio_clip));
    call.formula.far_edges[0] = (float)(image.values[1] - 1);
    call.formula.far_edges[1] = (float)(image.values[0] - 1);
    return plan_coding(plan, call);
}

Status plan_single_yolo_boxes_encode(Plan *plan, const SingleYoloBoxesEncodeArguments *args) {
    return plan_coding(plan,
                       (BoxCall){BOX_KERNELS()->encode_yolo, .a = args->anchor_boxes,
                                 .b = args->gt_bboxes, .each = args->stride, .first = args->y});
}
