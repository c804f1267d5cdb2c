/* Gated units: an activation of one half of a tensor, times the other half. */
#include "engines/map/map.h"
#include "engines/map/named.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_activation.h"
#include "tensor/view.h"

#include <string.h>

static Status read_halves(const Tensor *x, int64_t dim, Tensor halves[2]) {
    int axis = 0;
    TRY(require_rank(x, 1, MAX_RANK));
    TRY(read_axis(x, dim, "dim", &axis));
    if (x->dims[axis] % 2 != 0) {
        return INVALID("%s has the shape %s and dim is %" PRId64 "; make that dimension even",
                       x->name, SHAPE_TEXT(&x->shape), dim);
    }
    int64_t half = x->dims[axis] / 2;
    halves[0] = view_slice(x, axis, 0, half, 1);
    halves[1] = view_slice(x, axis, half, half, 1);
    return ACL_SUCCESS;
}

/* Declares `grad_input`, and splits both it and x. */
static Status read_gradient_halves(Plan *plan, const Tensor *grad_output, const Tensor *x,
                                   int64_t dim, Tensor *grad_input, Tensor halves[2],
                                   Tensor grads[2]) {
    TRY(read_halves(x, dim, halves));
    TRY(require_shape(grad_output, &halves[0].shape));
    TRY(plan_output(plan, grad_input, x->dtype, &x->shape));
    return read_halves(grad_input, dim, grads);
}

Status plan_glu(Plan *plan, const GluArguments *args) {
    Tensor halves[2];
    TRY(read_halves(args->self, args->dim, halves));
    return MAP(plan, glu, args->out, &halves[0], &halves[1]);
}

Status plan_glu_backward(Plan *plan, const GluBackwardArguments *args) {
    Tensor halves[2], grads[2];
    TRY(read_gradient_halves(plan, args->grad_output, args->self, args->dim, args->grad_input,
                             halves, grads));
    TRY(MAP(plan, glu, &grads[0], args->grad_output, &halves[1]));
    return MAP(plan, glu_backward, &grads[1], args->grad_output, &halves[0], &halves[1]);
}

Status plan_swi_glu(Plan *plan, const SwiGluArguments *args) {
    Tensor halves[2];
    TRY(read_halves(args->x, args->dim, halves));
    return MAP(plan, swiglu, args->out, &halves[0], &halves[1]);
}

Status plan_swi_glu_grad(Plan *plan, const SwiGluGradArguments *args) {
    Tensor halves[2], grads[2];
    TRY(read_gradient_halves(plan, args->grad_output, args->x, args->dim, args->grad_input, halves,
                             grads));
    TRY(MAP(plan, swiglu_backward, &grads[0], args->grad_output, &halves[0], &halves[1]));
    return MAP(plan, swiglu, &grads[1], &halves[0], args->grad_output);
}

static Status check_approximate(int64_t approximate) {
    if (approximate != 0 && approximate != 1) {
        return INVALID("approximate is %" PRId64 "; use 0 for tanh or 1 for none", approximate);
    }
    return ACL_SUCCESS;
}

Status plan_ge_glu_v3(Plan *plan, const GeGluV3Arguments *args) {
    TRY(check_approximate(args->approximate));
    Tensor halves[2];
    TRY(read_halves(args->self, args->dim, halves));
    TRY(plan_gelu_v2(plan, &(GeluV2Arguments){.self = &halves[!args->activate_left],
                                              .approximate = !args->approximate,
                                              .out = args->out_gelu}));
    return MAP(plan, mul, args->out, args->out_gelu, &halves[args->activate_left]);
}

Status plan_ge_glu_v3_backward(Plan *plan, const GeGluV3BackwardArguments *args) {
    const Tensor *grad_output = args->grad_output;
    bool activate_left = args->activate_left;
    TRY(check_approximate(args->approximate));
    Tensor halves[2], grads[2], by_gelu = TEMPORARY;
    TRY(read_gradient_halves(plan, grad_output, args->self, args->dim, args->grad_input, halves,
                             grads));
    TRY(require_shape(args->gelu, &grad_output->shape));
    TRY(MAP(plan, mul, &grads[activate_left], grad_output, args->gelu));
    TRY(MAP_AS(plan, mul, dtype_promote(args->self->dtype, DT_F32), &by_gelu, grad_output,
               &halves[activate_left]));
    return plan_gelu_backward_v2(
        plan, &(GeluBackwardV2Arguments){.grad_output = &by_gelu,
                                         .self = &halves[!activate_left],
                                         .approximate = args->approximate ? "none" : "tanh",
                                         .grad_input = &grads[!activate_left]});
}

