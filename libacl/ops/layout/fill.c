#include "base/zeros.h"
#include "engines/map/copy.h"
#include "engines/map/move.h"
#include "plan/arguments.h"
#include "plan/steps.h"
#include "plans_layout.h"

#include <math.h>

typedef struct Clearing {
    Place to;
    size_t size;
} Clearing;

static void stream_zeros(char *to, size_t size) {
    _Alignas(64) static const char zeros[16 << 10];
    for (size_t done = 0; done < size;) {
        size_t room = sizeof zeros - (uintptr_t)(to + done) % sizeof zeros;
        size_t count = room < size - done ? room : size - done;
        COPY_KERNELS()->stream(to + done, zeros, (int64_t)count);
        done += count;
    }
    COPY_KERNELS()->stream_fence();
}

static Status run_clearing(const void *parameters, const Work *work) {
    const Clearing *job = parameters;
    zeros_fill(work_data(work, job->to), job->size, work->begin, work->end, stream_zeros);
    return ACL_SUCCESS;
}

static bool is_large_run(const Tensor *x) {
    return x->state != TENSOR_PENDING && x->layout.kind == LAYOUT_STRIDED &&
           tensor_is_contiguous(x) && tensor_count(x) * dtype_size(x->dtype) >= ZEROS_LEAST_BYTES;
}

static Status plan_clearing(Plan *plan, const Tensor *x) {
    Clearing job = {x->place, (size_t)(tensor_count(x) * dtype_size(x->dtype))};
    TRY(STEP(plan, run_clearing, job, zeros_chunk_count(job.size), ZEROS_CHUNK, WRITES(x)));
    plan->last->spares_ram = true;
    return ACL_SUCCESS;
}

static bool is_positive_zero(const Tensor *x) {
    return x->state == TENSOR_SCALAR && scalar_equals(x, 0) && !signbit(x->value.real) &&
           !signbit(x->value.imaginary);
}

Status plan_inplace_fill_tensor(Plan *plan, const InplaceFillTensorArguments *args) {
    Tensor element;
    TRY(read_one_element(args->value, &element));
    return plan_copy(plan, &element, args->self);
}

/* As bytes, which also serves the types that no number can be cast to. */
Status plan_inplace_zero(Plan *plan, const InplaceZeroArguments *args) {
    if (args->self->state == TENSOR_PENDING) {
        return INVALID("self is a pending tensor; pass an allocated one");
    }
    if (is_large_run(args->self)) {
        return plan_clearing(plan, args->self);
    }
    Tensor zero;
    TRY(plan_constant(plan, &zero, args->self->dtype, SCALAR_SHAPE, (const double[2]){0}));
    return plan_copy(plan, &zero, args->self);
}

Status plan_inplace_copy(Plan *plan, const InplaceCopyArguments *args) {
    if (is_positive_zero(args->src) && is_large_run(args->self)) {
        return plan_clearing(plan, args->self);
    }
    return plan_copy(plan, args->src, args->self);
}
