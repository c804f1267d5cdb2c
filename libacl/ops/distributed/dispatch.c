/* Sends each token to the ranks of its experts. */
#include "engines/map/stage.h"
#include "ops/distributed/exchange.h"
#include "ops/distributed/routes.h"
#include "ops/routing/rows.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "tensor/view.h"

#include <string.h>

enum { QUANT_NONE = 0, QUANT_DYNAMIC = 2 };

/* Where each received row comes from */

/* For each row, or NOWHERE. */
typedef struct Origins {
    Tensor tokens; /* among those of all ranks */
    Tensor seats;  /* by sender, and then among this rank's */
} Origins;

typedef struct Arranging {
    Routing routing;
    Place tokens, seats, weights, ends, totals;
    bool accumulates_totals;
} Arranging;

static Status run_arranging(const void *parameters, const Work *work) {
    const Arranging *job = parameters;
    const Routing *routing = &job->routing;
    const Route *routes = work_data(work, routing->routes);
    LooseI64 *tokens = work_data(work, job->tokens), *seats = work_data(work, job->seats);
    LooseI32 *ends = work_data(work, job->ends);
    LooseF32 *weights = work_data(work, job->weights);
    LooseI64 *totals = work_data(work, job->totals);
    int64_t each = routing->most_tokens * (routing->choices + 1), ranks = routing->ranks;
    memset(ends, 0, (size_t)(routing->seats * ranks) * sizeof *ends);
    for (int64_t at = 0; at < each * ranks; at++) {
        int64_t run = run_of(routing, &routes[at], at / each);
        if (run >= 0) {
            ends[run]++;
        }
    }
    /* Each run's end stays at its start until its rows are placed. */
    int32_t rows = 0;
    for (int64_t seat = 0; seat < routing->seats; seat++) {
        int32_t first = job->accumulates_totals ? 0 : rows;
        for (int64_t run = seat * ranks; run < (seat + 1) * ranks; run++) {
            int32_t length = ends[run];
            ends[run] = rows;
            rows += length;
        }
        totals[seat] = rows - first;
    }
    if (rows > routing->capacity) {
        return KERNEL_FAULT("%d tokens come to rank %d, which has room for %" PRId64
                            "; name an expert at most once in each row of expertIds",
                            rows, routing->rank, routing->capacity);
    }
    for (int64_t at = 0; at < each * ranks; at++) {
        int64_t run = run_of(routing, &routes[at], at / each);
        if (run >= 0) {
            weights[ends[run]] = routes[at].weight;
            seats[ends[run]] = run % ranks * routing->seats + run / ranks;
            tokens[ends[run]++] = at / (routing->choices + 1);
        }
    }
    for (int64_t row = rows; row < routing->capacity; row++) {
        weights[row] = 0;
        tokens[row] = seats[row] = NOWHERE;
    }
    return ACL_SUCCESS;
}

/* A result of which callers have more than is used, in sizes that differ from chip to chip. */
static Status plan_roomy_output(Plan *plan, const Tensor *result, Tensor *out) {
    if (out != NULL && out->state == TENSOR_PENDING) {
        TRY(plan_output(plan, out, result->dtype, &result->shape));
    }
    TRY(out != NULL ? require_rows(out, 1, result->dims[0]) : ACL_SUCCESS);
    return plan_padded_copy(plan, result, out);
}

static Status plan_arranging(Plan *plan, const ExpertsArguments *args, const Routing *routing,
                             Origins *origins) {
    TRY(require_between(args->expert_token_nums_type, 0, 1, "expertTokenNumsType"));
    int64_t runs = routing->seats * routing->ranks;
    Tensor weights, ends, totals;
    TRY(plan_temporary(plan, &origins->tokens, DT_I64, SHAPE(routing->capacity)));
    TRY(plan_temporary(plan, &origins->seats, DT_I64, SHAPE(routing->capacity)));
    TRY(plan_temporary(plan, &weights, DT_F32, SHAPE(routing->capacity)));
    TRY(plan_temporary(plan, &ends, DT_I32, SHAPE(runs)));
    TRY(plan_output(plan, args->expert_token_nums, DT_I64, SHAPE(routing->seats)));
    TRY(plan_temporary(plan, &totals, DT_I64, SHAPE(routing->seats)));
    Arranging job = {*routing,
                     origins->tokens.place,
                     origins->seats.place,
                     weights.place,
                     ends.place,
                     totals.place,
                     args->expert_token_nums_type == 0};
    TRY(STEP(plan, run_arranging, job, 1,
             64 * routing->most_tokens * routing->ranks * (routing->choices + 1),
             CHECKS(routing->routes), WRITES(&origins->tokens), WRITES(&origins->seats),
             WRITES(&weights), WRITES(&ends), WRITES(&totals)));
    TRY(plan_copy(plan, &totals, args->expert_token_nums));
    TRY(plan_roomy_output(plan, &ends, args->ep_recv_counts));
    Tensor total = view_slice(&ends, 0, runs - 1, args->tp_world_size, 1);
    TRY(plan_roomy_output(plan, &total, args->tp_recv_counts));
    return plan_roomy_output(plan, &weights, args->expand_scales);
}

