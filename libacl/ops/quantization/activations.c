/* Activations whose rows are quantised as they are made. */
#include "engines/map/move.h"
#include "engines/map/stage.h"
#include "ops/quantization/dequantizer.h"
#include "ops/quantization/fused_kernels.h"
#include "ops/quantization/quantizer.h"
#include "plan/arguments.h"
#include "plans_quantization.h"

#include <math.h>

typedef struct ActivatedRows {
    Dequantizer source;          /* of a real x, only its x, dtype and width are set */
    const MapKernel *activation; /* or null, for the gating */
    Gating gating;
    Quantizer quantizer;
} ActivatedRows;

static void activate_row(const ActivatedRows *job, const Work *work, Spot spot) {
    const Dequantizer *source = &job->source;
    RealRun x = {work->scratch, DT_F32, source->width};
    if (source->dtype == DT_I32) {
        read_dequantized(source, work, spot, x.count, DT_F32, work->scratch);
    } else {
        x.dtype = source->dtype;
        x.values = (const char *)work_data(work, source->x.place) +
                   spot.row * x.count * dtype_size(x.dtype);
    }
    if (job->activation == NULL) {
        FUSED_ROW_KERNELS()->gate(x, &job->gating, work->scratch);
        return;
    }
    if (x.dtype != DT_F32) {
        CONVERT_KERNELS()->convert[x.dtype][DT_F32](x.count, work->scratch, &x.values);
        x.values = work->scratch;
    }
    job->activation->by_dtype[DT_F32](x.count, work->scratch, &x.values);
}

static Status run_activated_rows(const void *parameters, const Work *work) {
    const ActivatedRows *job = parameters;
    const RealRun activated = {work->scratch, DT_F32, job->quantizer.width};
    for (int64_t row = work->begin; row < work->end; row++) {
        const Spot spot = start_of_row(&job->quantizer.groups, work, row);
        if (spot.group != NO_GROUP) {
            activate_row(job, work, spot);
        }
        write_quantized(&job->quantizer, work, spot, activated);
    }
    return ACL_SUCCESS;
}

static Status follow_activated_rows(const void *parameters, const Work *work) {
    const ActivatedRows *job = parameters;
    const Quantizer *quantizer = &job->quantizer;
    follow_grouped_rows(&quantizer->groups, work, &job->source.x, quantizer->rows);
    follow_grouped_rows(&quantizer->groups, work, &job->source.row_scale.table, quantizer->rows);
    return ACL_SUCCESS;
}

static Status stage_reals(Plan *plan, const Tensor *x, Dequantizer *source) {
    *source = (Dequantizer){.dtype = x->dtype, .width = x->dims[x->rank - 1]};
    return stage_input(plan, x, x->dtype, &source->x);
}

/* `args->scale` gets zeros in the static mode, where it may be null. */
static Status begin_rows(Plan *plan, const ActivationQuantArguments *args, Levels levels,
                         bool has_sizes, ActivatedRows *job) {
    bool is_dynamic;
    TRY(read_either(args->quant_mode, "quantMode", "static", "dynamic", &is_dynamic));
    TRY(require_round_mode(args->round_mode, "rint"));
    TRY(require_rank(args->x, 1, MAX_RANK));
    Shape shape = args->x->shape;
    const Shape rows = shape_of_rows(&shape);
    if (job->activation == NULL) {
        if (shape.dims[rows.rank] % 2 != 0) {
            return INVALID("x has the shape %s; make its last dimension even", SHAPE_TEXT(&shape));
        }
        shape.dims[rows.rank] /= 2;
    }
    Quantizer *quantizer = &job->quantizer;
    TRY(begin_quantizer(plan, &shape, rows.rank, levels, args->y, quantizer));
    if (args->scale != NULL) {
        TRY(find_row_scales(plan, &rows, args->scale, NULL, quantizer));
    } else if (is_dynamic) {
        return INVALID("outScale is null; give one for the quantMode \"dynamic\"");
    }
    TRY(stage_row_groups(plan, args->group_index, has_sizes, quantizer->rows, &quantizer->groups));
    if (!is_dynamic) {
        quantizer->peak = 0;
        TRY(stage_terms(plan, args->quant_offset, &quantizer->groups, quantizer->width,
                        &quantizer->offset));
    }
    return stage_terms(plan, args->quant_scale, &quantizer->groups, quantizer->width,
                       args->divides && !is_dynamic ? &quantizer->divisor : &quantizer->factor);
}