Status plan_gelu_mul(Plan *plan, const GeluMulArguments *args) {
    bool by_tanh = strcmp(args->approximate, "tanh") == 0;
    if (!by_tanh && strcmp(args->approximate, "none") != 0) {
        return INVALID("approximate is \"%.40s\"; use \"none\" or \"tanh\"", args->approximate);
    }
    Tensor halves[2];
    TRY(read_halves(args->input, -1, halves));
    TRY(plan_gelu_v2(
        plan, &(GeluV2Arguments){.self = &halves[0], .approximate = by_tanh, .out = args->out}));
    return MAP(plan, mul, args->out, args->out, &halves[1]);
}

/* Zeroes the rows that no group has. */
typedef struct Clearing {
    Place sizes, used, rows;
    int64_t groups, row_bytes;
} Clearing;

static Status run_counting(const void *parameters, const Work *work) {
    const Clearing *job = parameters;
    const LooseI64 *sizes = work_data(work, job->sizes);
    int64_t used = 0;
    for (int64_t i = 0; i < job->groups; i++) {
        int64_t size = sizes[i];
        if (size < 0) {
            return KERNEL_FAULT("groupIndex holds %" PRId64 " at position %" PRId64
                                "; give each group's number of rows",
                                size, i);
        }
        used = saturating_add(used, size);
    }
    *(LooseI64 *)work_data(work, job->used) = used;
    return ACL_SUCCESS;
}

static Status run_clearing(const void *parameters, const Work *work) {
    const Clearing *job = parameters;
    int64_t first = max_i64(*(LooseI64 *)work_data(work, job->used), work->begin);
    if (first < work->end) {
        memset((char *)work_data(work, job->rows) + first * job->row_bytes, 0,
               (work->end - first) * job->row_bytes);
    }
    return ACL_SUCCESS;
}

typedef struct UsedRows {
    Tensor x;
    Place used;
} UsedRows;

/* What is computed from the other rows is cleared. */
static Status follow_used_rows(const void *parameters, const Work *work) {
    const UsedRows *job = parameters;
    Tensor rows = job->x;
    rows.dims[0] = min_i64(rows.dims[0], *(LooseI64 *)work_data(work, job->used));
    trail_read_view(&rows);
    return ACL_SUCCESS;
}

static Status plan_counting(Plan *plan, const Tensor *group_index, Tensor *used) {
    Tensor sizes;
    TRY(require_rank(group_index, 1, 1));
    TRY(stage_input(plan, group_index, DT_I64, &sizes));
    TRY(plan_temporary(plan, used, DT_I64, SCALAR_SHAPE));
    Clearing job = {.sizes = sizes.place, .used = used->place, .groups = sizes.dims[0]};
    return STEP(plan, run_counting, job, 1, job.groups, CHECKS(&sizes), WRITES(used));
}

Status plan_clipped_swiglu(Plan *plan, const ClippedSwigluArguments *args) {
    Tensor halves[2], x, out, used = {0};
    int axis = 0;
    TRY(read_halves(args->x, args->dim, halves));
    TRY(read_axis(args->x, args->dim, "dim", &axis));
    const Shape shape = halves[0].shape;
    const int64_t rows = shape_product(&shape, 0, axis);
    const int64_t width = shape_product(&shape, axis, shape.rank);
    TRY(plan_output(plan, args->out, args->x->dtype, &shape));
    TRY(stage_output(plan, args->out, args->out->dtype, &out));
    TRY((args->group_index != NULL ? stage_named_reshaped : stage_reshaped)(
        plan, args->x, args->interleaved ? SHAPE(rows, width, 2) : SHAPE(rows, 2, width), &x));
    for (int i = 0; i < 2; i++) {
        halves[i] = view_select(&x, args->interleaved ? 2 : 1, i);
    }
    TRY(args->group_index != NULL ? plan_counting(plan, args->group_index, &used) : ACL_SUCCESS);
    Tensor matrix = out;
    tensor_set_shape(&matrix, SHAPE(rows, width));
    Step *since = plan->last;
    TRY(MAP(plan, clipped_swiglu, &matrix, &halves[0], &halves[1], REAL(args->alpha),
            REAL(args->limit), REAL(args->bias)));
    if (args->group_index != NULL) {
        const UsedRows read = {x, used.place};
        TRY(FOLLOWER(plan, since, follow_used_rows, read, NAMED(READS(&x)), READS(&used),
                     UPDATES(&out)));
        Clearing job = {
            .used = used.place, .rows = out.place, .row_bytes = width * dtype_size(out.dtype)};
        TRY(STEP(plan, run_clearing, job, rows, job.row_bytes, READS(&used), UPDATES(&out)));
    }
    return plan_copy(plan, &out, args->out);
}
