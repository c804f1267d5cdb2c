#include "ops/linear_algebra/matrices.h"

#include "ops/copy.h"
#include "tensor/view.h"

#include <math.h>
#include <string.h>

Shape matrices_shape(const Tensor *model, int64_t rows, int64_t columns) {
    Shape shape = model->shape;
    shape.dims[shape.rank - 2] = rows;
    shape.dims[shape.rank - 1] = columns;
    return shape;
}

Tensor view_transposed_matrices(const Tensor *matrices) {
    return view_transpose(matrices, matrices->rank - 2, matrices->rank - 1);
}

Status plan_matrices(Plan *plan, const Tensor *model, int64_t rows, int64_t columns,
                     Tensor *matrices) {
    Shape shape = matrices_shape(model, rows, columns);
    shape.dims[shape.rank - 2] = columns;
    shape.dims[shape.rank - 1] = rows;
    TRY(plan_temporary(plan, matrices, DT_F64, &shape));
    *matrices = view_transposed_matrices(matrices);
    return ACL_SUCCESS;
}

Status plan_working_copy(Plan *plan, const Tensor *input, Tensor *copy) {
    TRY(plan_matrices(plan, input, input->dims[input->rank - 2], input->dims[input->rank - 1],
                      copy));
    return plan_copy(plan, input, copy);
}

Status plan_unused_output(Plan *plan, Tensor *out, DType dtype) {
    return out->state == TENSOR_PENDING ? plan_output(plan, out, dtype, SHAPE(0)) : ACL_SUCCESS;
}

double largest_magnitude(const Real *x, int64_t length) {
    double largest = 0;
    for (int64_t i = 0; i < length; i++) {
        largest = fabs(x[i]) > largest || isnan(x[i]) ? fabs(x[i]) : largest;
    }
    return largest;
}

void scale_exactly(Real *x, int64_t length, int exponent) {
    /* In two factors, as the whole may not be a double. */
    double first = ldexp(1, exponent / 2), second = ldexp(1, exponent - exponent / 2);
    for (int64_t i = 0; i < length; i++) {
        x[i] = x[i] * first * second;
    }
}

void swap_vectors(Real *x, Real *y, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        double kept = x[i];
        x[i] = y[i];
        y[i] = kept;
    }
}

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

void multiply_reflectors(const Real *reflectors, int64_t count, int64_t skip, int64_t rows, Real *q,
                         int64_t columns) {
    enum { PANEL = 8 }; /* columns that stay in the cache while the reflectors pass */
    for (int64_t first = 0; first < columns; first += PANEL) {
        int64_t end = min_i64(first + PANEL, columns);
        memset(q + first * rows, 0, (size_t)((end - first) * rows) * sizeof *q);
        for (int64_t column = first; column < end; column++) {
            q[column * rows + column] = 1;
        }
        for (int64_t i = min_i64(count, end - skip) - 1; i >= 0; i--) {
            int64_t top = i + skip, left = max_i64(first, top);
            reflect(reflectors + i * rows + top, rows - top, q + left * rows + top, end - left,
                    rows);
        }
    }
}
