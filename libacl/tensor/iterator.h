/* The one strided iterator: walks several tensors in step, through as few axes as possible. */
#pragma once

#include "tensor/tensor.h"

enum { ITERATOR_MAX_OPERANDS = 7 };

typedef enum IteratorOrder {
    ORDER_MEMORY,    /* the order that suits the first operand's strides */
    ORDER_ROW_MAJOR, /* the order of the elements' indices */
} IteratorOrder;

/* Axis 0 is the innermost. Axes 0 and 1 always exist, with one element if need be. */
typedef struct Iterator {
    int rank, operands;
    int64_t count;
    int64_t dims[MAX_RANK];
    int64_t strides[MAX_RANK][ITERATOR_MAX_OPERANDS]; /* in bytes */
} Iterator;

/* Every operand must broadcast to `shape`. */
void iterator_init(Iterator *iterator, const Shape *shape, const Tensor *const *operands, int count,
                   IteratorOrder order);

/* A position, with each operand's offset in bytes from its first element. */
typedef struct Cursor {
    int64_t index[MAX_RANK];
    int64_t offsets[ITERATOR_MAX_OPERANDS];
} Cursor;

/* `position` is below iterator->count. */
void cursor_seek(Cursor *cursor, const Iterator *iterator, int64_t position);

/* The elements left along axis 0, the current one included. */
static inline int64_t cursor_run(const Cursor *cursor, const Iterator *iterator) {
    return iterator->dims[0] - cursor->index[0];
}

/* Moves on by `steps` positions, at most cursor_run. */
static inline void cursor_advance(Cursor *cursor, const Iterator *iterator, int64_t steps) {
    for (int axis = 0; axis < iterator->rank; axis++, steps = 1) {
        bool wraps = cursor->index[axis] + steps == iterator->dims[axis];
        int64_t move = wraps ? -cursor->index[axis] : steps;
        cursor->index[axis] += move;
        for (int i = 0; i < iterator->operands; i++) {
            cursor->offsets[i] += move * iterator->strides[axis][i];
        }
        if (!wraps) {
            return;
        }
    }
}

/* An iteration in memory order, cut into rectangles of rows and columns that fit in cache. */
typedef struct Tiling {
    Iterator grid; /* one position a tile */
    int64_t columns, rows;
    int64_t tile_columns, tile_rows;
    int64_t column_strides[ITERATOR_MAX_OPERANDS], row_strides[ITERATOR_MAX_OPERANDS];
    bool transposes; /* some operand is denser along the rows than along the columns */
} Tiling;

/* A tile has at most `capacity` elements, a power of two. `shape` is not empty. */
void tiling_init(Tiling *tiling, const Shape *shape, const Tensor *const *operands, int count,
                 int64_t capacity);

static inline int64_t tile_columns_at(const Tiling *tiling, const Cursor *cursor) {
    int64_t left = tiling->columns - cursor->index[0] * tiling->tile_columns;
    return left < tiling->tile_columns ? left : tiling->tile_columns;
}

static inline int64_t tile_rows_at(const Tiling *tiling, const Cursor *cursor) {
    int64_t left = tiling->rows - cursor->index[1] * tiling->tile_rows;
    return left < tiling->tile_rows ? left : tiling->tile_rows;
}
