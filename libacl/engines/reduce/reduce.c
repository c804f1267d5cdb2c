/* A reduction is a chain of passes, each of which folds one axis in chunks of a fixed size and
 * leaves partial results to the next. So sums are cascaded, and threads do not change results. */
#include "engines/reduce/reduce.h"

#include "engines/reduce/pass.h"
#include "plan/arguments.h"
#include "plan/unit_axes.h"

#include <stdlib.h>

/* Rows from this length fold about as fast as columns. */
enum { LONG_ROW = 32 };

/* What is left of a reduction. Both tensors have every axis. */
typedef struct Job {
    Reduction reduction;
    Tensor from, to;
    bool is_done;
} Job;

Status read_reduced_axes(const Tensor *tensor, IntArray given, const char *name, unsigned *axes) {
    TRY(read_axes(tensor, given, name, axes));
    *axes = given.count == 0 ? all_axes(tensor) : *axes & all_axes(tensor);
    return ACL_SUCCESS;
}

int64_t reduced_count(const Tensor *tensor, unsigned axes) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        count *= axes & AXIS(axis) ? tensor->dims[axis] : 1;
    }
    return count;
}

Shape reduced_shape(const Tensor *tensor, unsigned axes, bool keep_axes) {
    Shape shape = {0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (keep_axes || !(axes & AXIS(axis))) {
            shape.dims[shape.rank++] = axes & AXIS(axis) ? 1 : tensor->dims[axis];
        }
    }
    return shape;
}

static bool is_folded(const Job *job, int axis) {
    return job->reduction.axes & AXIS(axis) && job->from.dims[axis] != 1;
}

/* Joins folded axes that continue each other in memory, and all of them if one is empty. */
static void merge_folded_axes(Job *job) {
    Tensor *from = &job->from;
    for (int inner = 0; inner < from->rank; inner++) {
        for (int outer = 0; outer < from->rank && is_folded(job, inner); outer++) {
            if (outer != inner && is_folded(job, outer) &&
                (from->dims[inner] == 0 ||
                 from->strides[outer] == from->strides[inner] * from->dims[inner])) {
                from->dims[inner] *= from->dims[outer];
                from->dims[outer] = 1;
                outer = -1;
            }
        }
    }
}

/* Long contiguous rows, or else the longest axis, which leaves the least. -1 if none is left. */
static int next_axis(const Job *job) {
    const Tensor *from = &job->from;
    int longest = -1;
    for (int axis = 0; axis < from->rank; axis++) {
        if (!is_folded(job, axis)) {
            continue;
        }
        if (from->strides[axis] == 1 && from->dims[axis] >= LONG_ROW) {
            return axis;
        }
        longest = longest < 0 || from->dims[axis] > from->dims[longest] ? axis : longest;
    }
    return longest;
}

/* Dense strides for `tensor`, with its axes in the order that the model's have in memory. */
static void order_like(Tensor *tensor, const Tensor *model) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t own = llabs(model->strides[axis]);
        tensor->strides[axis] = 1;
        for (int other = 0; other < tensor->rank; other++) {
            int64_t others = llabs(model->strides[other]);
            if (others < own || (others == own && other > axis)) {
                tensor->strides[axis] *= tensor->dims[other];
            }
        }
    }
}

