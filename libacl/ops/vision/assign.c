/* Which anchors answer for which ground truth. */
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_vision.h"

#include <math.h>
#include <string.h>

typedef struct Flagging {
    Place boxes, flags;
    int64_t count, height, width, anchors;
    float cell_width, cell_height;
} Flagging;

static Status run_flagging(const void *parameters, const Work *work) {
    const Flagging *job = parameters;
    const LooseF32 *box = work_data(work, job->boxes);
    char *flags = work_data(work, job->flags);
    for (int64_t i = 0; i < job->count; i++, box += 4) {
        double x = floorf((box[0] + box[2]) * 0.5F / job->cell_width);
        double y = floorf((box[1] + box[3]) * 0.5F / job->cell_height);
        if (!(x >= 0 && x < (double)job->width && y >= 0 && y < (double)job->height)) {
            return KERNEL_FAULT("row %" PRId64 " of gt_bboxes has its centre in row %g and column "
                                "%g; keep it within the map of %" PRId64 " by %" PRId64,
                                i, y, x, job->height, job->width);
        }
        memset(flags + ((int64_t)y * job->width + (int64_t)x) * job->anchors, 1,
               (size_t)job->anchors);
    }
    return ACL_SUCCESS;
}

static Status require_positive_pair(IntArray pair, const char *name) {
    return pair.count == 2 && pair.values[0] > 0 && pair.values[1] > 0
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(name, "is %s; give two positive numbers",
                                  DIMS_TEXT(pair.values, pair.count));
}

Status plan_single_anchor_response_flags(Plan *plan,
                                         const SingleAnchorResponseFlagsArguments *args) {
    TRY(require_rank(args->gt_bboxes, 2, 2));
    TRY(require_shape(args->gt_bboxes, SHAPE(args->gt_bboxes->dims[0], 4)));
    TRY(require_positive_pair(args->featmap_size, "featmap_size"));
    TRY(require_positive_pair(args->strides, "strides"));
    const int64_t *map = args->featmap_size.values, *cell = args->strides.values;
    const int64_t dims[] = {map[0], map[1], args->num_base_anchors};
    TRY(dims_validate(dims, 3, 1, "num_base_anchors"));
    TRY(plan_output(plan, args->y, DT_U8, SHAPE(dims[0] * dims[1] * dims[2])));
    Tensor boxes, flags;
    TRY(stage_input(plan, args->gt_bboxes, DT_F32, &boxes));
    TRY(stage_output(plan, args->y, DT_U8, &flags));
    TRY(plan_copy(plan, INTEGER(0), &flags));
    Flagging job = {boxes.place, flags.place, boxes.dims[0],  dims[0],
                    dims[1],     dims[2],     (float)cell[0], (float)cell[1]};
    TRY(STEP(plan, run_flagging, job, 1, 32 * job.count, READS(&boxes), UPDATES(&flags)));
    return plan_copy(plan, &flags, args->y);
}

enum { OVERLAPS, FLAGS, BOX_BEST, BOX_CHOICE, TRUTH_BEST, TRUTH_CHOICE, TRUTH_COUNT, OPERANDS };

/* An item is a box. */
typedef struct Assigning {
    Place in[OPERANDS], assigned;
    int64_t truths, boxes;
    float positive, least;
    bool assigns_all;
} Assigning;

static Status run_assigning(const void *parameters, const Work *work) {
    const Assigning *job = parameters;
    const LooseF32 *overlaps = work_data(work, job->in[OVERLAPS]);
    const LooseF32 *box_best = work_data(work, job->in[BOX_BEST]);
    const LooseF32 *truth_best = work_data(work, job->in[TRUTH_BEST]);
    const LooseI64 *box_choice = work_data(work, job->in[BOX_CHOICE]);
    const LooseI64 *truth_choice = work_data(work, job->in[TRUTH_CHOICE]);
    const uint8_t *flags = work_data(work, job->in[FLAGS]);
    LooseF32 *assigned = work_data(work, job->assigned);
    int64_t truths = min_i64(job->truths, *(const LooseI64 *)work_data(work, job->in[TRUTH_COUNT]));
    for (int64_t box = work->begin; box < work->end; box++) {
        if (flags[box] == 0) {
            continue;
        }
        if (box_best[box] > job->positive) {
            assigned[box] = (float)box_choice[box] + 1;
        }
        for (int64_t i = 0; i < truths; i++) {
            bool is_best = job->assigns_all ? overlaps[i * job->boxes + box] == truth_best[i]
                                            : truth_choice[i] == box;
            if (is_best && truth_best[i] > job->least) {
                assigned[box] = (float)(i + 1);
            }
        }
    }
    return ACL_SUCCESS;
}

Status plan_single_grid_assign_positive(Plan *plan, const SingleGridAssignPositiveArguments *args) {
    TRY(require_rank(args->overlaps, 2, 2));
    Assigning job = {.truths = args->overlaps->dims[0],
                     .boxes = args->overlaps->dims[1],
                     .positive = (float)args->pos_iou_thr,
                     .least = (float)args->min_pos_iou,
                     .assigns_all = args->gt_max_assign_all};
    Tensor count, in[OPERANDS], assigned;
    TRY(read_one_element(args->num_gts, &count));
    const Shape per_box = {1, {job.boxes}}, per_truth = {1, {job.truths}};
    const struct {
        const Tensor *tensor;
        DType dtype;
        const Shape *shape;
    } given[OPERANDS] = {
        [OVERLAPS] = {args->overlaps, DT_F32, &args->overlaps->shape},
        [FLAGS] = {args->box_responsible_flags, DT_U8, &per_box},
        [BOX_BEST] = {args->max_overlaps, DT_F32, &per_box},
        [BOX_CHOICE] = {args->argmax_overlaps, DT_I64, &per_box},
        [TRUTH_BEST] = {args->gt_max_overlaps, DT_F32, &per_truth},
        [TRUTH_CHOICE] = {args->gt_argmax_overlaps, DT_I64, &per_truth},
        [TRUTH_COUNT] = {&count, DT_I64, &count.shape},
    };
    for (int i = 0; i < OPERANDS; i++) {
        TRY(require_shape(given[i].tensor, given[i].shape));
        TRY(stage_input(plan, given[i].tensor, given[i].dtype, &in[i]));
        job.in[i] = in[i].place;
    }
    TRY(require_shape(args->assigned_gt_inds, &per_box));
    TRY(plan_output(plan, args->y, DT_F32, &per_box));
    TRY(stage_output(plan, args->y, DT_F32, &assigned));
    TRY(plan_copy(plan, args->assigned_gt_inds, &assigned));
    job.assigned = assigned.place;
    TRY(STEP(plan, run_assigning, job, job.boxes, 16 + job.truths, READS(&in[OVERLAPS]),
             READS(&in[FLAGS]), READS(&in[BOX_BEST]), READS(&in[BOX_CHOICE]),
             READS(&in[TRUTH_BEST]), READS(&in[TRUTH_CHOICE]), READS(&in[TRUTH_COUNT]),
             UPDATES(&assigned)));
    return plan_copy(plan, &assigned, args->y);
}
