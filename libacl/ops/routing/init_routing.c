/* Copies tokens to the experts' rows for serving: with capacities, counts and int8 rows. */
#include "engines/map/copy.h"
#include "ops/quantization/quantize.h"
#include "ops/routing/positions.h"
#include "ops/routing/rows.h"
#include "plan/arguments.h"
#include "plan/options.h"
#include "plan/unaligned.h"
#include "plans_routing.h"

enum { MOST_EXPERTS = 1 << 16 };
enum { QUANT_NONE = -1, QUANT_STATIC, QUANT_DYNAMIC };
enum { COUNT_ENDS, COUNT_SIZES, COUNT_PAIRS };

static Status check_tokens(const Tensor *x, const Tensor *experts) {
    TRY(require_rank(x, 2, 2));
    TRY(require_rank(experts, 2, 2));
    return require_shape(experts, SHAPE(x->dims[0], experts->dims[1]));
}

/* The first version, whose caller numbers the routes */

typedef struct Renumbering {
    Place numbers, places;
    int64_t routes, tokens;
} Renumbering;

/* Replaces each row's number by its token. */
static Status run_renumbering(const void *parameters, const Work *work) {
    const Renumbering *job = parameters;
    LooseI64 *numbers = work_data(work, job->numbers), *places = work_data(work, job->places);
    for (int64_t row = 0; row < job->routes; row++) {
        if (places[numbers[row]] >= 0) {
            return KERNEL_FAULT("rowIdx holds %" PRId64 " twice; give each route its own number",
                                numbers[row]);
        }
        places[numbers[row]] = row;
        numbers[row] %= job->tokens;
    }
    return ACL_SUCCESS;
}

Status plan_moe_init_routing(Plan *plan, const MoeInitRoutingArguments *args) {
    const Tensor *x = args->x;
    TRY(check_tokens(x, args->expert_idx));
    TRY(require_shape(args->row_idx, &args->expert_idx->shape));
    TRY(require_between(args->active_num, 0, INT32_MAX, "activeNum"));
    int64_t routes = tensor_count(args->expert_idx);
    int64_t rows = min_i64(args->active_num, x->dims[0]) * args->expert_idx->dims[1];
    TRY(plan_output(plan, args->expanded_x_out, x->dtype, SHAPE(rows, x->dims[1])));
    TRY(plan_output(plan, args->expanded_expert_idx_out, args->expert_idx->dtype, SHAPE(routes)));
    Tensor given, experts, places, numbers = TEMPORARY;
    Sorted sorted;
    TRY(plan_checked_positions(plan, args->row_idx, 0, routes, &given));
    TRY(plan_position_list(plan, args->expert_idx, &experts));
    TRY(plan_sorted(plan, &experts, 0, 0, &sorted));
    TRY(plan_listed_rows(plan, &given, &sorted.order, &numbers));
    TRY(plan_temporary(plan, &places, DT_I64, SHAPE(routes)));
    TRY(plan_copy(plan, INTEGER(-1), &places));
    Renumbering job = {numbers.place, places.place, routes, x->dims[0]};
    TRY(STEP(plan, run_renumbering, job, 1, 64 * routes, UPDATES(&numbers), UPDATES(&places)));
    TRY(plan_result_from(plan, &places, args->row_idx->dtype, SHAPE(routes),
                         args->expanded_row_idx_out));
    TRY(plan_listed_rows(plan, &experts, &sorted.order, args->expanded_expert_idx_out));
    tensor_set_shape(&numbers, SHAPE(rows));
    return plan_listed_rows(plan, x, &numbers, args->expanded_x_out);
}

/* The later versions */

typedef struct Arranging {
    Place order, ends, sources, experts, places;
    int64_t routes, choices, rows;
    int64_t expert_count; /* or 0 if it is not known, and every route is kept */
    int64_t capacity;     /* or -1 without padding */
} Arranging;

/* The three lists start as -1. */
static Status run_arranging(const void *parameters, const Work *work) {
    const Arranging *job = parameters;
    const LooseI64 *order = work_data(work, job->order), *ends = work_data(work, job->ends);
    LooseI64 *sources = work_data(work, job->sources), *experts = work_data(work, job->experts);
    LooseI64 *places = work_data(work, job->places);
    for (int64_t expert = 0, begin = 0; expert < max_i64(job->expert_count, 1); expert++) {
        int64_t end = job->expert_count > 0 ? ends[expert] : job->routes;
        int64_t kept = job->capacity >= 0 ? min_i64(end - begin, job->capacity) : end - begin;
        int64_t row = job->capacity >= 0 ? expert * job->capacity : begin;
        for (int64_t at = begin; at < begin + kept; at++, row++) {
            places[order[at]] = row;
            if (row < job->rows) {
                sources[row] = order[at] / job->choices;
                experts[row] = expert;
            }
        }
        begin = end;
    }
    return ACL_SUCCESS;
}

static Status plan_empty_list(Plan *plan, int64_t count, Tensor *list) {
    TRY(plan_temporary(plan, list, DT_I64, SHAPE(count)));
    return plan_copy(plan, INTEGER(-1), list);
}

