/* Non-maximum suppression. A single operator's temporaries are aligned: the runtime made them. */
#include "engines/map/stage.h"
#include "ops/sorting/rank.h"
#include "ops/vision/box_kernels.h"
#include "ops/vision/rotated.h"
#include "plan/arguments.h"
#include "plan/dynamic.h"
#include "plans_vision.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

typedef enum BoxKind { UPRIGHT, ROTATED_CENTRE, ROTATED_CORNERS } BoxKind;

/* A contest is one image and one class. */
typedef struct Contests {
    BoxKind kind;
    Tensor boxes;  /* [images, boxes, 1 or classes, 4 or 5] */
    Tensor scores; /* [images, classes, boxes] */
    const Tensor *iou_threshold, *score_threshold;
    int64_t limit; /* of winners in each */
} Contests;

/* Temporaries. The first two are [images, classes, most], best first, and then 0 and -infinity. */
typedef struct Winners {
    Tensor indices, scores, counts;
    Tensor boxes; /* those of the contests, as contiguous float32 */
} Winners;

/* An item is a contest. */
typedef struct Suppressing {
    BoxKind kind;
    Place boxes, ranked, order, thresholds, indices, scores, counts;
    int64_t classes, count, boxes_per_anchor, most;
} Suppressing;

/* Each adds a box to those at `kept`, unless it overlaps one of them. */

static bool admit_upright(float *kept, int64_t count, int64_t most, const LooseF32 *given,
                          float threshold) {
    float box[4];
    for (int i = 0; i < 2; i++) {
        bool is_ordered = given[i] <= given[i + 2];
        box[i] = given[is_ordered ? i : i + 2];
        box[i + 2] = given[is_ordered ? i + 2 : i];
    }
    if (BOX_KERNELS()->any_overlaps(kept, most, count, box, threshold)) {
        return false;
    }
    for (int i = 0; i < 4; i++) {
        kept[i * most + count] = box[i];
    }
    return true;
}

static bool admit_rotated(RotatedBox *kept, int64_t count, const LooseF32 *given, bool has_corners,
                          float threshold) {
    RotatedBox box = rotated_box(given, has_corners);
    box.sin = has_corners ? -box.sin : box.sin;
    for (int64_t i = 0; i < count; i++) {
        if (rotated_iou(&kept[i], &box) > threshold) {
            return false;
        }
    }
    kept[count] = box;
    return true;
}

static Status run_suppressing(const void *parameters, const Work *work) {
    const Suppressing *job = parameters;
    const float *thresholds = work_data(work, job->thresholds);
    const int64_t most = job->most, width = job->kind == UPRIGHT ? 4 : 5;
    for (int64_t item = work->begin; item < work->end; item++) {
        const float *ranked = (const float *)work_data(work, job->ranked) + item * job->count;
        const int64_t *order = (const int64_t *)work_data(work, job->order) + item * job->count;
        int64_t *indices = (int64_t *)work_data(work, job->indices) + item * most, won = 0;
        float *scores = (float *)work_data(work, job->scores) + item * most;
        for (int64_t i = 0; i < job->count && won < most; i++) {
            if (!(ranked[i] > thresholds[1])) {
                continue;
            }
            int64_t anchor = item / job->classes * job->count + order[i];
            const LooseF32 *box = work_data(work, job->boxes);
            box += (anchor * job->boxes_per_anchor + item % job->boxes_per_anchor) * width;
            if (job->kind == UPRIGHT ? admit_upright(work->scratch, won, most, box, thresholds[0])
                                     : admit_rotated(work->scratch, won, box,
                                                     job->kind == ROTATED_CORNERS, thresholds[0])) {
                indices[won] = order[i];
                scores[won++] = ranked[i];
            }
        }
        ((int64_t *)work_data(work, job->counts))[item] = won;
        for (; won < most; won++) {
            indices[won] = 0;
            scores[won] = -INFINITY;
        }
    }
    return ACL_SUCCESS;
}

/* The best `count` along the last axis, as temporaries. */
static Status plan_best(Plan *plan, const Tensor *scores, int64_t count, Tensor *ranked,
                        Tensor *order) {
    Tensor wide;
    *ranked = TEMPORARY_OF(DT_F32);
    *order = TEMPORARY_OF(DT_I64);
    TRY(stage_input(plan, scores, DT_F32, &wide));
    Ranking ranking = {.axis = wide.rank - 1, .count = count, .descending = true};
    return plan_ranking(plan, &wide, ranking, ranked, order);
}

