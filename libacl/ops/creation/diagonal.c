/* Diagonals, and the triangles on either side of one. */
#include "engines/map/copy.h"
#include "engines/map/map.h"
#include "ops/logic/where.h"
#include "plan/arguments.h"
#include "plans_creation.h"
#include "tensor/iterator.h"
#include "tensor/view.h"

#include <string.h>

/* Fills `count` diagonals of `length` elements. Each starts `length + 1` rows below the last. */
static Status plan_diagonals(Plan *plan, const Tensor *self, int64_t count, int64_t length,
                             const Scalar *value) {
    Tensor diagonals = *self;
    tensor_set_shape(&diagonals, SHAPE(count, length));
    diagonals.strides[0] = count > 1 ? (length + 1) * self->strides[0] : 0;
    diagonals.strides[1] = 0;
    for (int axis = 0; length > 1 && axis < self->rank; axis++) {
        diagonals.strides[1] += self->strides[axis];
    }
    return plan_copy(plan, value, &diagonals);
}

Status plan_inplace_fill_diagonal(Plan *plan, const InplaceFillDiagonalArguments *args) {
    Tensor *self = args->self;
    const Scalar *value = args->value;
    TRY(require_rank(self, 2, MAX_RANK));
    TRY(require_fits(value, self->dtype));
    int64_t rows = self->dims[0], columns = self->dims[1];
    for (int axis = 1; self->rank > 2 && axis < self->rank; axis++) {
        if (self->dims[axis] != rows) {
            return INVALID("self has the shape %s; give it two axes, or axes of one length",
                           SHAPE_TEXT(&self->shape));
        }
    }
    if (!args->wrap || rows <= columns) {
        return plan_diagonals(plan, self, 1, min_i64(rows, columns), value);
    }
    int64_t rows_left = rows % (columns + 1);
    Tensor rest = view_slice(self, 0, rows - rows_left, rows_left, 1);
    TRY(plan_diagonals(plan, self, rows / (columns + 1), columns, value));
    return plan_diagonals(plan, &rest, 1, rows_left, value);
}

Status plan_eye(Plan *plan, const EyeArguments *args) {
    int64_t n = args->n;
    int64_t m = args->m;
    Tensor *out = args->out;
    if (n < 0 || m < 0) {
        return INVALID("n is %" PRId64 " and m is %" PRId64 "; make both 0 or more", n, m);
    }
    TRY(plan_output(plan, out, out->dtype != DT_NONE ? out->dtype : DT_F32, SHAPE(n, m)));
    TRY(plan_copy(plan, INTEGER(0), out));
    return plan_diagonals(plan, out, 1, min_i64(n, m), INTEGER(1));
}

/* From this length, copying one part of a row and clearing the other is quicker than choosing. */
enum { LONG_ROW_BYTES = 256 };

typedef struct TriangleRows {
    Place to, from;
    Iterator starts;             /* of the rows, in the order of their indices */
    int64_t rows, columns, size; /* of a matrix, and an element's bytes */
    int64_t first_split;         /* the column at which the first row's right part begins */
    bool upper;
} TriangleRows;

static Status run_triangle_rows(const void *parameters, const Work *work) {
    const TriangleRows *job = parameters;
    int64_t bytes = job->columns * job->size;
    Cursor cursor;
    cursor_seek(&cursor, &job->starts, work->begin);
    for (int64_t item = work->begin; item < work->end; item++) {
        char *to = (char *)work_data(work, job->to) + cursor.offsets[0];
        const char *from = (char *)work_data(work, job->from) + cursor.offsets[1];
        int64_t left = max_i64(min_i64(job->first_split + item % job->rows, job->columns), 0);
        left *= job->size;
        int64_t first_kept = job->upper ? left : 0, kept = job->upper ? bytes - left : left;
        memset(job->upper ? to : to + left, 0, (size_t)(bytes - kept));
        if (to != from) {
            memcpy(to + first_kept, from + first_kept, (size_t)kept);
        }
        cursor_advance(&cursor, &job->starts, 1);
    }
    return ACL_SUCCESS;
}

static bool has_long_rows(const Tensor *matrices) {
    int last = matrices->rank - 1;
    return matrices->strides[last] == 1 &&
           matrices->dims[last] * dtype_size(matrices->dtype) >= LONG_ROW_BYTES;
}

static Status plan_triangle_rows(Plan *plan, const Tensor *self, int64_t first_split, bool upper,
                                 const Tensor *out) {
    int last = self->rank - 1;
    TriangleRows job = {.to = out->place,
                        .from = self->place,
                        .rows = self->dims[last - 1],
                        .columns = self->dims[last],
                        .size = dtype_size(self->dtype),
                        .first_split = first_split,
                        .upper = upper};
    Tensor to = view_slice(out, last, 0, 1, 1), from = view_slice(self, last, 0, 1, 1);
    iterator_init(&job.starts, &to.shape, TENSORS(&to, &from), ORDER_ROW_MAJOR);
    return STEP(plan, run_triangle_rows, job, job.starts.count, 2 * job.columns * job.size,
                READS(self), WRITES(out));
}

static Status plan_triangle(Plan *plan, const Tensor *self, int64_t diagonal, bool upper,
                            Tensor *out) {
    TRY(require_rank(self, 2, MAX_RANK));
    TRY(plan_output(plan, out, self->dtype, &self->shape));
    if (tensor_count(self) == 0) {
        return ACL_SUCCESS;
    }
    int64_t rows = self->dims[self->rank - 2], columns = self->dims[self->rank - 1];
    int64_t diagonals = rows + columns - 1;
    int64_t lower_count = max_i64(min_i64(diagonal, columns), -rows) + rows - upper;
    lower_count = max_i64(min_i64(lower_count, diagonals), 0);
    if (out->dtype == self->dtype && has_long_rows(self) && has_long_rows(out)) {
        return plan_triangle_rows(plan, self, lower_count - (rows - 1), upper, out);
    }

    /* The mask is a view of one flag for each diagonal: each row starts one flag earlier. */
    Tensor flags;
    TRY(plan_temporary(plan, &flags, DT_BOOL, SHAPE(diagonals)));
    Tensor lower_flags = view_slice(&flags, 0, 0, lower_count, 1);
    TRY(plan_copy(plan, INTEGER(upper), &flags));
    TRY(plan_copy(plan, INTEGER(!upper), &lower_flags));

    Tensor keeps = view_slice(&flags, 0, rows - 1, columns, 1);
    tensor_set_shape(&keeps, SHAPE(rows, columns));
    keeps.strides[0] = -1;
    return plan_where(plan, self->dtype, &keeps, self, INTEGER(0), out);
}

Status plan_triu(Plan *plan, const TriuArguments *args) {
    return plan_triangle(plan, args->self, args->diagonal, true, args->out);
}

Status plan_tril(Plan *plan, const TrilArguments *args) {
    return plan_triangle(plan, args->self, args->diagonal, false, args->out);
}
