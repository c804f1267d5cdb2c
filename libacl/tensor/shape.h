/* Shapes and axes. */
#pragma once

#include "base/status.h"

enum { MAX_RANK = 8 };

/* No tensor spans more bytes, so that sums of a few offsets cannot overflow. */
#define MAX_TENSOR_BYTES ((int64_t)1 << 59)

typedef struct Shape {
    int rank;
    int64_t dims[MAX_RANK];
} Shape;

/* SHAPE(n, c) is a pointer to the shape [n, c]. */
#define SHAPE(...) (&(Shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define SCALAR_SHAPE (&(Shape){0})

/* The product of dims[begin] to dims[end - 1]. */
static inline int64_t shape_product(const Shape *shape, int begin, int end) {
    int64_t product = 1;
    for (int axis = begin; axis < end; axis++) {
        product *= shape->dims[axis];
    }
    return product;
}

static inline int64_t shape_count(const Shape *shape) {
    return shape_product(shape, 0, shape->rank);
}

static inline bool shape_equal(const Shape *a, const Shape *b) {
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++) {
        equal = a->dims[axis] == b->dims[axis];
    }
    return equal;
}

/* Widens `shape` to what it and `other` broadcast to. If there is no such shape, leaves it. */
bool shape_broadcast(Shape *shape, const Shape *other);

/* Refuses negative dimensions, and sizes past MAX_TENSOR_BYTES even if a zero makes them empty. */
Status dims_validate(const int64_t *dims, uint64_t rank, int element_size, const char *argument);

typedef struct DimsText {
    char text[200];
} DimsText;

DimsText dims_text(const int64_t *dims, uint64_t count);

/* "[2, 3]", valid until the end of the enclosing expression. */
#define DIMS_TEXT(dims, count) (dims_text((dims), (uint64_t)(count)).text)
#define SHAPE_TEXT(shape) DIMS_TEXT((shape)->dims, (shape)->rank)
