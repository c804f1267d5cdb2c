/* Integer products that quantise a floating x themselves. */
#include "engines/map/map.h"
#include "ops/grouped_matmul/experts.h"
#include "ops/integer_matmul/scales.h"
#include "ops/quantization/quantize.h"
#include "plan/arguments.h"
#include "plans_grouped_matmul.h"
#include "tensor/view.h"

#include <string.h>

/* `levels` and `scales` are pending. */
static Status plan_levels(Plan *plan, const QuantMatmulDequantArguments *args, Tensor *levels,
                          Tensor *scales) {
    const char *mode = args->quant_mode != NULL ? args->quant_mode : "pertoken";
    const Tensor *smoothing = args->smooth_scale;
    TRY(smoothing != NULL ? require_shape(smoothing, SHAPE(args->x->dims[1])) : ACL_SUCCESS);
    if (strcmp(mode, "pertoken") == 0) {
        TRY(require_none(args->x_scale));
        return plan_quantize_rows(plan, args->x, smoothing, levels, scales);
    }
    if (strcmp(mode, "pertensor") != 0) {
        return INVALID("quantMode is \"%.40s\"; use \"pertoken\" or \"pertensor\"", mode);
    }
    if (args->x_scale == NULL) {
        return INVALID("xScale is null; give one number for the quantMode \"pertensor\"");
    }
    TRY(require_shape(args->x_scale, SHAPE(1)));
    *scales = *args->x_scale;
    Tensor x = *args->x;
    if (smoothing != NULL) {
        x = TEMPORARY_OF(DT_F32);
        TRY(MAP_AS(plan, mul, DT_F32, &x, args->x, smoothing));
    }
    return plan_quantize_affine(plan, &x, (Affine){scales, NULL, true}, 1, levels);
}

Status plan_quant_matmul_dequant(Plan *plan, const QuantMatmulDequantArguments *args) {
    TRY(require_none(args->bias));
    TRY(require_none(args->x_offset));
    TRY(require_supported(args->transpose_weight, true, "transposeWeight"));
    const bool is_grouped = args->group_list != NULL;
    const int rank = 2 + is_grouped;
    TRY(require_rank(args->x, 2, 2));
    TRY(require_rank(args->weight, rank, rank));
    Shape columns = args->weight->shape;
    columns.rank--;
    TRY(require_shape(args->weight_scale, &columns));
    TRY(plan_output(plan, args->out, args->x->dtype,
                    SHAPE(args->x->dims[0], columns.dims[rank - 2])));
    Tensor levels = TEMPORARY_OF(DT_I8), scales = TEMPORARY_OF(DT_F32);
    TRY(plan_levels(plan, args, &levels, &scales));
    levels.name = args->x->name;
    const Tensor weight = view_transpose(args->weight, rank - 2, rank - 1);
    const Experts experts = {.weight = &weight,
                             .terms = {.scale = args->weight_scale, .token_scale = &scales}};
    const Groups groups = {.list = args->group_list,
                           .form = LIST_OF_ENDS,
                           .split = is_grouped ? SPLIT_ROWS : SPLIT_NONE};
    return plan_expert_matmul(plan, &levels, &experts, groups, args->out);
}