static Status plan_winners(Plan *plan, const Contests *contests, Winners *winners) {
    const int64_t *dims = contests->scores.dims, most = min_i64(contests->limit, dims[2]);
    Tensor ranked, order, thresholds;
    TRY(plan_best(plan, &contests->scores, dims[2], &ranked, &order));
    TRY(plan_temporary(plan, &thresholds, DT_F32, SHAPE(2)));
    Tensor iou = view_select(&thresholds, 0, 0), score = view_select(&thresholds, 0, 1);
    TRY(plan_copy(plan, contests->iou_threshold, &iou));
    TRY(plan_copy(plan, contests->score_threshold, &score));
    TRY(stage_input(plan, &contests->boxes, DT_F32, &winners->boxes));
    TRY(plan_temporary(plan, &winners->indices, DT_I64, SHAPE(dims[0], dims[1], most)));
    TRY(plan_temporary(plan, &winners->scores, DT_F32, &winners->indices.shape));
    TRY(plan_temporary(plan, &winners->counts, DT_I64, SHAPE(dims[0], dims[1])));
    Suppressing job = {contests->kind,
                       winners->boxes.place,
                       ranked.place,
                       order.place,
                       thresholds.place,
                       winners->indices.place,
                       winners->scores.place,
                       winners->counts.place,
                       dims[1],
                       dims[2],
                       contests->boxes.dims[2],
                       most};
    return STEP(plan, run_suppressing, job, dims[0] * dims[1], saturating_mul(dims[2], 16 + most),
                READS(&winners->boxes), READS(&ranked), READS(&order), READS(&thresholds),
                WRITES(&winners->indices), WRITES(&winners->scores), WRITES(&winners->counts),
                PER_THREAD(most * (int64_t)sizeof(RotatedBox)));
}

/* Sets the boxes and scores of a single contest. */
static Status read_contest(const Tensor *boxes, const Tensor *scores, Contests *contest) {
    TRY(require_rank(scores, 1, 1));
    TRY(require_shape(boxes, SHAPE(scores->dims[0], contest->kind == UPRIGHT ? 4 : 5)));
    Tensor image = view_unsqueeze(boxes, 0);
    contest->boxes = view_unsqueeze(&image, 2);
    contest->scores = view_expand(scores, SHAPE(1, 1, scores->dims[0]));
    return ACL_SUCCESS;
}

static Status require_limit(int64_t limit, int64_t lowest, const char *name) {
    return limit >= lowest
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(name, "is %" PRId64 "; use %" PRId64 " or more", limit, lowest);
}

Status plan_single_non_max_suppression_v4(Plan *plan,
                                          const SingleNonMaxSuppressionV4Arguments *args) {
    Tensor iou, score, valid, *selected = args->selected_indices;
    Contests contest = {
        .iou_threshold = &iou, .score_threshold = &score, .limit = args->max_output_size};
    TRY(read_one_element(args->iou_threshold, &iou));
    TRY(read_one_element(args->score_threshold, &score));
    TRY(read_one_element(args->valid_outputs, &valid));
    TRY(read_contest(args->boxes, args->scores, &contest));
    TRY(require_shape(selected, SHAPE(contest.limit)));
    Winners winners;
    TRY(plan_winners(plan, &contest, &winners));
    int64_t most = winners.indices.dims[2];
    tensor_set_shape(&winners.indices, SHAPE(most));
    tensor_set_shape(&winners.counts, SCALAR_SHAPE);
    Tensor filled = view_slice(selected, 0, 0, most, 1);
    Tensor rest = view_slice(selected, 0, most, contest.limit - most, 1);
    TRY(plan_copy(plan, &winners.indices, &filled));
    TRY(plan_copy(plan, INTEGER(0), &rest));
    return plan_copy(plan, &winners.counts, &valid);
}

typedef struct Marking {
    Place indices, won, numbers, mask;
    int64_t count;
} Marking;

static Status run_marking(const void *parameters, const Work *work) {
    const Marking *job = parameters;
    const int64_t *indices = work_data(work, job->indices), *won = work_data(work, job->won);
    LooseI64 *numbers = work_data(work, job->numbers);
    uint8_t *mask = work_data(work, job->mask);
    for (int64_t i = 0; i < job->count; i++) {
        numbers[i] = i;
        mask[i] = 0;
    }
    for (int64_t i = 0; i < *won; i++) {
        mask[indices[i]] = 1;
    }
    return ACL_SUCCESS;
}

