/* Brings the experts' results back to their tokens' ranks, as weighted sums. */
#include "engines/map/map.h"
#include "engines/map/named.h"
#include "ops/distributed/exchange.h"
#include "ops/distributed/routes.h"
#include "ops/normalization/engine.h"
#include "ops/routing/kernels.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "tensor/view.h"

#include <string.h>

/* What the special experts compute from. Each has rows like the results'. */
enum { ORIGINAL, ALPHA_1, ALPHA_2, CONSTANT, SPECIAL_OPERANDS };

/* This rank's share of the sum of every rank's tokens. */
typedef struct Summing {
    Routing routing;
    Place results, ends, sums, special[SPECIAL_OPERANDS];
    DType dtype;
    int64_t rows, width;
    int64_t first_copy_seat, first_constant_seat;
} Summing;

static const char *row_of(const Summing *job, const Work *work, Place place, int64_t row) {
    return (const char *)work_data(work, place) + row * job->width * dtype_size(job->dtype);
}

/* For a token of this rank, whose routes have been checked. */
static void add_special(const Summing *job, const Work *work, const Route *route, int64_t token,
                        char *sum) {
    const char *original = row_of(job, work, job->special[ORIGINAL], token);
    int64_t expert = route->seat - job->first_constant_seat;
    const char *factors = expert >= 0 ? row_of(job, work, job->special[ALPHA_1], expert) : NULL;
    TOKEN_KERNELS(job->dtype)->add(sum, original, factors, route->weight, job->width);
    if (expert >= 0) {
        TOKEN_KERNELS(job->dtype)
            ->add(sum, row_of(job, work, job->special[CONSTANT], expert),
                  row_of(job, work, job->special[ALPHA_2], expert), route->weight, job->width);
    }
}

static Status add_result(const Summing *job, const Work *work, const Route *route, int64_t run,
                         char *sum) {
    const LooseI32 *ends = work_data(work, job->ends);
    int64_t first = run > 0 ? ends[run - 1] : 0, row = first + route->turn;
    if (first < 0 || row < first || row >= ends[run] || row >= job->rows) {
        return KERNEL_FAULT("epSendCounts has the rows from %" PRId64 " to %d for an expert's "
                            "tokens from rank %d, which wants row %" PRId64 " of expandX's %" PRId64
                            "; pass the expertIds that the dispatch got, and what it gave",
                            first, ends[run], (int)(run % job->routing.ranks), row, job->rows);
    }
    TOKEN_KERNELS(job->dtype)
        ->add(sum, row_of(job, work, job->results, row), NULL, route->weight, job->width);
    return ACL_SUCCESS;
}

static Status run_summing(const void *parameters, const Work *work) {
    const Summing *job = parameters;
    const Routing *routing = &job->routing;
    for (int64_t token = work->begin; token < work->end; token++) {
        char *sum = (char *)work_data(work, job->sums) + token * job->width * 4;
        memset(sum, 0, (size_t)job->width * 4);
        int64_t sender = token / routing->most_tokens, count = routing->choices + 1;
        const Route *routes = (const Route *)work_data(work, routing->routes) + token * count;
        for (const Route *route = routes; route < routes + count; route++) {
            int64_t run = run_of(routing, route, sender);
            if (run >= 0) {
                TRY(add_result(job, work, route, run, sum));
            } else if (sender == routing->rank && route->seat >= job->first_copy_seat) {
                add_special(job, work, route, token % routing->most_tokens, sum);
            }
        }
    }
    return ACL_SUCCESS;
}

static Status follow_summing(const void *parameters, const Work *work) {
    const Summing *job = parameters;
    const Routing *routing = &job->routing;
    const Route *routes = work_data(work, routing->routes);
    const LooseI32 *ends = work_data(work, job->ends);
    int64_t each = routing->most_tokens * (routing->choices + 1);
    int64_t bytes = job->width * dtype_size(job->dtype);
    for (int64_t i = 0; i < routing->ranks * each; i++) {
        int64_t run = run_of(routing, &routes[i], i / each);
        if (run >= 0) {
            int64_t row = (run > 0 ? ends[run - 1] : 0) + routes[i].turn;
            trail_read(place_after(job->results, row * bytes), bytes);
        }
    }
    return ACL_SUCCESS;
}

static Status stage_special(Plan *plan, const ExpertsArguments *args, const Routing *routing,
                            Tensor staged[SPECIAL_OPERANDS]) {
    static const char *const names[] = {"oriX", "constExpertAlpha1", "constExpertAlpha2",
                                        "constExpertV"};
    const Tensor *given[] = {args->ori_x, args->const_expert_alpha1, args->const_expert_alpha2,
                             args->const_expert_v};
    for (int i = 0; i < SPECIAL_OPERANDS; i++) {
        staged[i] = (Tensor){0};
        if (args->const_expert_num == 0 && (i != ORIGINAL || args->copy_expert_num == 0)) {
            continue;
        }
        if (given[i] == NULL) {
            return FAIL(ACLNN_ERR_PARAM_NULLPTR,
                        "%s is null, but the special experts need it; pass a tensor", names[i]);
        }
        TRY(require_same_dtype(given[i], args->expand_x));
        TRY(require_shape(given[i], SHAPE(i == ORIGINAL ? routing->tokens : args->const_expert_num,
                                          args->expand_x->dims[1])));
        TRY(stage_input(plan, given[i], given[i]->dtype, &staged[i]));
    }
    return ACL_SUCCESS;
}

