#include "ops/linear_algebra/reflectors.h"

#include <math.h>
#include <string.h>

enum {
    GROUP = 8,        /* reflectors that pass over a vector together */
    CHUNK = 4,        /* vectors that stay in the cache between the two passes */
    SHORT_LENGTH = 24 /* below this, a group is not worth its setting up */
};

double make_reflector(Real *x, int64_t length) {
    const VectorKernels *kernels = VECTOR_KERNELS();
    double squares = kernels->dot(x, x, length);
    int exponent = 0;
    int64_t nonzero = 1;
    while (nonzero < length && x[nonzero] == 0) {
        nonzero++;
    }
    if (nonzero == length) {
        double first = x[0];
        x[0] = 0;
        return first;
    }
    if (squares < 0x1p-900 || squares > 0x1p900) {
        frexp(largest_magnitude(x, length), &exponent);
        scale_exactly(x, length, -exponent);
        squares = kernels->dot(x, x, length);
    }
    double multiple = -copysign(sqrt(squares), x[0]), scale = 1 / (x[0] - multiple);
    x[0] = (multiple - x[0]) / multiple;
    for (int64_t i = 1; i < length; i++) {
        x[i] *= scale;
    }
    return ldexp(multiple, exponent);
}

void reflect(const Real *reflector, int64_t length, Real *vectors, int64_t count, int64_t stride) {
    const VectorKernels *kernels = VECTOR_KERNELS();
    double tau = reflector[0];
    for (int64_t i = 0; tau != 0 && i < count; i++) {
        Real *x = vectors + i * stride;
        double factor = -tau * (x[0] + kernels->dot(reflector + 1, x + 1, length - 1));
        x[0] += factor;
        kernels->add_scaled(x + 1, factor, reflector + 1, length - 1);
    }
}

/* As `reflect`, for each of `size` reflectors that go down a diagonal. A vector's share of each
 * follows from its dot products with them all, and from theirs with each other. */
static void reflect_by_group(Rows group, int64_t size, int64_t length, bool is_backward,
                             Real *vectors, int64_t count) {
    int64_t stride = group.stride, start = is_backward ? size - 1 : 0, step = is_backward ? -1 : 1;
    if (length < SHORT_LENGTH || count < CHUNK) {
        for (int64_t i = start; i >= 0 && i < size; i += step) {
            reflect(rows_from(group, i, i).first, length - i, vectors + i, count, stride);
        }
        return;
    }
    const VectorKernels *kernels = VECTOR_KERNELS();
    double taus[GROUP], overlaps[GROUP * GROUP], shares[CHUNK * GROUP];
    for (int64_t i = 0; i < size; i++) {
        Real *reflector = group.first + i * stride;
        taus[i] = reflector[i];
        memset(reflector, 0, (size_t)i * sizeof *reflector);
        reflector[i] = 1;
    }
    kernels->dots((Rows){overlaps, GROUP}, group, group, size, size, length);
    for (int64_t first = 0; first < count; first += CHUNK) {
        Rows chunk = {vectors + first * stride, stride};
        int64_t members = min_i64(CHUNK, count - first);
        kernels->dots((Rows){shares, GROUP}, chunk, group, members, size, length);
        for (int64_t i = start; i >= 0 && i < size; i += step) {
            for (double *share = shares; share < shares + members * GROUP; share += GROUP) {
                double dot = share[i];
                for (int64_t j = start; j != i; j += step) {
                    dot -= overlaps[i * GROUP + j] * share[j];
                }
                share[i] = taus[i] == 0 ? 0 : taus[i] * dot;
            }
        }
        kernels->subtract_product(chunk, (Rows){shares, GROUP}, group, members, length, size);
    }
    for (int64_t i = 0; i < size; i++) {
        group.first[i * stride + i] = taus[i];
    }
}

Reflectors factorise_qr(Real *a, int64_t rows, int64_t columns, Real *r, int64_t r_rows) {
    int64_t count = min_i64(rows, columns);
    for (int64_t first = 0; first < count; first += GROUP) {
        int64_t end = min_i64(first + GROUP, count);
        for (int64_t i = first; i < end; i++) {
            Real *reflector = a + i * rows + i;
            memcpy(r + i * r_rows, a + i * rows, (size_t)i * sizeof *r);
            r[i * r_rows + i] = make_reflector(reflector, rows - i);
            reflect(reflector, rows - i, reflector + rows, end - i - 1, rows);
        }
        reflect_by_group((Rows){a + first * rows + first, rows}, end - first, rows - first, false,
                         a + end * rows + first, columns - end);
    }
    for (int64_t i = count; i < columns; i++) {
        memcpy(r + i * r_rows, a + i * rows, (size_t)count * sizeof *r);
    }
    return (Reflectors){a, rows, count, 0};
}

/* A reflection leaves alone the columns of an identity that are before its own. */
static void apply_groups(Reflectors all, Real *x, int64_t columns, bool is_identity) {
    for (int64_t first = round_up(all.count, GROUP) - GROUP; first >= 0; first -= GROUP) {
        int64_t top = first + all.skip, left = is_identity ? min_i64(top, columns) : 0;
        reflect_by_group((Rows){all.a + first * all.rows + top, all.rows},
                         min_i64(GROUP, all.count - first), all.rows - top, true,
                         x + left * all.rows + top, columns - left);
    }
}

void apply_reflectors(Reflectors reflectors, Real *x, int64_t columns) {
    apply_groups(reflectors, x, columns, false);
}

void multiply_reflectors(Reflectors reflectors, Real *q, int64_t columns) {
    set_identity(q, columns, reflectors.rows);
    apply_groups(reflectors, q, columns, true);
}
