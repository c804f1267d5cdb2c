/* The deltas between rotated boxes, which are the columns of [batch, 5, boxes]. */
#include "engines/map/map.h"
#include "plan/arguments.h"
#include "plans_vision.h"
#include "tensor/view.h"

enum { BOX_ROWS = 5 };

/* Two rows, two rows and one. For deltas, they are the moves, the growths and the turn. */
typedef struct BoxRows {
    Tensor low, high, angle;
} BoxRows;

static BoxRows rows_of(const Tensor *boxes) {
    return (BoxRows){view_slice(boxes, 1, 0, 2, 1), view_slice(boxes, 1, 2, 2, 1),
                     view_slice(boxes, 1, 4, 1, 1)};
}

static Status check_coding(Plan *plan, const RotatedCodingArguments *args, const Tensor *other) {
    const Tensor *anchors = args->anchor_box;
    bool is_plain = args->weight.count == BOX_ROWS;
    for (int i = 0; is_plain && i < BOX_ROWS; i++) {
        is_plain = args->weight.values[i] == 1;
    }
    if (!is_plain) {
        return INVALID_ARGUMENT("weight", "is not %d ones; give those, and scale the deltas",
                                BOX_ROWS);
    }
    TRY(require_rank(anchors, 3, 3));
    TRY(require_shape(anchors, SHAPE(anchors->dims[0], BOX_ROWS, anchors->dims[2])));
    TRY(require_shape(other, &anchors->shape));
    return plan_output(plan, args->y, anchors->dtype, &anchors->shape);
}

Status plan_rotated_encode(Plan *plan, const RotatedCodingArguments *args) {
    TRY(check_coding(plan, args, args->gt_box));
    BoxRows a = rows_of(args->anchor_box), b = rows_of(args->gt_box), y = rows_of(args->y);
    TRY(MAP_AS(plan, box_move, DT_F32, &y.low, &a.low, &a.high, &b.low, &b.high));
    TRY(MAP_AS(plan, box_growth, DT_F32, &y.high, &a.low, &a.high, &b.low, &b.high));
    return MAP_AS(plan, box_turn, DT_F32, &y.angle, &a.angle, &b.angle);
}

Status plan_rotated_decode(Plan *plan, const RotatedCodingArguments *args) {
    TRY(check_coding(plan, args, args->deltas));
    BoxRows a = rows_of(args->anchor_box), d = rows_of(args->deltas), y = rows_of(args->y);
    TRY(MAP_AS(plan, box_edge, DT_F32, &y.low, &a.low, &a.high, &d.low, &d.high, REAL(-0.5)));
    TRY(MAP_AS(plan, box_edge, DT_F32, &y.high, &a.low, &a.high, &d.low, &d.high, REAL(0.5)));
    return MAP_AS(plan, box_angle, DT_F32, &y.angle, &a.angle, &d.angle);
}