/* The rows */

/* Each sender's scales for this rank's seats: [ranks * seats, width]. */
static Status plan_smoothing(Plan *plan, const Tensor *scales, const Group *group,
                             const Routing *routing, int64_t width, Tensor *smoothing) {
    int64_t shared = routing->shared_ranks, shared_rows = shared > 0;
    TRY(require_shape(scales, SHAPE(shared_rows + routing->experts, width)));
    Tensor by_seat;
    TRY(plan_temporary(plan, &by_seat, DT_F32, SHAPE(shared + routing->experts, width)));
    Tensor from = view_slice(scales, 0, 0, 1, 1), to = view_slice(&by_seat, 0, 0, shared, 1);
    TRY(plan_copy(plan, &from, &to));
    from = view_slice(scales, 0, shared_rows, routing->experts, 1);
    to = view_slice(&by_seat, 0, shared, routing->experts, 1);
    TRY(plan_copy(plan, &from, &to));
    int64_t ranks = group->size, *rows = arena_alloc(&plan->arena, 2 * (size_t)ranks, sizeof *rows);
    if (rows == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    for (int64_t rank = 0; rank < ranks; rank++) {
        rows[rank] = rank < shared ? 1 : routing->experts / (ranks - shared);
        rows[ranks + rank] = routing->seats;
    }
    TRY(plan_temporary(plan, smoothing, DT_F32, SHAPE(ranks * routing->seats, width)));
    return plan_uneven_all_to_all(plan, group, &by_seat, rows, smoothing, rows + ranks);
}

static Status declare_rows(Plan *plan, const ExpertsArguments *args, int64_t capacity) {
    Tensor *out = args->expand_x;
    DType dtype = args->quant_mode == QUANT_DYNAMIC ? DT_I8 : args->x->dtype;
    if (args->quant_mode != QUANT_DYNAMIC &&
        (args->quant_mode != QUANT_NONE || args->scales != NULL)) {
        return INVALID("quantMode is %" PRId64 "; pass 2 for int8 rows, or 0 and no scales",
                       args->quant_mode);
    }
    if (out->dtype != DT_NONE && out->dtype != dtype) {
        return INVALID("expandX is %s; with this quantMode, make it %s", dtype_name(out->dtype),
                       dtype_name(dtype));
    }
    if (out->state != TENSOR_PENDING) {
        TRY(require_rows(out, 2, capacity));
        capacity = out->dims[0];
    }
    return plan_output(plan, out, dtype, SHAPE(capacity, args->x->dims[1]));
}

static Status plan_delivery(Plan *plan, const ExpertsArguments *args, const Group *group,
                            const Routing *routing, const Origins *origins) {
    int64_t width = args->x->dims[1], capacity = routing->capacity;
    Tensor own = *args->x, tokens = TEMPORARY, smoothing = {0}, steps;
    if (routing->tokens < routing->most_tokens) {
        TRY(plan_temporary(plan, &own, own.dtype, SHAPE(routing->most_tokens, width)));
        TRY(plan_padded_copy(plan, args->x, &own));
    }
    TRY(plan_all_gather(plan, group, &own, &tokens));
    if (args->scales != NULL) {
        TRY(plan_smoothing(plan, args->scales, group, routing, width, &smoothing));
    }
    Tensor head = view_slice(args->expand_x, 0, 0, capacity, 1);
    TRY(plan_temporary(plan, &steps, DT_F32, SHAPE(capacity)));
    if (head.dtype == DT_I8) {
        TRY(plan_listed_int8_rows(plan, &tokens, &origins->tokens,
                                  args->scales != NULL ? &smoothing : NULL, &origins->seats, &head,
                                  &steps));
    } else {
        TRY(plan_listed_rows(plan, &tokens, &origins->tokens, &head));
        TRY(plan_copy(plan, REAL(0), &steps));
    }
    TRY(plan_padded_copy(plan, &head, args->expand_x));
    return plan_roomy_output(plan, &steps, args->dynamic_scales);
}

Status plan_dispatch(Plan *plan, const ExpertsArguments *args) {
    Group group;
    Routing routing;
    TRY(routing_read(plan, args, &group, &routing));
    TRY(require_rank(args->x, 2, 2));
    TRY(require_shape(args->x, SHAPE(routing.tokens, args->x->dims[1])));
    TRY(declare_rows(plan, args, routing.capacity));
    Tensor turns = TEMPORARY;
    Origins origins;
    TRY(plan_routes(plan, args, &group, &routing, &turns));
    TRY(plan_arranging(plan, args, &routing, &origins));
    TRY(plan_roomy_output(plan, &turns, args->expand_idx));
    return plan_delivery(plan, args, &group, &routing, &origins);
}
