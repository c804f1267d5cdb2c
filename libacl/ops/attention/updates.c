/* Joining results over several sets of keys, as ring attention and context parallelism do. */
#include "engines/attention/merge.h"
#include "engines/attention/problem.h"
#include "engines/map/stage.h"
#include "ops/attention/layout.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_attention.h"
#include "tensor/view.h"

#include <string.h>
#include <strings.h>

/* Moves contiguous statistics between [T, N, 8] and the order in which each sequence's share holds
 * [N, its queries, 8]. An item is a sequence. */
typedef struct Reordering {
    Place from, to, ends;
    int64_t sequences, tokens, heads;
    bool to_tokens;
} Reordering;

static Status run_check_ends(const void *parameters, const Work *work) {
    const Reordering *job = parameters;
    const LooseI64 *ends = work_data(work, job->ends);
    for (int64_t i = 0; i < job->sequences; i++) {
        int64_t least = i == job->sequences - 1 ? job->tokens : i > 0 ? ends[i - 1] : 0;
        if (ends[i] < least || ends[i] > job->tokens) {
            return KERNEL_FAULT("actualSeqQlen is %" PRId64 " at [%" PRId64
                                "]; give the end of each "
                                "sequence, rising to the %" PRId64 " rows of prevAttnOut",
                                (int64_t)ends[i], i, job->tokens);
        }
    }
    return ACL_SUCCESS;
}

static Status run_reordering(const void *parameters, const Work *work) {
    const Reordering *job = parameters;
    const LooseI64 *ends = work_data(work, job->ends);
    const char *from = work_data(work, job->from);
    char *to = work_data(work, job->to);
    const int64_t size = STATISTIC_COPIES * sizeof(float);
    for (int64_t i = work->begin; i < work->end; i++) {
        int64_t first = i > 0 ? ends[i - 1] : 0, count = ends[i] - first;
        for (int64_t token = 0; token < count; token++) {
            for (int64_t head = 0; head < job->heads; head++) {
                int64_t by_token = ((first + token) * job->heads + head) * size;
                int64_t by_head = (first * job->heads + head * count + token) * size;
                memcpy(to + (job->to_tokens ? by_token : by_head),
                       from + (job->to_tokens ? by_head : by_token), (size_t)size);
            }
        }
    }
    return ACL_SUCCESS;
}

static Status begin_reordering(Plan *plan, const RingAttentionUpdateV2Arguments *args,
                               Reordering *job) {
    if (args->actual_seq_qlen == NULL || tensor_count(args->actual_seq_qlen) == 0) {
        return INVALID(
            "actualSeqQlen is null or empty; in the layout TND give each sequence's end");
    }
    Tensor ends;
    TRY(stage_input(plan, args->actual_seq_qlen, DT_I64, &ends));
    *job = (Reordering){.ends = ends.place,
                        .sequences = tensor_count(&ends),
                        .tokens = args->prev_attn_out->dims[0],
                        .heads = args->prev_attn_out->dims[1]};
    return STEP(plan, run_check_ends, *job, 1, job->sequences, CHECKS(&ends));
}

/* `to` becomes a new temporary. */
static Status reorder(Plan *plan, Reordering job, bool to_tokens, const Tensor *given, Tensor *to) {
    Tensor from;
    TRY(stage_input(plan, given, DT_F32, &from));
    TRY(plan_temporary(plan, to, DT_F32, &from.shape));
    job.from = from.place;
    job.to = to->place;
    job.to_tokens = to_tokens;
    return STEP(plan, run_reordering, job, job.sequences, tensor_count(to) / job.sequences * 8 + 1,
                READS(&from), READS(job.ends), WRITES(to));
}

static Status check_ring_layouts(const RingAttentionUpdateV2Arguments *args, bool *is_packed) {
    const char *layout = args->input_layout, *order = args->input_softmax_layout;
    *is_packed = strcasecmp(layout, "TND") == 0;
    if (!*is_packed && strcasecmp(layout, "SBH") != 0) {
        return INVALID("inputLayout is \"%.20s\"; use SBH or TND", layout);
    }
    if (order[0] != '\0' && strcasecmp(order, "TND") != 0 && strcasecmp(order, layout) != 0) {
        return INVALID("inputSoftmaxLayout is \"%.20s\"; use \"\", or the layout %s", order,
                       layout);
    }
    TRY(require_rank(args->prev_attn_out, 3, 3));
    TRY(require_shape(args->cur_attn_out, &args->prev_attn_out->shape));
    TRY(require_same_dtype(args->cur_attn_out, args->prev_attn_out));
    int rank = *is_packed ? 3 : 4;
    TRY(require_rank(args->prev_softmax_max, rank, rank));
    if (args->prev_softmax_max->dims[1] == 0) {
        return INVALID("prevSoftmaxMax has the shape %s; give it one head or more",
                       SHAPE_TEXT(&args->prev_softmax_max->shape));
    }
    return ACL_SUCCESS;
}

