/* Native sparse attention: attention to compressed keys ranks blocks of the full keys, and a second
 * attention meets the best of those. */
#include "engines/map/stage.h"
#include "ops/sparse_attention/attend.h"
#include "ops/sparse_attention/kernels.h"
#include "ops/sparse_attention/ranking.h"
#include "plan/arguments.h"
#include "plans_sparse_attention.h"
#include "tensor/view.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { LARGEST_BLOCK = 4096 };

static Status require_no_list(IntArray list, const char *name) {
    return list.count == 0 ? ACL_SUCCESS
                           : INVALID("%s is given, which is not supported; pass null", name);
}

/* One query for each sequence, and a paged cache. */
static Status read_decoding(const NativeArguments *args, SparseCall *call) {
    TRY(read_sparse_layout(args->layout, "layout", "BSND, BSH, TND", &call->query));
    TRY(require_no_list(args->actual_seq_q_len, "actualSeqQLen"));
    TRY(require_rank(args->key, 3, 4));
    TRY(require_supported(args->page_block_size, args->key->dims[1], "pageBlockSize"));
    if (call->query.packing == PACKING_TOTALS) {
        call->query.letters = "BND";
        call->query.packing = PACKING_PADDED;
    } else if (args->query->rank > 1 && args->query->dims[1] != 1) {
        return INVALID("query has %" PRId64 " tokens a sequence; give each one",
                       args->query->dims[1]);
    }
    call->key.letters = args->key->rank == 3 ? "BSH" : "BSND";
    call->key.packing = PACKING_PAGED;
    call->key.table = args->block_table;
    call->key.heads_name = "keyValueHeadNum";
    call->key.heads = args->key_value_head_num;
    return ACL_SUCCESS;
}

static Status read_native_call(Plan *plan, const NativeArguments *args, const char *key_lengths,
                               SparseCall *call) {
    *call =
        (SparseCall){.query = {.plain = args->query,
                               .lengths = {.name = "actualSeqQLen", .list = args->actual_seq_q_len},
                               .heads_name = "headNum",
                               .heads = args->head_num},
                     .key = {.plain = args->key,
                             .lengths = {.name = key_lengths, .list = args->actual_seq_kv_len}}};
    TRY(require_within(args->sparse_mode, 0, 2, "sparseMode"));
    TRY(require_within(args->select_block_size, 1, LARGEST_BLOCK, "selectBlockSize"));
    TRY(require_within(args->select_block_count, 1, INT32_MAX, "selectBlockCount"));
    if (args->decodes) {
        TRY(read_decoding(args, call));
    } else {
        TRY(read_sparse_layout(args->layout, "layout", "TND", &call->query));
        TRY(read_sparse_layout(args->layout, "layout", "TND", &call->key));
    }
    TRY(read_call(plan, args->scale_value, call));
    return read_values(args->value, call);
}

static Status read_selected_call(Plan *plan, const NativeArguments *args, SparseCall *call) {
    TRY(require_null(args->atten_mask));
    TRY(read_native_call(plan, args, "actualSeqKvLen", call));
    SparseCall listing = *call;
    if (args->decodes) {
        listing.query.letters = args->topk_indices->rank == 4 ? "BSND" : "BND";
    }
    TRY(read_listed_blocks(args->topk_indices, args->select_block_size, &listing));
    call->scoring = listing.scoring;
    return require_supported(args->select_block_count, call->scoring.selection.entries,
                             "selectBlockCount");
}

static Status plan_by_token(Plan *plan, const SparseCall *call, const Tensor *own, Tensor *out) {
    Tensor view;
    TRY(declare_like_query(plan, call, out, DT_F32, own->dims[1], STATISTIC_COPIES, &view));
    Tensor copies = view_expand(own, &view.shape);
    return plan_copy(plan, &copies, &view);
}

Status plan_selected_attention(Plan *plan, const NativeArguments *args) {
    SparseCall call;
    Statistics statistics;
    TRY(read_selected_call(plan, args, &call));
    call.rounds_probabilities = !args->decodes;
    TRY(plan_sparse_attention(plan, &call, NULL, args->attention_out, &statistics));
    if (args->decodes) {
        return ACL_SUCCESS;
    }
    TRY(plan_by_token(plan, &call, &statistics.maxima, args->softmax_max_out));
    return plan_by_token(plan, &call, &statistics.sums, args->softmax_sum_out);
}

Status plan_selected_gradients(Plan *plan, const NativeArguments *args) {
    SparseCall call;
    Statistics statistics;
    TRY(read_selected_call(plan, args, &call));
    int64_t heads = query_head_count(&call);
    TRY(view_like_query(&call, args->softmax_max, heads, STATISTIC_COPIES, &statistics.maxima));
    TRY(view_like_query(&call, args->softmax_sum, heads, STATISTIC_COPIES, &statistics.sums));
    return plan_sparse_gradients(plan, &call, &statistics,
                                 &(SparseGradients){args->attention_in,
                                                    args->dy,
                                                    {args->dq_out, NULL},
                                                    {args->dk_out, NULL},
                                                    args->dv_out});
}