Status plan_single_nms_with_mask(Plan *plan, const SingleNmsWithMaskArguments *args) {
    const Tensor *rows = args->box_scores;
    TRY(require_rank(rows, 2, 2));
    int64_t count = rows->dims[0];
    TRY(require_shape(rows, SHAPE(count, max_i64(rows->dims[1], 5))));
    Tensor five = view_slice(rows, 1, 0, 5, 1), boxes = view_slice(rows, 1, 0, 4, 1);
    Tensor scores = view_select(rows, 1, 4), numbers, mask;
    Contests contest = {.iou_threshold = REAL(args->iou_threshold),
                        .score_threshold = REAL(-INFINITY),
                        .limit = count};
    TRY(read_contest(&boxes, &scores, &contest));
    TRY(plan_output(plan, args->selected_boxes, rows->dtype, &five.shape));
    TRY(require_shape(args->selected_idx, SHAPE(count)));
    TRY(require_shape(args->selected_mask, SHAPE(count)));
    Winners winners;
    TRY(plan_winners(plan, &contest, &winners));
    TRY(stage_output(plan, args->selected_idx, DT_I64, &numbers));
    TRY(stage_output(plan, args->selected_mask, DT_U8, &mask));
    Marking job = {winners.indices.place, winners.counts.place, numbers.place, mask.place, count};
    TRY(STEP(plan, run_marking, job, 1, 16 * count, READS(&winners.indices), READS(&winners.counts),
             WRITES(&numbers), WRITES(&mask)));
    TRY(plan_copy(plan, &five, args->selected_boxes));
    TRY(plan_copy(plan, &numbers, args->selected_idx));
    return plan_copy(plan, &mask, args->selected_mask);
}

typedef struct Listing {
    Place indices, won, rows, selected_rows, selected_indices;
    int64_t row_bytes;
    bool has_wide_indices;
} Listing;

static Status run_listing(const void *parameters, const Work *work) {
    const Listing *job = parameters;
    const int64_t *indices = work_data(work, job->indices), *won = work_data(work, job->won);
    const char *rows = work_data(work, job->rows);
    char *selected_rows = work_data(work, job->selected_rows);
    void *selected = work_data(work, job->selected_indices);
    for (int64_t i = 0; i < *won; i++) {
        memcpy(selected_rows + i * job->row_bytes, rows + indices[i] * job->row_bytes,
               (size_t)job->row_bytes);
        if (job->has_wide_indices) {
            ((LooseI64 *)selected)[i] = indices[i];
        } else {
            ((LooseI32 *)selected)[i] = (int32_t)indices[i];
        }
    }
    return ACL_SUCCESS;
}

Status plan_single_rotated_nms(Plan *plan, const SingleRotatedNmsArguments *args) {
    if (args->mode != 0 && args->mode != 1) {
        return INVALID_ARGUMENT("mode", "is %" PRId64 "; use 0 for centres or 1 for corners",
                                args->mode);
    }
    Tensor label, rows, *detections = args->selected_detections, *indices = args->selected_indices;
    TRY(read_one_element(args->labels, &label));
    TRY(require_limit(args->max_output_size, -1, "max_output_size"));
    Contests contest = {.kind = args->mode == 1 ? ROTATED_CORNERS : ROTATED_CENTRE,
                        .iou_threshold = REAL(args->iou_threshold),
                        .score_threshold = REAL(args->score_threshold),
                        .limit = args->max_output_size < 0 ? INT64_MAX : args->max_output_size};
    TRY(read_contest(args->boxes, args->scores, &contest));
    Winners winners;
    TRY(plan_winners(plan, &contest, &winners));
    int64_t most = winners.indices.dims[2];
    Place won = winners.counts.place;
    TRY(plan_dynamic_output(plan, detections, args->boxes->dtype, SHAPE(most, 5), 0, won));
    TRY(plan_dynamic_output(plan, indices, indices->dtype, SHAPE(most), 0, won));
    TRY(stage_input(plan, args->boxes, detections->dtype, &rows));
    Listing job = {winners.indices.place,
                   won,
                   rows.place,
                   detections->place,
                   indices->place,
                   5 * (int64_t)dtype_size(rows.dtype),
                   indices->dtype == DT_I64};
    return STEP(plan, run_listing, job, 1, 32 * most, READS(&winners.indices), READS(won),
                READS(&rows), WRITES(detections->place), WRITES(indices->place));
}

enum { MERGED_BOXES, MERGED_SCORES, MERGED_CLASSES, MERGED_COUNT, MERGED };