Status plan_ring_attention_update_v2(Plan *plan, const RingAttentionUpdateV2Arguments *args) {
    bool is_packed;
    TRY(check_ring_layouts(args, &is_packed));
    bool is_by_head = is_packed && args->input_softmax_layout[0] == '\0';
    const char *letters = is_packed ? "TND" : "SBH",
               *statistics_letters = is_packed ? "TND" : "BNSD";
    int64_t heads = args->prev_softmax_max->dims[1];
    TRY(plan_output(plan, args->attn_out, args->prev_attn_out->dtype, &args->prev_attn_out->shape));
    const Tensor *given[] = {args->prev_attn_out, args->cur_attn_out, args->attn_out};
    Tensor outs[3];
    for (int i = 0; i < 3; i++) {
        TRY(view_by_letters(given[i], letters, heads, "the second axis of prevSoftmaxMax",
                            &outs[i]));
    }
    Shape shape = shape_by_letters(
        statistics_letters, (int64_t[]){outs[0].dims[0], heads, outs[0].dims[2], STATISTIC_COPIES});
    TRY(plan_output(plan, args->softmax_max_out, DT_F32, &shape));
    TRY(plan_output(plan, args->softmax_sum_out, DT_F32, &shape));
    Reordering job = {0};
    TRY(is_by_head ? begin_reordering(plan, args, &job) : ACL_SUCCESS);

    enum { INPUTS = 4, ALL = 6 };
    const Tensor *statistics[ALL] = {args->prev_softmax_max, args->prev_softmax_sum,
                                     args->cur_softmax_max,  args->cur_softmax_sum,
                                     args->softmax_max_out,  args->softmax_sum_out};
    Tensor ordered[ALL], views[ALL];
    for (int i = 0; i < ALL; i++) {
        TRY(require_shape(statistics[i], &shape));
        ordered[i] = *statistics[i];
        if (is_by_head) {
            TRY(i < INPUTS ? reorder(plan, job, true, statistics[i], &ordered[i])
                           : plan_temporary(plan, &ordered[i], DT_F32, &shape));
        }
        TRY(view_by_letters(&ordered[i], statistics_letters, heads, "the heads", &views[i]));
    }
    PartialResult partials[] = {{outs[0], views[0], views[1]}, {outs[1], views[2], views[3]}};
    TRY(plan_merge_attention(plan, partials, 2,
                             (MergedResult){&outs[2], &views[4], &views[5], NULL}));
    for (int i = INPUTS; is_by_head && i < ALL; i++) {
        Tensor result, out = *statistics[i];
        TRY(reorder(plan, job, false, &ordered[i], &result));
        TRY(plan_copy(plan, &result, &out));
    }
    return ACL_SUCCESS;
}

/* [rows] or [rows, D] as [1, 1, rows, 1 or D]. */
static Tensor as_one_head(const Tensor *tensor) {
    Tensor view = tensor->rank == 1 ? view_unsqueeze(tensor, 1) : *tensor;
    view = view_unsqueeze(&view, 0);
    return view_unsqueeze(&view, 0);
}

Status plan_attention_update(Plan *plan, const AttentionUpdateArguments *args) {
    int64_t count = args->lse.count;
    if (count < 1 || count > MAX_PARTIALS || args->local_out.count != count) {
        return INVALID("lse and localOut list %" PRId64 " and %" PRId64
                       " tensors; give both the same number, from 1 to %d",
                       count, args->local_out.count, MAX_PARTIALS);
    }
    if (args->update_type != 0 && (args->update_type != 1 || args->lse_out == NULL)) {
        return INVALID("updateType is %" PRId64 "; use 0, or 1 with an lseOut", args->update_type);
    }
    const Tensor *model = args->local_out.items;
    TRY(require_rank(model, 2, 2));
    PartialResult partials[MAX_PARTIALS];
    for (int64_t i = 0; i < count; i++) {
        const Tensor *own = &args->local_out.items[i], *lse = &args->lse.items[i];
        TRY(require_shape(own, &model->shape));
        TRY(require_same_dtype(own, model));
        TRY(require_shape(lse, SHAPE(model->dims[0])));
        partials[i] = (PartialResult){.out = as_one_head(own), .maxima = as_one_head(lse)};
    }
    TRY(plan_output(plan, args->out, model->dtype, &model->shape));
    Tensor out = as_one_head(args->out), lse = {0};
    if (args->lse_out != NULL) {
        TRY(plan_output(plan, args->lse_out, DT_F32, SHAPE(args->update_type * model->dims[0])));
        lse = args->update_type == 1 ? as_one_head(args->lse_out) : lse;
    }
    return plan_merge_attention(plan, partials, (int)count,
                                (MergedResult){.out = &out, .log_sum_exp = if_present(&lse)});
}
