/* The 64-bit loops inside matrix factorisations and products. Vectors are contiguous. */
#pragma once

#include "cpu/dispatch.h"

#include <stdint.h>

typedef double __attribute__((aligned(1), may_alias)) Real;

/* Vectors that are `stride` apart: the rows of a matrix. */
typedef struct Rows {
    Real *first;
    int64_t stride;
} Rows;

static inline Rows rows_from(Rows rows, int64_t row, int64_t column) {
    return (Rows){rows.first + row * rows.stride + column, rows.stride};
}

typedef struct VectorKernels {
    double (*dot)(const Real *x, const Real *y, int64_t length);

    /* y += factor * x. */
    void (*add_scaled)(Real *y, double factor, const Real *x, int64_t length);

    /* The same for int64, which wraps. */
    void (*add_scaled_integers)(void *y, int64_t factor, const void *x, int64_t length);

    void (*divide)(Real *x, double divisor, int64_t length);

    /* out = a b^T, which has `rows` rows and `columns` columns. */
    void (*dots)(Rows out, Rows a, Rows b, int64_t rows, int64_t columns, int64_t depth);

    /* out -= a b, likewise. An element's value does not depend on `rows` or `columns`. */
    void (*subtract_product)(Rows out, Rows a, Rows b, int64_t rows, int64_t columns,
                             int64_t depth);

    /* (x, y) = (cosine * x + sine * y, cosine * y - sine * x). */
    void (*rotate)(Real *x, Real *y, double cosine, double sine, int64_t length);
} VectorKernels;

#define VECTOR_KERNELS() KERNELS(VectorKernels, vector_kernels)