typedef struct Choosing {
    Scoring scoring;
    Heads maxima, sums, indices;
    Heads forced; /* a byte for each position and block, or absent */
    bool decodes;
    int64_t window, stride, block, count; /* in full keys, but for the count */
} Choosing;

static int64_t count_blocks(const Choosing *job, int64_t keys) {
    int64_t beyond = job->decodes && keys > 0 ? job->window - job->stride : 0;
    return ceil_div(keys * job->stride + beyond, job->block);
}

/* Each stride of a block adds the probability of every window that it counts toward. */
static float importance(const Choosing *job, const float *probabilities, int64_t keys,
                        int64_t block) {
    int64_t m = job->block / job->stride, n = job->window / job->stride, last = m * (block + 1);
    float sum = 0;
    for (int64_t back = max_i64(last - keys + 1, 0); back < m + n - 1 && back <= last; back++) {
        sum += probabilities[last - back] * (float)min_i64(min_i64(back + 1, m + n - 1 - back), n);
    }
    return sum;
}

static bool is_forced(const Choosing *job, const Work *work, const QueryGroup *group,
                      int64_t block) {
    if (job->decodes) {
        return block == 0 || block >= count_blocks(job, group->keys.count) - 2;
    }
    return job->forced.dtype != DT_NONE &&
           *(const uint8_t *)work_data(work,
                                       heads_at(job->forced, 0, 0, group->position, block).place);
}

typedef struct Chooser {
    Scorer scorer;
    Ranking ranking;
    float *probabilities; /* of each key, summed over the heads */
} Chooser;

static Chooser take_chooser(BumpAllocator *allocator, const Choosing *job, const Work *work) {
    Chooser chooser = {.scorer = take_scorer(allocator, &job->scoring, work)};
    chooser.ranking = take_ranking(allocator, job->count);
    chooser.probabilities = take_rows(allocator, 1, job->scoring.selection.keys.longest);
    return chooser;
}

static Status choose(const Choosing *job, Chooser *chooser, QueryGroup *group) {
    Scorer *scorer = &chooser->scorer;
    int64_t keys = group->keys.count;
    memset(chooser->probabilities, 0, (size_t)keys * sizeof(float));
    for (KeyTile tile;;) {
        TRY(next_tile(&job->scoring.selection, scorer->work, group, &tile));
        if (tile.count == 0) {
            break;
        }
        score_tile(scorer, group, &tile);
        to_probabilities(scorer, group, &tile, &job->maxima, &job->sums);
        for (int64_t row = 1; row < group->rows; row++) {
            SPARSE_KERNELS()->add_scaled(tile.count, scorer->scores,
                                         scorer->scores + row * KEY_TILE, 1);
        }
        for (int64_t i = 0; i < tile.count; i++) {
            chooser->probabilities[tile.keys[i]] = scorer->scores[i];
        }
    }
    for (int64_t block = 0, blocks = count_blocks(job, keys); block < blocks; block++) {
        offer_score(&chooser->ranking,
                    is_forced(job, scorer->work, group, block)
                        ? INFINITY
                        : importance(job, chooser->probabilities, keys, block),
                    block);
    }
    Matrix indices = key_head_row(scorer->work, &job->indices, group);
    write_ranking(&chooser->ranking, &indices, NULL);
    return ACL_SUCCESS;
}

static Status run_choosing(const void *parameters, const Work *work) {
    const Choosing *job = parameters;
    Chooser chooser = take_chooser(&(BumpAllocator){(uintptr_t)work->scratch}, job, work);
    for (int64_t item = work->begin; item < work->end; item++) {
        QueryGroup group;
        if (find_item_group(&job->scoring.selection, work, item, &group)) {
            TRY(choose(job, &chooser, &group));
        }
    }
    return ACL_SUCCESS;
}

/* Every sequence takes its top left corner. */
static Status read_corner(const Tensor *mask, int64_t rows, int64_t columns, Heads *heads) {
    *heads = NO_HEADS;
    if (mask != NULL) {
        TRY(require_rank(mask, 2, 2));
        TRY(require_shape(mask,
                          SHAPE(max_i64(mask->dims[0], rows), max_i64(mask->dims[1], columns))));
        *heads = (Heads){mask->place, mask->dtype, 0, 0, mask->strides[0], mask->strides[1]};
    }
    return ACL_SUCCESS;
}