/* An item is an image. Its winners of all classes have been ranked together. */
typedef struct Merging {
    Place boxes, indices, ranked, order, out[MERGED];
    int64_t count, boxes_per_anchor, classes, most, taken, room;
} Merging;

static Status run_merging(const void *parameters, const Work *work) {
    const Merging *job = parameters;
    const LooseF32 *boxes = work_data(work, job->boxes);
    const float *ranked = work_data(work, job->ranked);
    const int64_t *indices = work_data(work, job->indices), *order = work_data(work, job->order);
    LooseF32 *out_boxes = work_data(work, job->out[MERGED_BOXES]);
    LooseF32 *scores = work_data(work, job->out[MERGED_SCORES]);
    LooseF32 *classes = work_data(work, job->out[MERGED_CLASSES]);
    for (int64_t image = work->begin; image < work->end; image++) {
        int64_t i = 0;
        for (; i < job->taken && ranked[image * job->taken + i] > -INFINITY; i++) {
            int64_t winner = order[image * job->taken + i], class = winner / job->most;
            int64_t anchor =
                image * job->count + indices[image * job->classes * job->most + winner];
            int64_t box = anchor * job->boxes_per_anchor + class % job->boxes_per_anchor;
            int64_t to = image * job->room + i;
            memcpy(out_boxes + 4 * to, boxes + 4 * box, 4 * sizeof(float));
            scores[to] = ranked[image * job->taken + i];
            classes[to] = (float)class;
        }
        ((LooseI64 *)work_data(work, job->out[MERGED_COUNT]))[image] = i;
    }
    return ACL_SUCCESS;
}

Status plan_single_batch_multi_class_non_max_suppression(
    Plan *plan, const SingleBatchMultiClassNonMaxSuppressionArguments *args) {
    TRY(require_supported(args->change_coordinate_frame, false, "change_coordinate_frame"));
    TRY(require_supported(args->transpose_box, false, "transpose_box"));
    TRY(require_limit(args->max_size_per_class, 1, "max_size_per_class"));
    TRY(require_limit(args->max_total_size, 1, "max_total_size"));
    TRY(require_rank(args->scores, 3, 3));
    TRY(require_rank(args->boxes, 4, 4));
    const int64_t *dims = args->scores->dims, room = args->max_total_size;
    const int64_t per_anchor = args->boxes->dims[2] == 1 ? 1 : dims[2];
    TRY(require_shape(args->boxes, SHAPE(dims[0], dims[1], per_anchor, 4)));
    Contests contests = {UPRIGHT,
                         *args->boxes,
                         view_transpose(args->scores, 1, 2),
                         REAL(args->iou_threshold),
                         REAL(args->score_threshold),
                         min_i64(args->max_size_per_class, room)};
    Winners winners;
    TRY(plan_winners(plan, &contests, &winners));
    int64_t most = winners.indices.dims[2], taken = min_i64(room, dims[2] * most);
    Tensor ranked, order, out[MERGED];
    tensor_set_shape(&winners.scores, SHAPE(dims[0], dims[2] * most));
    TRY(plan_best(plan, &winners.scores, taken, &ranked, &order));

    Merging job = {winners.boxes.place,
                   winners.indices.place,
                   ranked.place,
                   order.place,
                   {{0}},
                   dims[1],
                   per_anchor,
                   dims[2],
                   most,
                   taken,
                   room};
    Tensor *const given[] = {args->nmsed_boxes, args->nmsed_scores, args->nmsed_classes,
                             args->nmsed_num};
    const int ranks[] = {3, 2, 2, 1};
    for (int i = 0; i < MERGED; i++) {
        TRY(require_shape(given[i], &(Shape){ranks[i], {dims[0], room, 4}}));
        TRY(stage_output(plan, given[i], i == MERGED_COUNT ? DT_I64 : DT_F32, &out[i]));
        TRY(plan_copy(plan, INTEGER(0), &out[i]));
        job.out[i] = out[i].place;
    }
    TRY(STEP(plan, run_merging, job, dims[0], 64 * taken, READS(&winners.boxes),
             READS(&winners.indices), READS(&ranked), READS(&order), UPDATES(&out[MERGED_BOXES]),
             UPDATES(&out[MERGED_SCORES]), UPDATES(&out[MERGED_CLASSES]),
             UPDATES(&out[MERGED_COUNT])));
    for (int i = 0; i < MERGED; i++) {
        TRY(plan_copy(plan, &out[i], given[i]));
    }
    return ACL_SUCCESS;
}
