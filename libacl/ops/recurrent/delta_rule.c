/* The gated delta rule, over sequences that lie end to end. */
#include "engines/map/map.h"
#include "engines/map/named.h"
#include "ops/recurrent/delta_kernels.h"
#include "plan/arguments.h"
#include "plans_recurrent.h"
#include "tensor/view.h"

/* A zeroed tensor is absent. Without `slots`, each sequence has the state of its own number. */
typedef struct Schedule {
    Tensor lengths, slots, accepted;
    Place moves;
    int64_t tokens, states;
} Schedule;

static Status schedule_slots(const Schedule *job, const Work *work, int64_t sequence, int64_t start,
                             int64_t length) {
    const LooseI64 *slots = work_data(work, job->slots.place);
    StateMoves *moves = work_data(work, job->moves);
    for (int64_t token = start; token < start + length; token++) {
        int64_t slot = slots[token];
        if (slot < 0 || slot >= job->states) {
            return KERNEL_FAULT("ssmStateIndices holds %" PRId64 " at position %" PRId64
                                "; use a state in [0, %" PRId64 ")",
                                slot, token, job->states);
        }
        moves[token].save = slot;
    }
    int64_t accepted = 1;
    if (job->accepted.rank > 0) {
        accepted = ((const LooseI64 *)work_data(work, job->accepted.place))[sequence];
    }
    if (accepted < 1 || accepted > length) {
        return KERNEL_FAULT("numAcceptedTokens holds %" PRId64 " at position %" PRId64
                            "; use 1 to that sequence's length, %" PRId64,
                            accepted, sequence, length);
    }
    moves[start].load = moves[start + accepted - 1].save;
    return ACL_SUCCESS;
}

static Status run_schedule(const void *parameters, const Work *work) {
    const Schedule *job = parameters;
    const LooseI64 *lengths = work_data(work, job->lengths.place);
    StateMoves *moves = work_data(work, job->moves);
    int64_t token = 0;
    for (int64_t sequence = 0; sequence < job->lengths.dims[0]; sequence++) {
        const int64_t start = token, length = lengths[sequence];
        if (length < 0 || length > job->tokens - start) {
            return KERNEL_FAULT("actualSeqLengths holds %" PRId64 " at position %" PRId64
                                "; give lengths that add up to at most the %" PRId64 " tokens",
                                length, sequence, job->tokens);
        }
        for (; token < start + length; token++) {
            moves[token] = (StateMoves){NO_STATE, NO_STATE};
        }
        if (length > 0 && job->slots.rank > 0) {
            TRY(schedule_slots(job, work, sequence, start, length));
        } else if (length > 0) {
            moves[start].load = moves[token - 1].save = sequence;
        }
    }
    for (; token < job->tokens; token++) {
        moves[token] = (StateMoves){PADDING, NO_STATE};
    }
    return ACL_SUCCESS;
}

static Status stage_list(Plan *plan, const Tensor *list, int64_t length, Tensor *staged) {
    if (list == NULL) {
        return ACL_SUCCESS;
    }
    TRY(require_shape(list, SHAPE(length)));
    return stage_input(plan, list, DT_I64, staged);
}

static Status plan_schedule(Plan *plan, const DeltaRuleArguments *args, int64_t states,
                            Tensor *moves) {
    const int64_t tokens = args->value->dims[0], sequences = args->actual_seq_lengths->dims[0];
    TRY(plan_temporary(plan, moves, DT_I64, SHAPE(tokens, 2)));
    Schedule job = {.moves = moves->place, .tokens = tokens, .states = states};
    TRY(stage_list(plan, args->actual_seq_lengths, sequences, &job.lengths));
    TRY(stage_list(plan, args->ssm_state_indices, tokens, &job.slots));
    TRY(stage_list(plan, args->num_accepted_tokens, sequences, &job.accepted));
    return STEP(plan, run_schedule, job, 1, tokens, CHECKS(&job.lengths), READS(&job.slots),
                READS(&job.accepted), WRITES(moves));
}

typedef struct DeltaRule {
    const DeltaKernel *kernel;
    DeltaSizes sizes;
    Place query, key, value, beta, decay, moves, states, out;
} DeltaRule;

static Status run_delta_rule(const void *parameters, const Work *work) {
    const DeltaRule *job = parameters;
    const DeltaOperands operands = {work_data(work, job->query),  work_data(work, job->key),
                                    work_data(work, job->value),  work_data(work, job->beta),
                                    work_data(work, job->decay),  work_data(work, job->moves),
                                    work_data(work, job->states), work_data(work, job->out)};
    const int64_t bands = ceil_div(job->sizes.value_size, job->kernel->rows);
    for (int64_t item = work->begin; item < work->end; item++) {
        job->kernel->run(&job->sizes, &operands, item / bands, item % bands * job->kernel->rows,
                         work->scratch);
    }
    return ACL_SUCCESS;
}

static Status follow_delta_rule(const void *parameters, const Work *work) {
    const DeltaRule *job = parameters;
    const DeltaSizes *sizes = &job->sizes;
    const StateMoves *moves = work_data(work, job->moves);
    const int64_t size = dtype_size(sizes->state_dtype), stride = sizes->state_stride * size;
    const int64_t bytes = sizes->value_heads * sizes->value_size * sizes->key_size * size;
    for (const StateMoves *move = moves; move < moves + sizes->tokens; move++) {
        if (move->load >= 0) {
            trail_read(place_after(job->states, move->load * stride), bytes);
        }
        if (move->save >= 0) {
            trail_write(place_after(job->states, move->save * stride), bytes);
        }
    }
    return ACL_SUCCESS;
}