static Status plan_next_pass(Plan *plan, Job *job) {
    merge_folded_axes(job);
    int axis = next_axis(job);
    Pass pass = {.reduction = job->reduction, .from = job->from, .length = 1, .stride = 1};
    if (axis >= 0) {
        pass.length = job->from.dims[axis];
        pass.stride = job->from.strides[axis];
        pass.from.dims[axis] = 1;
    }
    TRY(pass_prepare(&pass));
    int64_t count = tensor_count(&pass.from);
    job->is_done = count == 0 || (pass.chunks == 1 && count == tensor_count(&job->to));
    if (job->is_done) {
        return count == 0 ? ACL_SUCCESS : plan_pass(plan, &pass, &job->to, 0);
    }

    DType accumulator = pass.reduction.kernel->by_dtype[pass.form].accumulator;
    Tensor partial;
    TRY(plan_temporary(plan, &partial, accumulator, SHAPE(pass.chunks, count)));
    partial.shape = pass.from.shape;
    order_like(&partial, &pass.from);
    pass.reduction.result = accumulator;
    pass.reduction.divisor = pass.reduction.root = 1;
    TRY(plan_pass(plan, &pass, &partial, count));

    partial.dims[axis] = pass.chunks;
    partial.strides[axis] = count;
    job->from = partial;
    job->reduction.kernel = job->reduction.kernel->combine;
    job->reduction.dtype = accumulator;
    job->reduction.parameter = NULL;
    return ACL_SUCCESS;
}

static Status begin_job(Plan *plan, Job *job, const Reduction *reduction, const Tensor *self,
                        Tensor *out) {
    Shape shape = reduced_shape(self, reduction->axes, reduction->keep_axes);
    Tensor to;
    TRY(plan_output_past_unit_axes(plan, out, reduction->result, &shape, &to));
    if (self->dtype > DT_C128 || out->dtype > DT_C128 || reduction->result > DT_C128) {
        return INVALID_DTYPE(self->name,
                             "has dtype %s, and a %s result for %s cannot be computed; use float32",
                             dtype_name(self->dtype), dtype_name(reduction->result), out->name);
    }
    *job = (Job){*reduction, *self, to, false};
    job->to.shape = reduced_shape(self, reduction->axes, true);
    for (int axis = 0, own = 0; axis < self->rank && !reduction->keep_axes; axis++) {
        job->to.strides[axis] = reduction->axes & AXIS(axis) ? 0 : to.strides[own++];
    }
    return ACL_SUCCESS;
}

static Status plan_jobs(Plan *plan, Job *jobs, int64_t count) {
    for (bool is_done = false; !is_done;) {
        Siblings siblings = siblings_begin(plan);
        is_done = true;
        for (int64_t i = 0; i < count; i++) {
            if (!jobs[i].is_done) {
                TRY(plan_next_pass(plan, &jobs[i]));
                siblings_join(plan, &siblings);
                is_done &= jobs[i].is_done;
            }
        }
    }
    return ACL_SUCCESS;
}

Status plan_reduce(Plan *plan, const Reduction *reduction, const Tensor *self, Tensor *out) {
    Job job;
    TRY(begin_job(plan, &job, reduction, self, out));
    return plan_jobs(plan, &job, 1);
}

Status plan_reduce_each(Plan *plan, const Reduction *reductions, const Tensor *selves, Tensor *outs,
                        int64_t count) {
    Job *jobs = arena_alloc(&plan->arena, (size_t)count, sizeof *jobs);
    if (jobs == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (int64_t i = 0; i < count; i++) {
        TRY(begin_job(plan, &jobs[i], &reductions[i], &selves[i], &outs[i]));
    }
    return plan_jobs(plan, jobs, count);
}

static Status plan_divided_sum(Plan *plan, const Tensor *self, unsigned axes, bool keep_axes,
                               int64_t divisor, Tensor *out) {
    DType dtype = dtype_is_half(self->dtype) && out->dtype == DT_F32 ? DT_F32 : self->dtype;
    Reduction sum = REDUCTION(sum, dtype, axes, keep_axes);
    sum.divisor = (double)divisor;
    return plan_reduce(plan, &sum, self, out);
}

Status plan_sum_axes(Plan *plan, const Tensor *self, unsigned axes, bool keep_axes, Tensor *out) {
    return plan_divided_sum(plan, self, axes, keep_axes, 1, out);
}

Status plan_mean_axes(Plan *plan, const Tensor *self, unsigned axes, bool keep_axes, Tensor *out) {
    return plan_divided_sum(plan, self, axes, keep_axes, reduced_count(self, axes), out);
}