/* The numbers of blocks follow from those of the keys. */
static Status check_block_totals(const Choosing *job, IntArray keys, IntArray blocks) {
    if (job->decodes || blocks.count == 0) {
        return require_no_list(blocks, "actualSelSeqKvLen");
    }
    TRY(require_supported(blocks.count, keys.count, "the length of actualSelSeqKvLen"));
    for (int64_t i = 0, total = 0; i < blocks.count; i++) {
        total += count_blocks(job, keys.values[i] - (i > 0 ? keys.values[i - 1] : 0));
        if (blocks.values[i] != total) {
            return INVALID("actualSelSeqKvLen[%" PRId64 "] is %" PRId64
                           "; use the running total of the keys' blocks, %" PRId64,
                           i, blocks.values[i], total);
        }
    }
    return ACL_SUCCESS;
}

static Status read_choosing(const NativeArguments *args, SparseCall *call, Choosing *job) {
    Selection *s = &call->scoring.selection;
    *job = (Choosing){.decodes = args->decodes,
                      .window = args->compress_block_size,
                      .stride = args->compress_stride,
                      .block = args->select_block_size};
    TRY(require_within(job->window, 1, job->block, "compressBlockSize"));
    TRY(require_within(job->stride, 1, job->window, "compressStride"));
    if (job->block % job->stride != 0) {
        return INVALID("selectBlockSize is %" PRId64 "; use a multiple of compressStride, %" PRId64,
                       job->block, job->stride);
    }
    if (job->decodes) {
        TRY(require_null(args->atten_mask));
        TRY(require_null(args->topk_mask));
    } else if (args->atten_mask != NULL) {
        TRY(require_supported(args->sparse_mode, 1, "sparseMode"));
    }
    int64_t blocks = count_blocks(job, s->keys.longest);
    s->has_mask = args->atten_mask != NULL;
    TRY(read_corner(args->atten_mask, s->queries.longest, s->keys.longest, &s->mask));
    TRY(read_corner(args->topk_mask, s->queries.longest, blocks, &job->forced));
    job->count = min_i64(args->select_block_count, blocks);
    job->scoring = call->scoring;
    return check_block_totals(job, args->actual_seq_kv_len, args->actual_sel_seq_kv_len);
}

/* As FlashAttentionVarLenScore: each sequence's share of [T, N, 8] holds [N, its queries, 8]. */
static Status plan_by_sequence(Plan *plan, IntArray ends, const Tensor *own, double padding,
                               Tensor *out) {
    int64_t heads = own->dims[1];
    Tensor staged, rows = view_select(own, 0, 0);
    TRY(plan_output(plan, out, DT_F32, SHAPE(own->dims[2], heads, STATISTIC_COPIES)));
    TRY(stage_output(plan, out, DT_F32, &staged));
    TRY(plan_copy(plan, REAL(padding), &staged));
    for (int64_t i = 0, first = 0; i < ends.count; first = ends.values[i++]) {
        int64_t count = ends.values[i] - first;
        Tensor to = view_slice(&staged, 0, first, count, 1);
        Tensor from = view_slice(&rows, 1, first, count, 1);
        tensor_set_shape(&to, SHAPE(heads, count, STATISTIC_COPIES));
        from = view_expand(&from, &to.shape);
        TRY(plan_copy(plan, &from, &to));
    }
    return plan_copy(plan, &staged, out);
}

Status plan_compressed_attention(Plan *plan, const NativeArguments *args) {
    SparseCall call;
    Choosing job;
    Statistics statistics;
    Tensor indices;
    TRY(read_native_call(plan, args, "actualCmpSeqKvLen", &call));
    TRY(read_choosing(args, &call, &job));
    TRY(plan_sparse_attention(plan, &call, NULL, args->attention_out, &statistics));
    const Selection *s = &call.scoring.selection;
    TRY(declare_like_query(plan, &call, args->topk_indices_out, DT_I32, s->key_heads,
                           args->select_block_count, &indices));
    TRY(plan_copy(plan, INTEGER(-1), &indices));
    job.maxima = heads_of(&statistics.maxima);
    job.sums = heads_of(&statistics.sums);
    job.indices = heads_of(&indices);
    BumpAllocator allocator = {0};
    take_chooser(&allocator, &job, NULL);
    TRY(FOLLOWED_STEP(plan, run_choosing, follow_scoring, job, count_groups(s),
                      group_cost(&job.scoring), FOLLOWS_SCORING(&job.scoring),
                      READS(&statistics.maxima), READS(&statistics.sums), READS(job.forced.place),
                      UPDATES(&indices), PER_THREAD((int64_t)allocator.next)));
    if (args->decodes) {
        return ACL_SUCCESS;
    }
    IntArray ends = args->actual_seq_q_len;
    TRY(plan_by_sequence(plan, ends, &statistics.maxima, -FLT_MAX, args->softmax_max_out));
    return plan_by_sequence(plan, ends, &statistics.sums, 0, args->softmax_sum_out);
}