static Status read_sizes(const DeltaRuleArguments *args, const Tensor *state, DeltaSizes *sizes) {
    const Tensor *query = args->query, *value = args->value;
    TRY(require_rank(query, 3, 3));
    TRY(require_rank(value, 3, 3));
    TRY(require_rank(state, 4, 4));
    TRY(require_rank(args->actual_seq_lengths, 1, 1));
    *sizes = (DeltaSizes){.tokens = query->dims[0],
                          .key_heads = query->dims[1],
                          .key_size = query->dims[2],
                          .value_heads = value->dims[1],
                          .value_size = value->dims[2],
                          .scale = (float)args->scale};
    if (sizes->key_heads == 0 || sizes->key_size == 0 ||
        sizes->value_heads % sizes->key_heads != 0) {
        return INVALID("query has the shape %s; give it heads that are not empty, and whose number "
                       "divides value's %" PRId64,
                       SHAPE_TEXT(&query->shape), sizes->value_heads);
    }
    TRY(require_shape(args->key, &query->shape));
    TRY(require_shape(value, SHAPE(sizes->tokens, sizes->value_heads, sizes->value_size)));
    return require_shape(
        state, SHAPE(state->dims[0], sizes->value_heads, sizes->value_size, sizes->key_size));
}

/* A number for each token and value head. */
static Status plan_gate(Plan *plan, const DeltaSizes *sizes, const Tensor *given,
                        const Scalar *otherwise, Tensor *gate) {
    TRY(plan_temporary(plan, gate, DT_F32, SHAPE(sizes->tokens, sizes->value_heads)));
    TRY(given != NULL ? require_shape(given, &gate->shape) : ACL_SUCCESS);
    return plan_copy(plan, given != NULL ? given : otherwise, gate);
}

/* `initial` may be `state`. */
static Status plan_delta_rule(Plan *plan, const DeltaRuleArguments *args, DeltaSizes sizes,
                              const Tensor *initial, Tensor *state) {
    Tensor query, key, value, beta, decay, moves, out;
    TRY(plan_output(plan, args->out, args->value->dtype, &args->value->shape));
    TRY(plan_gate(plan, &sizes, args->beta, REAL(1), &beta));
    TRY(plan_gate(plan, &sizes, args->g, REAL(0), &decay));
    TRY(MAP(plan, exp, &decay, &decay));
    TRY(plan_schedule(plan, args, state->dims[0], &moves));
    TRY(plan_named_copy(plan, initial, state));
    TRY(stage_input(plan, args->query, DT_F32, &query));
    TRY(stage_input(plan, args->key, DT_F32, &key));
    TRY(stage_input(plan, args->value, DT_F32, &value));
    TRY(stage_output(plan, args->out, DT_F32, &out));
    Tensor states = *state, one = view_select(state, 0, 0);
    if (!tensor_is_contiguous(&one)) {
        TRY(stage_named(plan, state, state->dtype, &states));
    }
    sizes.state_stride = states.strides[0];
    sizes.state_dtype = states.dtype;
    const DeltaKernel *kernel = KERNELS(DeltaKernel, delta_rule);
    DeltaRule job = {kernel,     sizes,       query.place, key.place,    value.place,
                     beta.place, decay.place, moves.place, states.place, out.place};
    int64_t bytes = saturating_mul(round_up(sizes.key_size, kernel->rows), 4L * kernel->rows);
    int64_t bands = sizes.tokens > 0 ? ceil_div(sizes.value_size, kernel->rows) : 0;
    TRY(FOLLOWED_STEP(plan, run_delta_rule, follow_delta_rule, job, sizes.value_heads * bands,
                      saturating_mul(sizes.tokens, bytes), READS(&query), READS(&key),
                      READS(&value), READS(&beta), READS(&decay), READS(&moves),
                      NAMED(UPDATES(&states)), WRITES(&out), PER_THREAD(bytes)));
    TRY(plan_named_copy(plan, &states, state));
    return plan_copy(plan, &out, args->out);
}

Status plan_recurrent_gated_delta_rule(Plan *plan, const DeltaRuleArguments *args) {
    if (args->gk != NULL) {
        return INVALID("gk is given; pass null, as only g decays the state");
    }
    DeltaSizes sizes;
    TRY(read_sizes(args, args->state, &sizes));
    return plan_delta_rule(plan, args, sizes, args->state, args->state);
}

Status plan_chunk_gated_delta_rule(Plan *plan, const DeltaRuleArguments *args) {
    const Tensor *initial = args->initial_state;
    DeltaSizes sizes;
    TRY(read_sizes(args, initial, &sizes));
    TRY(require_shape(args->actual_seq_lengths, SHAPE(initial->dims[0])));
    TRY(plan_output(plan, args->final_state, initial->dtype, &initial->shape));
    TRY(require_same_dtype(args->final_state, initial));
    return plan_delta_rule(plan, args, sizes, initial, args->final_state);
}
