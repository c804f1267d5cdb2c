/* The experts' last product, whose rows are weighted and added to those of their tokens. */
#include "engines/indices/indices.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/grouped_matmul/experts.h"
#include "ops/integer_matmul/scales.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_grouped_matmul.h"
#include "tensor/view.h"

/* Threads share out the columns, so each token's rows are added in their order. */
enum { ITEM_COLUMNS = 256 };

typedef struct Combination {
    Place products, index, out;
    int64_t rows, columns;
} Combination;

static Status run_combination(const void *parameters, const Work *work) {
    const Combination *job = parameters;
    const int64_t first = work->begin * ITEM_COLUMNS;
    const int64_t count = min_i64(work->end * ITEM_COLUMNS, job->columns) - first;
    const LooseF32 *products = work_data(work, job->products);
    const LooseI64 *index = work_data(work, job->index);
    LooseF32 *out = work_data(work, job->out);
    MapFunction *add = MAP_KERNEL(add)->by_dtype[DT_F32];
    for (int64_t row = 0; row < job->rows; row++) {
        LooseF32 *to = out + index[row] * job->columns + first;
        add(count, to, (const void *[]){to, products + row * job->columns + first});
    }
    return ACL_SUCCESS;
}

static Status plan_shared_expert(Plan *plan, const FinalizeRoutingArguments *args, Tensor *sums) {
    const Tensor *shared = given_or_null(args->shared_input);
    if (shared == NULL) {
        return ACL_SUCCESS;
    }
    TRY(require_rank(shared, 2, 2));
    TRY(require_shape(shared, SHAPE(shared->dims[0], sums->dims[1])));
    const int64_t offset = args->shared_input_offset;
    if (offset < 0 || offset > sums->dims[0] - shared->dims[0]) {
        return INVALID("sharedInputOffset is %" PRId64 ", and sharedInput has %" PRId64
                       " rows; keep them within the %" PRId64 " rows of out",
                       offset, shared->dims[0], sums->dims[0]);
    }
    Tensor part = view_slice(sums, 0, offset, shared->dims[0], 1);
    return MAP_AS(plan, add_scaled, DT_F32, &part, &part, shared, REAL(args->shared_input_weight));
}

static Status plan_weighted_products(Plan *plan, const FinalizeRoutingArguments *args,
                                     Tensor *products) {
    Groups groups = {SPLIT_ROWS, args->group_list, LIST_OF_SIZES};
    TRY(read_list_form(args->group_list_type, false, &groups.form));
    const Tensor *token = given_or_null(args->pertoken_scale), *logit = given_or_null(args->logit);
    Experts experts = {.weight = args->x2,
                       .terms = {.scale = given_or_null(args->scale),
                                 .offset = given_or_null(args->offset),
                                 .token_scale = token != NULL ? token : logit,
                                 .bias = given_or_null(args->bias)}};
    read_int4_terms(&experts);
    TRY(require_none(experts.terms.offset));
    TRY(require_none(experts.terms.bias));
    Tensor left, right, both = TEMPORARY_OF(DT_F32);
    if (token != NULL && logit != NULL) {
        TRY(stage_row_scales(plan, token, args->x1->dims[0], &left));
        TRY(stage_row_scales(plan, logit, args->x1->dims[0], &right));
        TRY(MAP(plan, mul, &both, &left, &right));
        experts.terms.token_scale = &both;
    }
    return plan_expert_matmul(plan, args->x1, &experts, groups, products);
}

Status plan_finalize_routing(Plan *plan, const FinalizeRoutingArguments *args) {
    TRY(require_none(args->antiquant_scale));
    TRY(require_none(args->antiquant_offset));
    TRY(require_supported(args->dtype, 0, "dtype"));
    TRY(require_supported(args->transpose_x1, false, "transposeX1"));
    TRY(require_supported(args->transpose_x2, false, "transposeX2"));
    TRY(require_rank(args->x1, 2, 2));
    Tensor products = TEMPORARY_OF(DT_F32), index, sums, *out = args->out;
    TRY(plan_weighted_products(plan, args, &products));
    const int64_t rows = products.dims[0], columns = products.dims[1];
    const int64_t tokens = out->state == TENSOR_STORED && out->rank == 2 ? out->dims[0] : rows;
    TRY(plan_output(plan, out, DT_F32, SHAPE(tokens, columns)));
    TRY(require_shape(args->row_index, SHAPE(rows)));
    TRY(plan_checked_indices(plan, args->row_index, tokens, NEGATIVES_FAULT, &index));
    TRY(stage_output(plan, out, DT_F32, &sums));
    TRY(plan_copy(plan, REAL(0), &sums));
    Combination job = {products.place, index.place, sums.place, rows, columns};
    TRY(STEP(plan, run_combination, job, ceil_div(columns, ITEM_COLUMNS),
             saturating_mul(rows, 12 * (int64_t)ITEM_COLUMNS), READS(&products), READS(&index),
             UPDATES(&sums)));
    TRY(plan_shared_expert(plan, args, &sums));
    return plan_copy(plan, &sums, out);
}
