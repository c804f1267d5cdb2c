/* Running sums and products. */
#include "engines/map/stage.h"
#include "engines/reduce/reduce.h"
#include "ops/reduction/scan_kernels.h"
#include "plan/arguments.h"
#include "plans_reduction.h"

/* Both sides are contiguous blocks of [length, inner]. An item is a strip of a block's columns. */
typedef struct ScanLoop {
    ScanFunction *scan;
    Place to, from;
    int64_t length, inner, strips, size;
} ScanLoop;

static Status run_scan(const void *parameters, const Work *work) {
    const ScanLoop *loop = parameters;
    char *to = work_data(work, loop->to);
    const char *from = work_data(work, loop->from);
    int64_t blocks = loop->strips == 1 ? work->end - work->begin : 1;
    for (int64_t item = work->begin; item < work->end; item += blocks) {
        int64_t column = item % loop->strips * SCAN_MAX_COLUMNS;
        int64_t offset = (item / loop->strips * loop->length * loop->inner + column) * loop->size;
        loop->scan(blocks, loop->length, min_i64(loop->inner - column, SCAN_MAX_COLUMNS),
                   loop->inner, to + offset, from + offset);
    }
    return ACL_SUCCESS;
}

static DType scan_form(DType dtype) {
    switch (dtype_category(dtype)) {
    case CATEGORY_COMPLEX:
        return DT_C128;
    case CATEGORY_FLOAT:
        return dtype == DT_F64 ? DT_F64 : DT_F32;
    default:
        return dtype == DT_U8 || dtype == DT_I8 || dtype == DT_I32 ? dtype : DT_I64;
    }
}

/* to = from, with the values rounded to `dtype` on the way. */
static Status plan_copy_through(Plan *plan, const Tensor *from, DType dtype, Tensor *to) {
    Tensor rounded = *from;
    if (from->dtype != dtype && to->dtype != dtype) {
        TRY(stage_input(plan, from, dtype, &rounded));
    }
    return plan_copy(plan, &rounded, to);
}

static Status plan_scan(Plan *plan, const ScanKernel *kernel, const Tensor *self, int64_t dim,
                        DType dtype, Tensor *out) {
    int axis = 0;
    TRY(read_axis(self, dim, "dim", &axis));
    dtype = total_dtype(self, dtype, out);
    TRY(plan_output(plan, out, dtype, &self->shape));
    if (self->rank == 0 || tensor_count(self) == 0) {
        return plan_copy_through(plan, self, dtype, out);
    }
    DType form = scan_form(dtype);
    Tensor totals;
    TRY(stage_output(plan, out, form, &totals));
    bool is_direct = self->dtype == dtype && dtype == form && tensor_is_contiguous(self);
    if (!is_direct) {
        TRY(plan_copy_through(plan, self, dtype, &totals));
    }
    int64_t inner = shape_product(&self->shape, axis + 1, self->rank);
    ScanLoop loop = {.scan = kernel->by_dtype[form],
                     .to = totals.place,
                     .from = is_direct ? self->place : totals.place,
                     .length = self->dims[axis],
                     .inner = inner,
                     .strips = ceil_div(inner, SCAN_MAX_COLUMNS),
                     .size = dtype_size(form)};
    TRY(STEP(plan, run_scan, loop, shape_product(&self->shape, 0, axis) * loop.strips,
             loop.length * (min_i64(inner, SCAN_MAX_COLUMNS) * 2 * loop.size + 8),
             READS(is_direct ? self : &totals), WRITES(&totals)));
    return plan_copy_through(plan, &totals, dtype, out);
}

Status plan_cumsum(Plan *plan, const CumsumArguments *args) {
    return plan_scan(plan, SCAN_KERNEL(sum), args->self, args->dim, args->dtype, args->out);
}

Status plan_cumprod(Plan *plan, const CumprodArguments *args) {
    const Scalar *dim = args->dim;
    if (dtype_category(dim->dtype) != CATEGORY_INT) {
        return INVALID("dim is the %s number %g; give an integer", dtype_name(dim->dtype),
                       dim->value.real);
    }
    return plan_scan(plan, SCAN_KERNEL(product), args->self, dim->value.integer, args->dtype,
                     args->out);
}

Status plan_single_scan(Plan *plan, const SingleScanArguments *args) {
    if (args->exclusive || args->reverse) {
        return INVALID_ARGUMENT(args->exclusive ? "exclusive" : "reverse", "is true; pass false");
    }
    return plan_scan(plan, args->multiplies ? SCAN_KERNEL(product) : SCAN_KERNEL(sum), args->x,
                     args->axis, args->y->dtype, args->y);
}