static Status plan_rows(Plan *plan, const ActivationQuantArguments *args,
                        const ActivatedRows *job) {
    const Quantizer *quantizer = &job->quantizer;
    const bool is_grouped = is_present(&quantizer->groups.ends);
    TRY(FOLLOWED_STEP(plan, run_activated_rows, is_grouped ? follow_activated_rows : NULL, *job,
                      quantizer->rows, 64 + 28 * quantizer->width,
                      DEQUANTIZER_ACCESSES_NAMED_IF(is_grouped, &job->source),
                      QUANTIZER_ACCESSES(quantizer), PER_THREAD(4 * job->source.width)));
    return finish_quantizer(plan, quantizer, args->y, args->scale, NULL);
}

Status plan_gelu_quant(Plan *plan, const ActivationQuantArguments *args) {
    bool by_tanh;
    TRY(read_either(args->approximate, "approximate", "none", "tanh", &by_tanh));
    ActivatedRows job = {.activation = by_tanh ? MAP_KERNEL(gelu_tanh) : MAP_KERNEL(gelu)};
    TRY(begin_rows(plan, args, levels_stored_as(args->dst_type), false, &job));
    TRY(stage_reals(plan, args->x, &job.source));
    return plan_rows(plan, args, &job);
}

static Gating plain_gating(const ActivationQuantArguments *args) {
    return (Gating){args->activate_left ? GATES_FIRST : GATES_LAST, .is_plain = true};
}

Status plan_gated_quant(Plan *plan, const ActivationQuantArguments *args) {
    if (args->group_list_type != 0 && args->group_list_type != 1) {
        return INVALID("groupListType is %" PRId64 "; use 0 for ends or 1 for sizes",
                       args->group_list_type);
    }
    if (args->acl_type != ACL_INT8 && args->acl_type != ACL_INT4) {
        return INVALID("dstType is %" PRId64 "; use ACL_INT8 or ACL_INT4", args->acl_type);
    }
    ActivatedRows job = {.gating = plain_gating(args)};
    const Levels levels = {args->acl_type == ACL_INT4 ? DT_I4 : DT_I8, DT_I8};
    TRY(begin_rows(plan, args, levels, args->group_list_type == 1, &job));
    job.quantizer.inverts_scales = true;
    TRY(stage_reals(plan, args->x, &job.source));
    return plan_rows(plan, args, &job);
}

static Status read_gating(const ActivationQuantArguments *args, Gating *gating) {
    int axis;
    TRY(read_axis(args->x, args->activate_dim, "activateDim", &axis));
    if (axis < args->x->rank - 1) {
        return INVALID("activateDim is %" PRId64 "; use -1, as only the last axis is implemented",
                       args->activate_dim);
    }
    *gating = plain_gating(args);
    if (args->swiglu_mode == 0) {
        return ACL_SUCCESS;
    }
    if (args->swiglu_mode != 1 && args->swiglu_mode != 2) {
        return INVALID("swigluMode is %" PRId64 "; use 0, 1 or 2", args->swiglu_mode);
    }
    if (!isgreater(args->clamp_limit, 0)) {
        return INVALID("clampLimit is %g; use a positive number", args->clamp_limit);
    }
    *gating = (Gating){args->swiglu_mode == 1 ? GATES_EVEN : gating->gates, false,
                       (float)args->clamp_limit, (float)args->glu_alpha, (float)args->glu_bias};
    return ACL_SUCCESS;
}

Status plan_dequant_swiglu_quant(Plan *plan, const ActivationQuantArguments *args) {
    ActivatedRows job = {0};
    TRY(read_gating(args, &job.gating));
    const Levels levels =
        args->dst_type == DT_NONE ? levels_of(args->y) : levels_stored_as(args->dst_type);
    TRY(begin_rows(plan, args, levels, true, &job));
    const SumScales scales = {args->weight_scale, args->activation_scale, args->bias};
    if (args->x->dtype == DT_I32 && scales.weight_scale != NULL) {
        TRY(stage_sums(plan, args->x, scales, &job.quantizer.groups, &job.source));
    } else if (args->x->dtype == DT_I32) {
        return INVALID("weightScale is null; give one for an x of int32");
    } else if (scales.weight_scale != NULL || scales.activation_scale != NULL ||
               scales.bias != NULL) {
        return INVALID("x is %s; pass null for weightScale, activationScale and bias, which are "
                       "for int32",
                       dtype_name(args->x->dtype));
    } else {
        TRY(stage_reals(plan, args->x, &job.source));
    }
    return plan_rows(plan, args, &job);
}
