/* The experts' first product, their SwiGLU, and each row's quantisation for the second product. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/grouped_matmul/experts.h"
#include "ops/integer_matmul/scales.h"
#include "ops/quantization/quantize.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_grouped_matmul.h"
#include "tensor/layout.h"
#include "tensor/view.h"

/* Clients may give FRACTAL_NZ weights the shape of their blocks, which has two more axes. */
static Status read_weight(const Tensor *given, int rank, int64_t depth, Tensor *weight) {
    *weight = *given;
    if (given->rank != rank + 2 || given->layout.kind != LAYOUT_STRIDED) {
        return require_rank(given, rank, rank);
    }
    Shape shape = given->shape;
    shape.rank = rank;
    shape.dims[rank - 2] = depth;
    shape.dims[rank - 1] = given->dims[rank - 2] * given->dims[rank + 1];
    TRY(dims_validate(shape.dims, (uint64_t)rank, dtype_size(given->dtype), given->name));
    tensor_set_shape(weight, &shape);
    weight->place.offset = 0;
    if (tensor_count(given) == 0 || !tensor_is_contiguous(given) ||
        !layout_make_blocked(weight, ACL_FORMAT_FRACTAL_NZ, given->dims, given->rank)) {
        return layout_refuse_storage(ACLNN_ERR_PARAM_INVALID, weight, ACL_FORMAT_FRACTAL_NZ,
                                     given->dims, given->rank);
    }
    weight->place = given->place;
    return ACL_SUCCESS;
}

typedef struct GatedRows {
    Place products, smooth, out, scales;
    int64_t width; /* of a row of the result */
    bool has_smooth;
} GatedRows;

static Status run_gated_rows(const void *parameters, const Work *work) {
    const GatedRows *job = parameters;
    const int64_t width = job->width;
    const LooseF32 *products = work_data(work, job->products);
    const LooseF32 *smooth = work_data(work, job->smooth);
    LooseF32 *scales = work_data(work, job->scales);
    int8_t *out = work_data(work, job->out);
    for (int64_t row = work->begin; row < work->end; row++) {
        const LooseF32 *gate = products + 2 * row * width;
        MAP_KERNEL(swiglu)->by_dtype[DT_F32](width, work->scratch,
                                             (const void *[]){gate, gate + width});
        scales[row] =
            quantize_row(DT_F32, work->scratch, job->has_smooth ? smooth + row * width : NULL,
                         width, out + row * width);
    }
    return ACL_SUCCESS;
}

static Status plan_gated_rows(Plan *plan, const SwigluQuantArguments *args, const Tensor *products,
                              Groups groups) {
    const int64_t rows = products->dims[0], width = products->dims[1] / 2;
    if (products->dims[1] % 2 != 0 || width == 0) {
        return INVALID("weight has %" PRId64 " columns; give it two halves that are not empty",
                       products->dims[1]);
    }
    TRY(plan_output(plan, args->output, DT_I8, SHAPE(rows, width)));
    TRY(plan_output(plan, args->output_scale, DT_F32, SHAPE(rows)));
    const Tensor *given = given_or_null(args->smooth_scale);
    Tensor smooth = {0}, out, scales;
    if (given != NULL) {
        Tensor factors, of_rows = TEMPORARY_OF(DT_F32);
        TRY(require_rank(given, 1, 2));
        TRY(view_terms(given, (TermsShape){given->dims[0], width, true, false}, &factors));
        factors = view_select(&factors, 1, 0);
        TRY(plan_expert_rows(plan, &factors, rows, groups, &of_rows));
        smooth = of_rows;
    }
    TRY(stage_output(plan, args->output, DT_I8, &out));
    TRY(stage_output(plan, args->output_scale, DT_F32, &scales));
    GatedRows job = {products->place, smooth.place, out.place, scales.place, width, given != NULL};
    TRY(STEP(plan, run_gated_rows, job, rows, 32 * width, READS(products), READS(&smooth),
             WRITES(&out), WRITES(&scales), PER_THREAD(4 * width)));
    TRY(plan_copy(plan, &out, args->output));
    return plan_copy(plan, &scales, args->output_scale);
}

static Status plan_gated_experts(Plan *plan, const SwigluQuantArguments *args, TensorList weights,
                                 TensorList scales, TensorList assists) {
    Groups groups = {SPLIT_ROWS, args->group_list, LIST_OF_ENDS};
    TRY(read_list_form(args->group_list_type, false, &groups.form));
    TRY(require_rank(args->x, 2, 2));
    const int64_t count = weights.count;
    if (count == 0 || scales.count != count || (assists.count != count && assists.count != 0)) {
        return INVALID("weight has %" PRId64 " tensors, weightScale %" PRId64
                       " and weightAssistMatrix %" PRId64
                       "; give the first two as many, and the last that or none",
                       count, scales.count, assists.count);
    }
    Tensor rows, products = TEMPORARY_OF(DT_F32);
    TRY(stage_rows(plan, args->x, &rows));
    Experts *experts = arena_alloc(&plan->arena, (size_t)count, sizeof *experts);
    Tensor *views = arena_alloc(&plan->arena, (size_t)count, sizeof *views);
    if (experts == NULL || views == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (int64_t i = 0; i < count; i++) {
        const Tensor *weight = &weights.items[i];
        const Tensor *assist = assists.count > 0 ? given_or_null(&assists.items[i]) : NULL;
        TRY(require_same_dtype(weight, weights.items));
        TRY(read_weight(weight, count > 1 ? 2 : 3, rows.dims[1], &views[i]));
        TRY(args->x->dtype == DT_I8 && weight->dtype != DT_I8 ? ACL_SUCCESS : require_none(assist));
        experts[i] = (Experts){.weight = &views[i],
                               .terms = {.scale = &scales.items[i],
                                         .token_scale = args->x_scale,
                                         .compensation = assist}};
    }
    TRY(plan_expert_list_matmul(plan, &rows, experts, count, groups, &products));
    return plan_gated_rows(plan, args, &products, groups);
}

Status plan_swiglu_quant(Plan *plan, const SwigluQuantArguments *args) {
    TRY(require_none(args->offset));
    TRY(plan_output(plan, args->output_offset, DT_F32, &(Shape){0}));
    TRY(plan_copy(plan, REAL(0), args->output_offset));
    Tensor weight = *args->weight, scale = *args->weight_scale;
    Tensor assist = args->bias != NULL ? *args->bias : (Tensor){.state = TENSOR_ABSENT};
    return plan_gated_experts(plan, args, (TensorList){&weight, 1}, (TensorList){&scale, 1},
                              (TensorList){&assist, 1});
}

Status plan_swiglu_quant_of_lists(Plan *plan, const SwigluQuantArguments *args) {
    TRY(require_none(args->bias));
    TRY(require_supported(args->quant_mode, 0, "quantMode"));
    TRY(require_supported(args->dequant_dtype, ACL_FLOAT, "dequantDtype"));
    if (args->dequant_mode != 0 && args->dequant_mode != 1) {
        return INVALID("dequantMode is %" PRId64
                       "; use 0 for a scale for each column, or 1 for groups",
                       args->dequant_mode);
    }
    return plan_gated_experts(plan, args, args->weights, args->weight_scales,
                              args->weight_assist_matrix);
}
