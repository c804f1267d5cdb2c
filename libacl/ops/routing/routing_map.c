/* From tokens to the experts' rows and back, by a map of [tokens, experts]. A cell is a position in
 * that map, or in the probabilities that have its shape. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/routing/positions.h"
#include "ops/routing/rows.h"
#include "plan/arguments.h"
#include "plan/options.h"
#include "plan/unaligned.h"
#include "plans_routing.h"

/* Each token has `share` routes, or with padding each expert has so many rows. */
typedef struct MapSizes {
    int64_t tokens, experts, share;
    bool is_padded;
} MapSizes;

static int64_t sharers(const MapSizes *sizes) {
    return sizes->is_padded ? sizes->experts : sizes->tokens;
}

typedef struct Reading {
    MapSizes sizes;
    Place map, found;
} Reading;

static Status run_token_reading(const void *parameters, const Work *work) {
    const Reading *job = parameters;
    int64_t experts = job->sizes.experts, share = job->sizes.share;
    for (int64_t token = work->begin; token < work->end; token++) {
        const uint8_t *marks = (const uint8_t *)work_data(work, job->map) + token * experts;
        LooseI64 *found = (LooseI64 *)work_data(work, job->found) + token * share;
        int64_t count = 0;
        for (int64_t expert = 0; expert < experts; expert++) {
            if (count < share) {
                found[count] = expert;
            }
            count += marks[expert] != 0;
        }
        if (count != share) {
            return KERNEL_FAULT("routingMap marks %" PRId64 " experts for token %" PRId64
                                "; mark %" PRId64 " for each, or pass dropAndPad",
                                count, token, share);
        }
    }
    return ACL_SUCCESS;
}

static Status run_expert_reading(const void *parameters, const Work *work) {
    const Reading *job = parameters;
    const uint8_t *map = work_data(work, job->map);
    int64_t share = job->sizes.share;
    for (int64_t expert = work->begin; expert < work->end; expert++) {
        LooseI64 *found = (LooseI64 *)work_data(work, job->found) + expert * share;
        int64_t count = 0;
        for (int wanted = 1; wanted >= 0; wanted--) {
            for (int64_t token = 0; token < job->sizes.tokens && count < share; token++) {
                found[count] = token;
                count += (map[token * job->sizes.experts + expert] != 0) == wanted;
            }
        }
        /* Only if the map changed meanwhile. */
        while (count < share) {
            found[count++] = 0;
        }
    }
    return ACL_SUCCESS;
}

/* Each route's expert, or with padding each row's token. */
static Status plan_reading(Plan *plan, const Tensor *given, const MapSizes *sizes, Tensor *found) {
    TRY(REQUIRE_GIVEN(given, "routingMap", "probs"));
    TRY(require_shape(given, SHAPE(sizes->tokens, sizes->experts)));
    Tensor map;
    TRY(stage_input(plan, given, given->dtype, &map));
    TRY(plan_temporary(plan, found, DT_I64, SHAPE(sharers(sizes) * sizes->share)));
    Reading job = {*sizes, map.place, found->place};
    bool is_empty = tensor_count(&map) == 0 && sizes->share == 0;
    return STEP(plan, sizes->is_padded ? run_expert_reading : run_token_reading, job,
                is_empty ? 0 : sharers(sizes),
                saturating_mul(sizes->is_padded ? sizes->tokens : sizes->experts, 8), CHECKS(&map),
                WRITES(found));
}

static Status plan_cells(Plan *plan, const MapSizes *sizes, const Tensor *tokens,
                         const Tensor *experts, Tensor *cells) {
    *cells = TEMPORARY;
    return MAP_AS(plan, add_scaled, DT_I64, cells, experts, tokens, INTEGER(sizes->experts));
}

static Status plan_cell_values(Plan *plan, const Tensor *probs, const MapSizes *sizes,
                               const Tensor *cells, Tensor *values) {
    TRY(require_shape(probs, SHAPE(sizes->tokens, sizes->experts)));
    Tensor all;
    TRY(stage_flattened(plan, probs, probs->dtype, &all));
    *values = TEMPORARY;
    return plan_listed_rows(plan, &all, cells, values);
}

