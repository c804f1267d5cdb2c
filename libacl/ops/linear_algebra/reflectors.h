/* Householder reflections, on matrices that are stored column after column. */
#pragma once

#include "ops/linear_algebra/matrices.h"

/* Finds the Householder reflection I - tau v v^T that takes x to a multiple of the first axis, and
 * returns that multiple. x becomes v, except that its first element, which is 1, holds tau. Signs
 * are LAPACK's: the multiple is opposite to x[0], unless the rest of x is zero already. */
double make_reflector(Real *x, int64_t length);

/* Reflects `count` vectors that are `stride` apart. */
void reflect(const Real *reflector, int64_t length, Real *vectors, int64_t count, int64_t stride);

/* Reflector i is in column i of `a`, from row i + skip down. What is above it may be overwritten.
 */
typedef struct Reflectors {
    Real *a;
    int64_t rows, count, skip;
} Reflectors;

/* Leaves the reflectors of a = Q R in `a`, and writes the upper triangle of R. */
Reflectors factorise_qr(Real *a, int64_t rows, int64_t columns, Real *r, int64_t r_rows);

/* x = Q x, where Q is the product of the reflections. */
void apply_reflectors(Reflectors reflectors, Real *x, int64_t columns);

/* q = the first `columns` columns of Q. */
void multiply_reflectors(Reflectors reflectors, Real *q, int64_t columns);
