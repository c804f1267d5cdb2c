#include "engines/map/copy.h"

#include "engines/map/loop.h"
#include "engines/map/move.h"
#include "tensor/iterator.h"
#include "tensor/overlap.h"

/* A transposed tile's two sides fit in the first-level cache together. */
enum { TILE_BYTES = 16 << 10 };

enum { TO, FROM };

typedef struct CopyLoop {
    CopyTile *copy;
    int size;
    bool streams;
    Place to, from;
    Tiling tiling;
} CopyLoop;

static void stream_tile(const CopyLoop *loop, int64_t rows, int64_t columns, char *to,
                        const char *from) {
    const Tiling *tiling = &loop->tiling;
    _Alignas(64) char packed[TILE_BYTES];
    int64_t row_bytes = columns * loop->size, from_row = tiling->row_strides[FROM];
    if (tiling->column_strides[FROM] != loop->size) {
        loop->copy(rows, columns, packed, row_bytes, loop->size, from, from_row,
                   tiling->column_strides[FROM]);
        from = packed;
        from_row = row_bytes;
    }
    for (int64_t row = 0; row < rows; row++) {
        COPY_KERNELS()->stream(to + row * tiling->row_strides[TO], from + row * from_row,
                               row_bytes);
    }
}

static Status run_copy(const void *parameters, const Work *work) {
    const CopyLoop *loop = parameters;
    const Tiling *tiling = &loop->tiling;
    char *to = work_data(work, loop->to);
    const char *from = work_data(work, loop->from);
    Cursor cursor;
    cursor_seek(&cursor, &tiling->grid, work->begin);
    for (int64_t item = work->begin; item < work->end; item++) {
        int64_t rows = tile_rows_at(tiling, &cursor), columns = tile_columns_at(tiling, &cursor);
        char *tile_to = to + cursor.offsets[TO];
        const char *tile_from = from + cursor.offsets[FROM];
        if (tile_to == tile_from) {
            return ACL_SUCCESS; /* one view, given as two arguments */
        }
        if (loop->streams) {
            stream_tile(loop, rows, columns, tile_to, tile_from);
        } else {
            loop->copy(rows, columns, tile_to, tiling->row_strides[TO], tiling->column_strides[TO],
                       tile_from, tiling->row_strides[FROM], tiling->column_strides[FROM]);
        }
        cursor_advance(&cursor, &tiling->grid, 1);
    }
    if (loop->streams) {
        COPY_KERNELS()->stream_fence();
    }
    return ACL_SUCCESS;
}

/* Where a short last axis is contiguous in both, takes it as one wider element: the parts of a
 * complex number, for instance. */
static void join_last_axis(Tensor *from, Tensor *to) {
    static const DType by_size[] = {[2] = DT_I16, [4] = DT_I32, [8] = DT_I64, [16] = DT_C128};
    const int last = to->rank - 1;
    if (last < 1 || from->rank != to->rank || from->dims[last] != to->dims[last] ||
        from->strides[last] != 1 || to->strides[last] != 1 || to->dims[last] > 16) {
        return;
    }
    const int64_t count = to->dims[last], bytes = count * dtype_size(to->dtype);
    bool joins = count > 1 && bytes <= 16 && (bytes & (bytes - 1)) == 0;
    for (int axis = 0; joins && axis < last; axis++) {
        joins = ((from->strides[axis] | to->strides[axis]) & (count - 1)) == 0;
    }
    for (int axis = 0; joins && axis < last; axis++) {
        from->strides[axis] /= count;
        to->strides[axis] /= count;
    }
    if (joins) {
        from->rank = to->rank = last;
        from->dtype = to->dtype = by_size[bytes];
    }
}

static Status plan_same_type(Plan *plan, const Tensor *from, const Tensor *to) {
    if (from->place.slot == to->place.slot && from->place.offset == to->place.offset &&
        same_layout(from, to)) {
        return ACL_SUCCESS;
    }
    Tensor source = *from, target = *to;
    join_last_axis(&source, &target);
    CopyLoop loop = {.size = dtype_size(target.dtype), .to = to->place, .from = from->place};
    Tiling *tiling = &loop.tiling;
    tiling_init(tiling, &target.shape, (const Tensor *const[]){&target, &source}, 2,
                TILE_BYTES / loop.size);
    loop.copy = COPY_KERNELS()->tile[__builtin_ctz((unsigned)loop.size)];
    /* Streaming pays only for runs of whole cache lines. */
    loop.streams = tensor_count(&target) * loop.size >= STREAMING_BYTES &&
                   tiling->column_strides[TO] == loop.size &&
                   tiling->tile_columns * loop.size >= 256;
    return STEP(plan, run_copy, loop, tiling->grid.count,
                tiling->tile_rows * tiling->tile_columns * loop.size * 2, READS(from), WRITES(to));
}

/* The parts of a contiguous complex tensor, as one vector. */
static Tensor parts_of(const Tensor *tensor, DType dtype) {
    Tensor parts = *tensor;
    parts.dtype = dtype;
    tensor_set_shape(&parts, SHAPE(2 * tensor_count(tensor)));
    return parts;
}

/* No kernel takes complex32, so a cast passes through complex64, part by part. */
static Status plan_complex32_cast(Plan *plan, const Tensor *from, Tensor *to) {
    bool narrows = to->dtype == DT_C32;
    Tensor first = TEMPORARY_OF(narrows ? DT_C64 : DT_C32), second;
    TRY(plan_copy(plan, from, &first));
    TRY(plan_temporary(plan, &second, narrows ? DT_C32 : DT_C64, &first.shape));
    Tensor source = parts_of(&first, narrows ? DT_F32 : DT_F16);
    Tensor target = parts_of(&second, narrows ? DT_F16 : DT_F32);
    TRY(plan_copy(plan, &source, &target));
    return plan_copy(plan, &second, to);
}

Status plan_copy(Plan *plan, const Tensor *from, Tensor *to) {
    if (to->state == TENSOR_PENDING) {
        TRY(plan_output(plan, to, to->dtype != DT_NONE ? to->dtype : from->dtype, &from->shape));
    }
    Shape shape = to->shape;
    if (!shape_broadcast(&shape, &from->shape) || !shape_equal(&shape, &to->shape)) {
        return INVALID_ARGUMENT(from->name, "has the shape %s; it must broadcast to that of %s, %s",
                                SHAPE_TEXT(&from->shape), to->name, SHAPE_TEXT(&to->shape));
    }
    if ((from->dtype == DT_C32 && to->dtype <= DT_C128) ||
        (to->dtype == DT_C32 && from->dtype <= DT_C128)) {
        return plan_complex32_cast(plan, from, to);
    }
    if (from->dtype != to->dtype && CONVERT_KERNELS()->convert[from->dtype][to->dtype] == NULL) {
        return INVALID_DTYPE(from->name,
                             "has dtype %s and %s has %s; give both the same, as there is no cast "
                             "between them",
                             dtype_name(from->dtype), to->name, dtype_name(to->dtype));
    }
    if (tensor_count(to) == 0) {
        return ACL_SUCCESS;
    }
    if (from->state == TENSOR_SCALAR) {
        Tensor constant;
        TRY(plan_scalar_constant(plan, &constant, from, to->dtype, to->dtype));
        return plan_same_type(plan, &constant, to);
    }
    if (from->dtype == to->dtype) {
        return plan_same_type(plan, from, to);
    }
    MapOperand operands[] = {{to, to->dtype, to->dtype}, {from, from->dtype, from->dtype}};
    return plan_map_loop(plan, CONVERT_KERNELS()->convert[from->dtype][to->dtype], 0, operands, 2);
}