/* The first `count` elements. */
static Status read_head(Plan *plan, const Tensor *given, int64_t count, Tensor *head) {
    TRY(stage_reshaped(plan, given, SHAPE(tensor_count(given)), head));
    head->name = given->name;
    TRY(require_rows(head, 1, count));
    *head = view_slice(head, 0, 0, count, 1);
    return ACL_SUCCESS;
}

static Status plan_summing(Plan *plan, const ExpertsArguments *args, const Routing *routing,
                           Tensor *sums) {
    int64_t width = args->expand_x->dims[1], tokens = routing->ranks * routing->most_tokens;
    Tensor results, ends, special[SPECIAL_OPERANDS];
    TRY(stage_named(plan, args->expand_x, args->expand_x->dtype, &results));
    TRY(read_head(plan, args->ep_send_counts, routing->seats * routing->ranks, &ends));
    TRY(stage_input(plan, &ends, DT_I32, &ends));
    TRY(stage_special(plan, args, routing, special));
    TRY(plan_temporary(plan, sums, DT_F32, SHAPE(tokens, width)));
    int64_t first_copy_seat = routing->shared_ranks + routing->experts + args->zero_expert_num;
    Summing job = {*routing,
                   results.place,
                   ends.place,
                   sums->place,
                   {special[0].place, special[1].place, special[2].place, special[3].place},
                   results.dtype,
                   results.dims[0],
                   width,
                   first_copy_seat,
                   first_copy_seat + args->copy_expert_num};
    return FOLLOWED_STEP(plan, run_summing, follow_summing, job, width > 0 ? tokens : 0,
                         width * 4 * (2 + routing->choices / routing->ranks),
                         READS(routing->routes), NAMED(READS(results.place)), READS(&ends),
                         READS(&special[0]), READS(&special[1]), READS(&special[2]),
                         READS(&special[3]), WRITES(sums));
}

static Status check_quantisation(const ExpertsArguments *args) {
    TRY(require_absent(args->activation_scale));
    TRY(require_absent(args->weight_scale));
    TRY(require_absent(args->group_list));
    TRY(require_supported(args->group_list_type, 0, "groupListType"));
    TRY(require_supported(args->out_dtype, 0, "outDtype"));
    /* With 2, a chip may lose accuracy on the way. */
    return args->comm_quant_mode == 2
               ? ACL_SUCCESS
               : require_supported(args->comm_quant_mode, 0, "commQuantMode");
}

static Status plan_weighted_sums(Plan *plan, const ExpertsArguments *args, Tensor *out) {
    Group group;
    Routing routing;
    TRY(routing_read(plan, args, &group, &routing));
    TRY(check_quantisation(args));
    TRY(require_rows(args->expand_x, 2, routing.capacity));
    Shape shape = *SHAPE(routing.tokens, args->expand_x->dims[1]);
    TRY(plan_output(plan, out, args->expand_x->dtype, &shape));
    Tensor turns, sums, own;
    TRY(read_head(plan, args->expand_idx, routing.tokens * routing.choices, &turns));
    TRY(plan_routes(plan, args, &group, &routing, &turns));
    TRY(plan_summing(plan, args, &routing, &sums));
    TRY(plan_temporary(plan, &own, DT_F32, SHAPE(routing.most_tokens, shape.dims[1])));
    TRY(plan_collective(plan, &group, COLLECTIVE_SUM_SCATTER, &sums, &own));
    own = view_slice(&own, 0, 0, routing.tokens, 1);
    const Tensor *shared = args->shared_expert_x;
    if (shared == NULL) {
        return plan_copy(plan, &own, out);
    }
    if (shared->rank != 3 || shared->dims[2] != shape.dims[1] ||
        saturating_mul(shared->dims[0], shared->dims[1]) != routing.tokens) {
        TRY(require_shape(shared, &shape));
    }
    Tensor added;
    TRY(stage_reshaped(plan, shared, &shape, &added));
    return MAP_AS(plan, add, DT_F32, out, &own, &added);
}

Status plan_combine(Plan *plan, const ExpertsArguments *args) {
    return plan_weighted_sums(plan, args, args->x_out);
}

Status plan_combine_add_rms_norm(Plan *plan, const ExpertsArguments *args) {
    Tensor sums = TEMPORARY_OF(DT_F32);
    TRY(plan_weighted_sums(plan, args, &sums));
    sums = view_unsqueeze(&sums, 1);
    TRY(require_shape(args->residual_x, &sums.shape));
    TRY(require_shape(args->gamma, SHAPE(sums.dims[2])));
    TRY(plan_output(plan, args->x_out, args->expand_x->dtype, &sums.shape));
    TRY(plan_output(plan, args->y_out, args->expand_x->dtype, &sums.shape));
    TRY(MAP_AS(plan, add, DT_F32, &sums, &sums, args->residual_x));
    TRY(plan_copy(plan, &sums, args->x_out));
    Norm norm;
    TRY(read_rms_norm(&sums, args->gamma, args->norm_eps, &norm));
    return plan_normalize(plan, &norm, NULL, args->y_out, NULL, args->rstd_out);
}