typedef struct Spreading {
    Place values, cells, sums;
    int64_t count;
} Spreading;

static Status run_spreading(const void *parameters, const Work *work) {
    const Spreading *job = parameters;
    const LooseF32 *values = work_data(work, job->values);
    const LooseI64 *cells = work_data(work, job->cells);
    LooseF32 *sums = work_data(work, job->sums);
    for (int64_t at = 0; at < job->count; at++) {
        sums[cells[at]] += values[at];
    }
    return ACL_SUCCESS;
}

/* The gradient of plan_cell_values. */
static Status plan_spreading(Plan *plan, const Tensor *given, const MapSizes *sizes,
                             const Tensor *cells, DType dtype, Tensor *out) {
    if (out == NULL) {
        return ACL_SUCCESS;
    }
    TRY(plan_output(plan, out, dtype, SHAPE(sizes->tokens, sizes->experts)));
    Tensor values, sums;
    TRY(stage_input(plan, given, DT_F32, &values));
    TRY(stage_output(plan, out, DT_F32, &sums));
    TRY(plan_copy(plan, REAL(0), &sums));
    Spreading job = {values.place, cells->place, sums.place, cells->dims[0]};
    TRY(STEP(plan, run_spreading, job, 1, 32 * job.count, READS(&values), READS(cells),
             UPDATES(&sums)));
    return plan_copy(plan, &sums, out);
}

Status plan_moe_token_permute_with_routing_map(Plan *plan,
                                               const MoeTokenPermuteWithRoutingMapArguments *args) {
    const Tensor *x = args->tokens;
    TRY(require_rank(x, 2, 2));
    TRY(require_rank(args->routing_map, 2, 2));
    MapSizes sizes = {x->dims[0], args->routing_map->dims[1], .is_padded = args->drop_and_pad};
    int64_t most = min_i64(saturating_mul(sizes.tokens, sizes.experts), INT32_MAX);
    TRY(require_between(args->num_out_tokens, 0, most, "numOutTokens"));
    sizes.share = args->num_out_tokens / max_i64(sharers(&sizes), 1);
    int64_t rows = sizes.share * sharers(&sizes);
    TRY(plan_output(plan, args->permute_tokens_out, x->dtype, SHAPE(rows, x->dims[1])));
    Tensor found, sharer, tokens = TEMPORARY, experts = TEMPORARY, cells, probs;
    TRY(plan_reading(plan, args->routing_map, &sizes, &found));
    TRY(plan_repeated_range(plan, sharers(&sizes), sizes.share, &sharer));
    Sorted sorted;
    if (sizes.is_padded) {
        tokens = found;
        experts = sharer;
    } else {
        TRY(plan_sorted(plan, &found, 0, 0, &sorted));
        TRY(plan_listed_rows(plan, &sharer, &sorted.order, &tokens));
        TRY(plan_listed_rows(plan, &found, &sorted.order, &experts));
    }
    TRY(plan_result_from(plan, sizes.is_padded ? &tokens : &sorted.places, DT_I32, SHAPE(rows),
                         args->sorted_indices_out));
    TRY(plan_listed_rows(plan, x, &tokens, args->permute_tokens_out));
    if (args->probs == NULL) {
        return plan_zeroed_output(plan, args->permute_probs_out, x->dtype);
    }
    TRY(plan_cells(plan, &sizes, &tokens, &experts, &cells));
    TRY(plan_cell_values(plan, args->probs, &sizes, &cells, &probs));
    return plan_result_from(plan, &probs, probs.dtype, SHAPE(rows), args->permute_probs_out);
}

/* In the order of the caller's indices. `cells` is set only where probabilities are used. */
typedef struct MapRoutes {
    Tensor tokens, rows, cells;
} MapRoutes;