static Status plan_static_rows(Plan *plan, const MoeExpansionArguments *args,
                               const Tensor *sources) {
    TRY(REQUIRE_GIVEN(args->scale, "scale", "quantMode 0"));
    TRY(require_shape(args->scale, SHAPE(1)));
    TRY(args->offset != NULL ? require_shape(args->offset, SHAPE(1)) : ACL_SUCCESS);
    Tensor bytes = TEMPORARY_OF(DT_I8);
    TRY(plan_quantize_affine(plan, args->x, (Affine){args->scale, args->offset, false}, 1, &bytes));
    TRY(plan_listed_rows(plan, &bytes, sources, args->expanded_x_out));
    return plan_zeroed_output(plan, args->expanded_scale_out, DT_F32);
}

static Status plan_dynamic_rows(Plan *plan, const MoeExpansionArguments *args, int64_t expert_count,
                                const Tensor *sources, Tensor *experts) {
    const Tensor *scale = args->scale;
    if (scale != NULL) {
        bool is_shared = expert_count == 0 || (scale->rank == 2 && scale->dims[0] == 1);
        TRY(require_shape(scale, SHAPE(is_shared ? 1 : expert_count, args->x->dims[1])));
        TRY(is_shared ? plan_copy(plan, INTEGER(0), experts) : ACL_SUCCESS);
    }
    Tensor unwanted = TEMPORARY;
    Tensor *steps = args->expanded_scale_out != NULL ? args->expanded_scale_out : &unwanted;
    TRY(plan_output(plan, steps, DT_F32, &sources->shape));
    return plan_listed_int8_rows(plan, args->x, sources, scale, experts, args->expanded_x_out,
                                 steps);
}

static Status plan_copied_rows(Plan *plan, const MoeExpansionArguments *args,
                               const Tensor *sources) {
    TRY(plan_listed_rows(plan, args->x, sources, args->expanded_x_out));
    if (args->scale == NULL || args->expanded_scale_out == NULL) {
        return plan_zeroed_output(plan, args->expanded_scale_out, DT_F32);
    }
    TRY(require_shape(args->scale, SHAPE(args->x->dims[0])));
    TRY(plan_output(plan, args->expanded_scale_out, DT_F32, &sources->shape));
    return plan_listed_rows(plan, args->scale, sources, args->expanded_scale_out);
}

static Status check_expansion_options(const MoeExpansionArguments *args) {
    TRY(check_tokens(args->x, args->expert_idx));
    TRY(require_between(args->drop_pad_mode, 0, 1, "dropPadMode"));
    bool is_padded = args->drop_pad_mode == 1;
    TRY(require_between(args->active_num, -1, INT32_MAX, "activeNum"));
    TRY(require_between(args->expert_num, is_padded ? 1 : -1, MOST_EXPERTS, "expertNum"));
    TRY(require_between(args->expert_capacity, is_padded ? 0 : -1,
                        is_padded ? INT32_MAX / args->expert_num : INT32_MAX, "expertCapacity"));
    TRY(require_between(args->quant_mode, QUANT_NONE, QUANT_DYNAMIC, "quantMode"));
    if (args->quant_mode != QUANT_NONE && args->x->dtype == DT_I8) {
        return INVALID("x is int8, and quantMode is %" PRId64 "; quantise only floating tokens",
                       args->quant_mode);
    }
    if (args->quant_mode != QUANT_STATIC && args->offset != NULL) {
        return INVALID("offset is given, and quantMode is %" PRId64 "; pass it only with 0",
                       args->quant_mode);
    }
    return ACL_SUCCESS;
}

/* For `count` experts from `first` on. Sets all but the counts. */
static Status plan_expansion(Plan *plan, const MoeExpansionArguments *args, int64_t first,
                             int64_t count, bool lists_routes, Sorted *sorted) {
    const Tensor *x = args->x;
    bool is_padded = args->drop_pad_mode == 1;
    int64_t routes = tensor_count(args->expert_idx), capacity = args->expert_capacity;
    int64_t rows = args->active_num > 0 ? min_i64(args->active_num, routes) : routes;
    rows = is_padded ? count * capacity : rows;
    TRY(plan_output(plan, args->expanded_x_out, args->quant_mode == QUANT_NONE ? x->dtype : DT_I8,
                    is_padded ? SHAPE(count, capacity, x->dims[1]) : SHAPE(rows, x->dims[1])));
    TRY(plan_sorted(plan, args->expert_idx, first, count, sorted));
    Tensor sources, experts, places;
    TRY(plan_empty_list(plan, rows, &sources));
    TRY(plan_empty_list(plan, rows, &experts));
    TRY(plan_empty_list(plan, routes, &places));
    Arranging job = {sorted->order.place,
                     sorted->ends.place,
                     sources.place,
                     experts.place,
                     places.place,
                     routes,
                     args->expert_idx->dims[1],
                     rows,
                     count,
                     is_padded ? capacity : -1};
    TRY(STEP(plan, run_arranging, job, 1, 64 * routes + count, READS(&sorted->order),
             READS(&sorted->ends), UPDATES(&sources), UPDATES(&experts), UPDATES(&places)));
    TRY(plan_result_from(plan, lists_routes ? &sorted->order : &places, args->expert_idx->dtype,
                         SHAPE(routes), args->expanded_row_idx_out));
    if (args->quant_mode == QUANT_DYNAMIC) {
        return plan_dynamic_rows(plan, args, count, &sources, &experts);
    }
    return args->quant_mode == QUANT_STATIC ? plan_static_rows(plan, args, &sources)
                                            : plan_copied_rows(plan, args, &sources);
}

