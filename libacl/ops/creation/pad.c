#include "engines/map/copy.h"
#include "engines/map/loop.h"
#include "engines/map/move.h"
#include "plan/arguments.h"
#include "plans_creation.h"
#include "tensor/iterator.h"
#include "tensor/view.h"

enum { TO, FROM, BAND_BYTES = 16 << 10, SHORT_ROW_BYTES = 4 << 10 };

/* `kept` is what negative widths leave of `self`. */
static Status read_widths(const Tensor *self, IntArray pad, Tensor *kept, Shape *padded) {
    if (pad.count % 2 != 0 || pad.count / 2 > self->rank) {
        return INVALID("pad is %s, and self has the shape %s; give two widths for each of at most "
                       "%d axes",
                       DIMS_TEXT(pad.values, pad.count), SHAPE_TEXT(&self->shape), self->rank);
    }
    *kept = *self;
    *padded = self->shape;
    for (int64_t i = 0; i < pad.count; i++) {
        int axis = self->rank - 1 - (int)(i / 2);
        int64_t width = pad.values[i];
        if (width < -kept->dims[axis] || width > MAX_TENSOR_BYTES) {
            return INVALID("pad is %s, which %s axis %d of self, of the shape %s; use smaller "
                           "widths",
                           DIMS_TEXT(pad.values, pad.count),
                           width < 0 ? "crops more than all of" : "overflows", axis,
                           SHAPE_TEXT(&self->shape));
        }
        if (width < 0) {
            *kept = view_slice(kept, axis, i % 2 == 0 ? -width : 0, kept->dims[axis] + width, 1);
        }
        padded->dims[axis] += width;
    }
    return ACL_SUCCESS;
}

/* An item is a band of one plane's padded rows. Strides are in bytes. */
typedef struct FrameLoop {
    Iterator planes;
    Place to, from, value;
    int64_t size, to_row, from_row;
    int64_t rows, columns, band, bands;
    int64_t top, left, kept_rows, kept_columns;
} FrameLoop;

static Status run_frames(const void *parameters, const Work *work) {
    const FrameLoop *loop = parameters;
    const int64_t size = loop->size;
    CopyTile *copy = COPY_KERNELS()->tile[__builtin_ctzll((uint64_t)size)];
    Cursor cursor;
    cursor_seek(&cursor, &loop->planes, work->begin / loop->bands);
    int64_t row = work->begin % loop->bands * loop->band;
    for (int64_t item = work->begin; item < work->end; item++) {
        char *to = (char *)work_data(work, loop->to) + cursor.offsets[TO];
        const char *from = (char *)work_data(work, loop->from) + cursor.offsets[FROM];
        int64_t end = min_i64(row + loop->band, loop->rows), first = max_i64(row, loop->top);
        int64_t kept = min_i64(end, loop->top + loop->kept_rows) - first;
        copy(1, (end - row) * loop->columns, to + row * loop->to_row, 0, size,
             work_data(work, loop->value), 0, 0);
        if (kept > 0) {
            copy(kept, loop->kept_columns, to + first * loop->to_row + loop->left * size,
                 loop->to_row, size, from + (first - loop->top) * loop->from_row, loop->from_row,
                 size);
        }
        row = end < loop->rows ? end : 0;
        if (row == 0) {
            cursor_advance(&cursor, &loop->planes, 1);
        }
    }
    return ACL_SUCCESS;
}

/* Beside short rows, each side's border would cost a pass over all the lines of the result. */
static bool suits_frames(const Tensor *kept, const Tensor *out) {
    int last = out->rank - 1;
    return last >= 1 && out->dims[last] > kept->dims[last] && tensor_count(kept) > 0 &&
           kept->dtype == out->dtype && kept->strides[last] == 1 && out->strides[last] == 1 &&
           out->strides[last - 1] == out->dims[last] &&
           out->dims[last] * dtype_size(out->dtype) <= SHORT_ROW_BYTES;
}

/* Pads the last two axes. */
static Status plan_frames(Plan *plan, const Tensor *kept, IntArray pad, const Scalar *value,
                          const Tensor *out) {
    int last = out->rank - 1;
    int64_t size = dtype_size(out->dtype);
    Tensor constant, to = *out, from = *kept;
    TRY(plan_scalar_constant(plan, &constant, value, out->dtype, out->dtype));
    FrameLoop loop = {.to = out->place,
                      .from = kept->place,
                      .value = constant.place,
                      .size = size,
                      .to_row = out->dims[last] * size,
                      .from_row = kept->strides[last - 1] * size,
                      .rows = out->dims[last - 1],
                      .columns = out->dims[last],
                      .top = pad.count > 2 ? max_i64(pad.values[2], 0) : 0,
                      .left = max_i64(pad.values[0], 0),
                      .kept_rows = kept->dims[last - 1],
                      .kept_columns = kept->dims[last]};
    loop.band = min_i64(BAND_BYTES / loop.to_row, loop.rows);
    loop.bands = ceil_div(loop.rows, loop.band);
    to.rank = from.rank = last - 1;
    iterator_init(&loop.planes, &to.shape, (const Tensor *const[]){&to, &from}, 2, ORDER_MEMORY);
    return STEP(plan, run_frames, loop, loop.planes.count * loop.bands, 2 * loop.band * loop.to_row,
                READS(kept), READS(&constant), WRITES(out));
}

/* Peels the border off axis by axis, so that each element is written once. */
Status plan_constant_pad_nd(Plan *plan, const ConstantPadNdArguments *args) {
    const Tensor *self = args->self;
    Tensor kept;
    Shape padded;
    TRY(read_widths(self, args->pad, &kept, &padded));
    TRY(require_fits(args->value, self->dtype));
    TRY(plan_output(plan, args->out, self->dtype, &padded));
    Tensor inside = *args->out;
    for (int64_t i = args->pad.count - 1; i >= 0; i--) {
        if (i == min_i64(args->pad.count - 1, 3) && suits_frames(&kept, &inside)) {
            return plan_frames(plan, &kept, args->pad, args->value, &inside);
        }
        int axis = self->rank - 1 - (int)(i / 2);
        int64_t width = max_i64(args->pad.values[i], 0), rest = inside.dims[axis] - width;
        bool is_before = i % 2 == 0;
        Tensor border = view_slice(&inside, axis, is_before ? 0 : rest, width, 1);
        TRY(plan_copy(plan, args->value, &border));
        inside = view_slice(&inside, axis, is_before ? width : 0, rest, 1);
    }
    return plan_copy(plan, &kept, &inside);
}

Status plan_single_pad(Plan *plan, const SinglePadArguments *args) {
    const Tensor *x = args->x;
    IntArray paddings = args->paddings;
    if (paddings.count != 2 * (int64_t)x->rank) {
        return INVALID_ARGUMENT("paddings", "is %s; give two for each axis of x, whose shape is %s",
                                DIMS_TEXT(paddings.values, paddings.count), SHAPE_TEXT(&x->shape));
    }
    int64_t from_last[2 * MAX_RANK] = {0};
    for (int64_t i = 0; i < paddings.count; i++) {
        from_last[i] = paddings.values[(paddings.count - 1 - i) ^ 1];
    }
    return plan_constant_pad_nd(plan, &(ConstantPadNdArguments){.self = x,
                                                                .pad = {from_last, paddings.count},
                                                                .value = INTEGER(0),
                                                                .out = args->y});
}
