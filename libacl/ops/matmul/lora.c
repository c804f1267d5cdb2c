/* Low-rank adapters, where each row chooses its own. */
#include "engines/map/named.h"
#include "ops/matmul/lora_kernels.h"
#include "plan/arguments.h"
#include "plans_matmul.h"
#include "tensor/view.h"

enum { NO_ADAPTER = -1 };

typedef struct IndexCheck {
    Place indices;
    int64_t adapters;
} IndexCheck;

static Status run_index_check(const void *parameters, const Work *work) {
    const IndexCheck *job = parameters;
    const LooseI64 *indices = work_data(work, job->indices);
    for (int64_t row = work->begin; row < work->end; row++) {
        if (indices[row] < NO_ADAPTER || indices[row] >= job->adapters) {
            return KERNEL_FAULT("indices holds %" PRId64 " at position %" PRId64
                                "; use an adapter in [0, %" PRId64 "), or -1 for none",
                                indices[row], row, job->adapters);
        }
    }
    return ACL_SUCCESS;
}

/* out[row] += scale * weights[indices[row]] @ x[row]. */
typedef struct Adaptation {
    Tensor weights; /* [adapters, rows, depth], each matrix contiguous */
    Place indices, x, out;
    int64_t rows;
    float scale;
} Adaptation;

static Status run_adaptation(const void *parameters, const Work *work) {
    const Adaptation *job = parameters;
    const Tensor *weights = &job->weights;
    const int64_t width = weights->dims[1], depth = weights->dims[2];
    const LooseI64 *indices = work_data(work, job->indices);
    const LooseF32 *x = work_data(work, job->x);
    LooseF32 *out = work_data(work, job->out);
    for (int64_t row = work->begin; row < work->end; row++) {
        int64_t index = indices[row];
        if (index >= 0 && index < weights->dims[0] && depth > 0) {
            const char *matrix = (char *)work_data(work, weights->place) +
                                 index * weights->strides[0] * dtype_size(weights->dtype);
            KERNELS(LoraKernel, lora)
                ->add_product(weights->dtype, matrix, width, depth, x + row * depth, job->scale,
                              out + row * width);
        }
    }
    return ACL_SUCCESS;
}

static Status follow_adaptation(const void *parameters, const Work *work) {
    const Adaptation *job = parameters;
    const LooseI64 *indices = work_data(work, job->indices);
    for (int64_t row = 0; row < job->rows; row++) {
        if (indices[row] != NO_ADAPTER && (row == 0 || indices[row] != indices[row - 1])) {
            const Tensor matrix = view_select(&job->weights, 0, indices[row]);
            trail_read_view(&matrix);
        }
    }
    return ACL_SUCCESS;
}

static Status plan_adaptation(Plan *plan, const Tensor *stack, int64_t layer, const Tensor *indices,
                              const Tensor *x, double scale, const Tensor *out) {
    Tensor weights = view_select(stack, 1, layer), one = view_select(&weights, 0, 0);
    Adaptation job = {weights, indices->place, x->place, out->place, x->dims[0], (float)scale};
    if (!tensor_is_contiguous(&one)) {
        TRY(stage_named(plan, &weights, weights.dtype, &job.weights));
    }
    return FOLLOWED_STEP(plan, run_adaptation, follow_adaptation, job, x->dims[0],
                         saturating_mul(tensor_count(&one), 4), NAMED(READS(&job.weights)),
                         READS(indices), READS(x), UPDATES(out));
}

static Status check_lora(const AddLoraArguments *args) {
    const Tensor *a = args->weight_a, *b = args->weight_b;
    TRY(require_rank(args->y, 2, 2));
    TRY(require_rank(args->x, 2, 2));
    TRY(require_rank(b, 4, 4));
    const int64_t rows = args->y->dims[0], width = b->dims[2];
    TRY(require_shape(args->x, SHAPE(rows, a != NULL ? args->x->dims[1] : b->dims[3])));
    TRY(require_shape(args->indices, SHAPE(rows)));
    if (a != NULL) {
        TRY(require_shape(a, SHAPE(b->dims[0], b->dims[1], b->dims[3], args->x->dims[1])));
    }
    if (args->layer_idx < 0 || args->layer_idx >= b->dims[1]) {
        return INVALID("layerIdx is %" PRId64 "; use one of weightB's layers, in [0, %" PRId64 ")",
                       args->layer_idx, b->dims[1]);
    }
    if (args->y_slice_size != width) {
        return INVALID("ySliceSize is %" PRId64 "; use the %" PRId64 " rows of weightB's matrices",
                       args->y_slice_size, width);
    }
    if (args->y_offset < 0 || args->y_offset > args->y->dims[1] - width) {
        return INVALID("yOffset is %" PRId64 " and ySliceSize is %" PRId64
                       "; keep the slice within y's %" PRId64 " columns",
                       args->y_offset, width, args->y->dims[1]);
    }
    return ACL_SUCCESS;
}

Status plan_add_lora(Plan *plan, const AddLoraArguments *args) {
    TRY(check_lora(args));
    TRY(plan_output(plan, args->out, args->y->dtype, &args->y->shape));
    Tensor indices, x, narrow, sums;
    TRY(stage_input(plan, args->indices, DT_I64, &indices));
    IndexCheck check = {indices.place, args->weight_b->dims[0]};
    TRY(STEP(plan, run_index_check, check, indices.dims[0], 8, CHECKS(&indices)));
    TRY(stage_input(plan, args->x, DT_F32, &x));
    if (args->weight_a != NULL) {
        TRY(plan_temporary(plan, &narrow, DT_F32, SHAPE(x.dims[0], args->weight_a->dims[2])));
        TRY(plan_copy(plan, REAL(0), &narrow));
        TRY(plan_adaptation(plan, args->weight_a, args->layer_idx, &indices, &x, 1, &narrow));
        x = narrow;
    }
    Tensor slice = view_slice(args->y, 1, args->y_offset, args->y_slice_size, 1);
    TRY(stage_input(plan, &slice, DT_F32, &sums));
    TRY(plan_adaptation(plan, args->weight_b, args->layer_idx, &indices, &x, args->scale, &sums));
    TRY(plan_copy(plan, &sums, &slice));
    return plan_copy(plan, args->y, args->out);
}