/* Sets `share`, from a list with an element for each row. */
static Status read_share(const Tensor *list, bool has_probs, MapSizes *sizes) {
    TRY(require_rank(list, 1, 1));
    sizes->share = list->dims[0] / max_i64(sharers(sizes), 1);
    if ((has_probs || !sizes->is_padded) && sizes->share * sharers(sizes) != list->dims[0]) {
        return INVALID_ARGUMENT(
            list->name, "has the shape %s; give it the same number for each of the %" PRId64 " %s",
            SHAPE_TEXT(&list->shape), sharers(sizes), sizes->is_padded ? "experts" : "tokens");
    }
    return ACL_SUCCESS;
}

/* Without padding, only the shape of `tokens` counts. With it, a null `rows` stands for all in
 * order. */
static Status plan_map_routes(Plan *plan, const Tensor *tokens, const Tensor *rows,
                              const Tensor *map, bool has_probs, MapSizes *sizes,
                              MapRoutes *routes) {
    int64_t count = tensor_count(tokens);
    TRY(read_share(tokens, has_probs, sizes));
    TRY(rows != NULL ? require_shape(rows, SHAPE(count)) : ACL_SUCCESS);
    TRY(rows != NULL ? plan_checked_positions(plan, rows, 0, count, &routes->rows)
                     : plan_repeated_range(plan, count, 1, &routes->rows));
    TRY(sizes->is_padded ? plan_checked_positions(plan, tokens, 0, sizes->tokens, &routes->tokens)
                         : plan_repeated_range(plan, sizes->tokens, sizes->share, &routes->tokens));
    if (!has_probs) {
        return ACL_SUCCESS;
    }
    Tensor experts = TEMPORARY, of_rows;
    if (sizes->is_padded) {
        TRY(plan_repeated_range(plan, sizes->experts, sizes->share, &of_rows));
        TRY(plan_listed_rows(plan, &of_rows, &routes->rows, &experts));
    } else {
        TRY(plan_reading(plan, map, sizes, &experts));
    }
    return plan_cells(plan, sizes, &routes->tokens, &experts, &routes->cells);
}

/* Declares the sum of each token's rows, and lists their routes from the permutation's indices. */
static Status plan_sum_routes(Plan *plan, const Tensor *table, const Tensor *indices,
                              const Tensor *map, bool has_probs, MapSizes *sizes, MapRoutes *routes,
                              Tensor *out) {
    TRY(require_rank(table, 2, 2));
    TRY(require_shape(indices, SHAPE(table->dims[0])));
    TRY(plan_output(plan, out, table->dtype, SHAPE(sizes->tokens, table->dims[1])));
    return plan_map_routes(plan, indices, sizes->is_padded ? NULL : indices, map, has_probs, sizes,
                           routes);
}

Status plan_moe_token_permute_with_routing_map_grad(
    Plan *plan, const MoeTokenPermuteWithRoutingMapGradArguments *args) {
    const Tensor *grad = args->permuted_tokens_grad, *probs_grad = args->permuted_probs_grad;
    TRY(require_between(args->tokens_num, 0, INT32_MAX, "tokensNum"));
    TRY(require_between(args->experts_num, 0, INT32_MAX, "expertsNum"));
    MapSizes sizes = {args->tokens_num, args->experts_num, .is_padded = args->drop_and_pad};
    MapRoutes routes;
    TRY(plan_sum_routes(plan, grad, args->sorted_indices, args->routing_map, probs_grad != NULL,
                        &sizes, &routes, args->tokens_grad_out));
    TRY(plan_sum_into_rows(plan, grad, &routes.rows, NULL, &routes.tokens, args->tokens_grad_out));
    if (probs_grad == NULL) {
        return plan_zeroed_output(plan, args->probs_grad_out, grad->dtype);
    }
    TRY(require_shape(probs_grad, &routes.rows.shape));
    Tensor values = TEMPORARY;
    TRY(plan_listed_rows(plan, probs_grad, &routes.rows, &values));
    return plan_spreading(plan, &values, &sizes, &routes.cells, values.dtype, args->probs_grad_out);
}