static Status plan_counts(Plan *plan, const Tensor *ends, bool is_wanted, int64_t form, DType dtype,
                          Tensor *out) {
    if (!is_wanted || out == NULL) {
        return plan_zeroed_output(plan, out, dtype);
    }
    TRY(plan_output(plan, out, dtype, &ends->shape));
    return form == COUNT_ENDS ? plan_copy(plan, ends, out) : plan_run_sizes(plan, ends, out);
}

Status plan_moe_init_routing_v2(Plan *plan, const MoeExpansionArguments *args) {
    TRY(check_expansion_options(args));
    TRY(require_between(args->count_mode, 0, 2, "countMode"));
    bool is_padded = args->drop_pad_mode == 1, counts = !is_padded && args->count_mode > 0;
    TRY(require_between(args->expert_num, counts ? 1 : -1, MOST_EXPERTS, "expertNum"));
    Sorted sorted;
    TRY(plan_expansion(plan, args, 0, max_i64(args->expert_num, 0), false, &sorted));
    TRY(plan_counts(plan, &sorted.ends, counts, args->count_mode - 1, DT_I32,
                    args->expert_tokens_count_or_cumsum_out));
    return plan_counts(plan, &sorted.ends, is_padded && args->expert_tokens_before_capacity_flag,
                       COUNT_SIZES, DT_I32, args->expert_tokens_before_capacity_out);
}

typedef struct Pairing {
    Place ends, pairs;
    int64_t first, count;
} Pairing;

static Status run_pairing(const void *parameters, const Work *work) {
    const Pairing *job = parameters;
    const LooseI64 *ends = work_data(work, job->ends);
    LooseI64 *pair = work_data(work, job->pairs);
    for (int64_t expert = 0, begin = 0; expert < job->count; begin = ends[expert++]) {
        if (ends[expert] > begin) {
            *pair++ = job->first + expert;
            *pair++ = ends[expert] - begin;
        }
    }
    return ACL_SUCCESS;
}

static Status plan_pairs(Plan *plan, const Tensor *ends, int64_t first, int64_t rows, Tensor *out) {
    Tensor pairs;
    TRY(plan_temporary(plan, &pairs, DT_I64, SHAPE(rows, 2)));
    TRY(plan_copy(plan, INTEGER(0), &pairs));
    Pairing job = {ends->place, pairs.place, first, ends->dims[0]};
    TRY(STEP(plan, run_pairing, job, 1, 24 * job.count, READS(ends), UPDATES(&pairs)));
    return plan_result_from(plan, &pairs, DT_I64, &pairs.shape, out);
}

static Status read_active_experts(const MoeExpansionArguments *args, bool needs_count,
                                  int64_t *first, int64_t *end) {
    IntArray range = args->active_expert_range;
    *first = 0;
    *end = max_i64(args->expert_num, 0);
    if (range.count == 0) {
        return require_between(args->expert_num, needs_count ? 1 : -1, MOST_EXPERTS, "expertNum");
    }
    if (range.count != 2) {
        return INVALID("activeExpertRange has %" PRId64 " numbers; pass a start and an end",
                       range.count);
    }
    bool is_padded = args->drop_pad_mode == 1;
    TRY(require_between(range.values[1], is_padded ? *end : 1, *end > 0 ? *end : MOST_EXPERTS,
                        "activeExpertRange[1]"));
    *first = range.values[0];
    *end = range.values[1];
    return require_between(*first, 0, is_padded ? 0 : *end - 1, "activeExpertRange[0]");
}

Status plan_moe_init_routing_v3(Plan *plan, const MoeExpansionArguments *args) {
    TRY(check_expansion_options(args));
    bool is_padded = args->drop_pad_mode == 1, counts = args->expert_tokens_num_flag;
    int64_t form = args->expert_tokens_num_type, first, end;
    TRY(require_between(args->row_idx_type, 0, !is_padded, "rowIdxType"));
    TRY(is_padded && counts ? require_supported(form, COUNT_SIZES, "expertTokensNumType")
                            : require_between(form, 0, COUNT_PAIRS, "expertTokensNumType"));
    TRY(read_active_experts(args, counts, &first, &end));
    Sorted sorted;
    TRY(plan_expansion(plan, args, first, end - first, args->row_idx_type == 1, &sorted));
    Tensor *out = args->expert_tokens_count_or_cumsum_out;
    return counts && form == COUNT_PAIRS
               ? plan_pairs(plan, &sorted.ends, first, max_i64(args->expert_num, end), out)
               : plan_counts(plan, &sorted.ends, counts, form, DT_I64, out);
}
