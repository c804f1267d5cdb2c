#include "tensor/iterator.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

static void swap_axes(Iterator *iterator, int a, int b) {
    int64_t dim = iterator->dims[a];
    iterator->dims[a] = iterator->dims[b];
    iterator->dims[b] = dim;
    for (int i = 0; i < iterator->operands; i++) {
        int64_t stride = iterator->strides[a][i];
        iterator->strides[a][i] = iterator->strides[b][i];
        iterator->strides[b][i] = stride;
    }
}

/* The first operand that is broadcast along neither axis decides. */
static bool belongs_inside(const Iterator *iterator, int axis, int other) {
    for (int i = 0; i < iterator->operands; i++) {
        int64_t own = llabs(iterator->strides[axis][i]);
        int64_t others = llabs(iterator->strides[other][i]);
        if (own != 0 && others != 0 && own != others) {
            return own < others;
        }
    }
    return false;
}

static bool continues(const Iterator *iterator, int inner, int outer) {
    for (int i = 0; i < iterator->operands; i++) {
        if (iterator->strides[outer][i] != iterator->strides[inner][i] * iterator->dims[inner]) {
            return false;
        }
    }
    return true;
}

static void merge_axes(Iterator *iterator) {
    int kept = iterator->rank > 0;
    for (int axis = 1; axis < iterator->rank; axis++) {
        if (continues(iterator, kept - 1, axis)) {
            iterator->dims[kept - 1] *= iterator->dims[axis];
        } else {
            swap_axes(iterator, kept++, axis);
        }
    }
    for (iterator->rank = kept; iterator->rank < 2; iterator->rank++) {
        iterator->dims[iterator->rank] = 1;
        memset(iterator->strides[iterator->rank], 0, sizeof iterator->strides[0]);
    }
}

void iterator_init(Iterator *iterator, const Shape *shape, const Tensor *const *operands, int count,
                   IteratorOrder order) {
    iterator->rank = 0;
    iterator->operands = count;
    iterator->count = shape_count(shape);
    for (int back = 1; back <= shape->rank; back++) {
        if (shape->dims[shape->rank - back] == 1) {
            continue;
        }
        int axis = iterator->rank++;
        iterator->dims[axis] = shape->dims[shape->rank - back];
        for (int i = 0; i < count; i++) {
            const Tensor *operand = operands[i];
            int own = operand->rank - back;
            bool broadcast = own < 0 || operand->dims[own] == 1;
            iterator->strides[axis][i] =
                broadcast ? 0 : operand->strides[own] * dtype_size(operand->dtype);
        }
        for (; order == ORDER_MEMORY && axis > 0 && belongs_inside(iterator, axis, axis - 1);
             axis--) {
            swap_axes(iterator, axis, axis - 1);
        }
    }
    merge_axes(iterator);
}

void cursor_seek(Cursor *cursor, const Iterator *iterator, int64_t position) {
    memset(cursor->index, 0, sizeof cursor->index);
    memset(cursor->offsets, 0, sizeof cursor->offsets);
    for (int axis = 0; position > 0; axis++) {
        cursor->index[axis] = position % iterator->dims[axis];
        position /= iterator->dims[axis];
        for (int i = 0; i < iterator->operands; i++) {
            cursor->offsets[i] += cursor->index[axis] * iterator->strides[axis][i];
        }
    }
}

/* An outer axis along which some operand is denser than along axis 0, or else 0. */
static int transposed_axis(const Iterator *iterator) {
    for (int i = 0; i < iterator->operands; i++) {
        int densest = 0;
        for (int axis = 1; axis < iterator->rank; axis++) {
            int64_t stride = llabs(iterator->strides[axis][i]);
            if (stride != 0 && stride < llabs(iterator->strides[densest][i])) {
                densest = axis;
            }
        }
        if (densest != 0) {
            return densest;
        }
    }
    return 0;
}

void tiling_init(Tiling *tiling, const Shape *shape, const Tensor *const *operands, int count,
                 int64_t capacity) {
    Iterator *grid = &tiling->grid;
    iterator_init(grid, shape, operands, count, ORDER_MEMORY);
    int axis = transposed_axis(grid);
    tiling->transposes = axis != 0;
    for (; axis > 1; axis--) {
        swap_axes(grid, axis, axis - 1);
    }
    tiling->columns = grid->dims[0];
    tiling->rows = grid->dims[1];

    int64_t widest = capacity;
    if (tiling->transposes) {
        /* Square, unless there are too few rows for that. */
        int64_t side = (int64_t)1 << (__builtin_ctzll((uint64_t)capacity) / 2);
        widest = capacity / min_i64(side, tiling->rows) / side * side;
    }
    tiling->tile_columns = min_i64(tiling->columns, widest);
    tiling->tile_rows = min_i64(tiling->rows, capacity / tiling->tile_columns);

    grid->dims[0] = ceil_div(tiling->columns, tiling->tile_columns);
    grid->dims[1] = ceil_div(tiling->rows, tiling->tile_rows);
    grid->count = 1;
    for (axis = 0; axis < grid->rank; axis++) {
        grid->count *= grid->dims[axis];
    }
    for (int i = 0; i < count; i++) {
        tiling->column_strides[i] = grid->strides[0][i];
        tiling->row_strides[i] = grid->strides[1][i];
        grid->strides[0][i] *= tiling->tile_columns;
        grid->strides[1][i] *= tiling->tile_rows;
    }
}