static Status read_restored(IntArray shape, const Tensor *rows, const Tensor *probs,
                            MapSizes *sizes) {
    TRY(require_rank(rows, 2, 2));
    if (shape.count != 2 || shape.values[1] != rows->dims[1]) {
        return INVALID("restoreShape does not fit %s, whose shape is %s; pass the tokens and "
                       "their width",
                       rows->name, SHAPE_TEXT(&rows->shape));
    }
    TRY(require_between(shape.values[0], 0, INT32_MAX, "restoreShape[0]"));
    TRY(probs != NULL ? require_rank(probs, 2, 2) : ACL_SUCCESS);
    sizes->tokens = shape.values[0];
    sizes->experts = probs != NULL ? probs->dims[1] : 0;
    return ACL_SUCCESS;
}

Status
plan_moe_token_unpermute_with_routing_map(Plan *plan,
                                          const MoeTokenUnpermuteWithRoutingMapArguments *args) {
    const Tensor *table = args->permuted_tokens, *probs = args->probs;
    MapSizes sizes = {.is_padded = args->drop_and_pad};
    MapRoutes routes;
    TRY(read_restored(args->restore_shape, table, probs, &sizes));
    TRY(plan_sum_routes(plan, table, args->sorted_indices, args->routing_map, probs != NULL, &sizes,
                        &routes, args->unpermuted_tokens));
    const Shape *shape = &routes.rows.shape;
    Tensor weights;
    if (probs != NULL) {
        TRY(plan_cell_values(plan, probs, &sizes, &routes.cells, &weights));
        TRY(plan_result_from(plan, &weights, probs->dtype, shape, args->permute_probs));
    } else {
        TRY(plan_zeroed_output(plan, args->permute_probs, table->dtype));
    }
    TRY(plan_sum_into_rows(plan, table, &routes.rows, probs != NULL ? &weights : NULL,
                           &routes.tokens, args->unpermuted_tokens));
    Sorted sorted;
    TRY(plan_sorted(plan, &routes.tokens, 0, 0, &sorted));
    TRY(plan_output(plan, args->out_index, args->sorted_indices->dtype, shape));
    TRY(plan_output(plan, args->permute_token_id, args->sorted_indices->dtype, shape));
    TRY(plan_listed_rows(plan, &routes.rows, &sorted.order, args->out_index));
    return plan_listed_rows(plan, &routes.tokens, &sorted.order, args->permute_token_id);
}

Status plan_moe_token_unpermute_with_routing_map_grad(
    Plan *plan, const MoeTokenUnpermuteWithRoutingMapGradArguments *args) {
    const Tensor *grad = args->unpermuted_tokens_grad, *probs = args->probs;
    Tensor *out = args->permuted_tokens_grad_out;
    MapSizes sizes = {.is_padded = args->drop_and_pad};
    MapRoutes routes;
    TRY(read_restored(args->restore_shape, grad, probs, &sizes));
    TRY(require_shape(grad, SHAPE(sizes.tokens, grad->dims[1])));
    TRY(plan_map_routes(plan, args->permute_token_id, args->out_index, args->routing_map,
                        probs != NULL, &sizes, &routes));
    TRY(plan_output(plan, out, grad->dtype, SHAPE(routes.rows.dims[0], grad->dims[1])));
    if (probs == NULL) {
        TRY(plan_sum_into_rows(plan, grad, &routes.tokens, NULL, &routes.rows, out));
        return plan_zeroed_output(plan, args->probs_grad_out, grad->dtype);
    }
    TRY(REQUIRE_GIVEN(args->permuted_tokens, "permutedTokens", "probs"));
    TRY(require_shape(args->permuted_tokens, &out->shape));
    Tensor weights, dots;
    TRY(plan_cell_values(plan, probs, &sizes, &routes.cells, &weights));
    TRY(plan_sum_into_rows(plan, grad, &routes.tokens, &weights, &routes.rows, out));
    TRY(plan_row_dots(plan, grad, &routes.tokens, args->permuted_tokens, &routes.rows, &dots));
    return plan_spreading(plan, &dots, &sizes, &routes.cells, probs->dtype, args->probs_grad_out);
}
