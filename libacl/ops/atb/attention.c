/* ATB's forms of attention, as calls of the serving engine. All of its tensors are contiguous. */
#include "engines/attention/merge.h"
#include "engines/attention/serving.h"
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "plan/arguments.h"
#include "plan/options.h"
#include "plans_atb.h"
#include "tensor/view.h"

enum { KERNEL_TYPES = 3 }; /* they trade a chip's precision for speed; all sum in float32 here */
enum { CHECKED_SIDE = 128 };

static Status read_heads(int64_t heads, int64_t *key_heads) {
    TRY(require_between(heads, 1, INT32_MAX, "headNum"));
    *key_heads = *key_heads == 0 ? heads : *key_heads;
    return require_between(*key_heads, 1, heads, "kvHeadNum");
}

/* `given` has `leading` axes, and then [heads, size] or [heads * size]. The view is
 * [1, heads, tokens, size] for one leading axis, and [blocks, heads, block size, size] for two. */
static Status view_heads_of(const Tensor *given, int leading, int64_t heads, Tensor *view) {
    TRY(require_rank(given, leading + 1, leading + 2));
    int64_t width = shape_product(&given->shape, leading, given->rank);
    if (given->rank == leading + 2 ? given->dims[leading] != heads : width % heads != 0) {
        return INVALID("%s has the shape %s; give it %" PRId64 " heads", given->name,
                       SHAPE_TEXT(&given->shape), heads);
    }
    Tensor rows = *given;
    tensor_set_shape(&rows, SHAPE(leading == 2 ? given->dims[0] : 1, given->dims[leading - 1],
                                  heads, width / heads));
    *view = view_transpose(&rows, 1, 2);
    return ACL_SUCCESS;
}

/* Each sequence has one query, and tokens beyond the sequences are padding. */
static Tensor as_batch(const Tensor *packed, int64_t sequences) {
    Tensor used = view_slice(packed, 2, 0, sequences, 1);
    return view_transpose(&used, 0, 2);
}

static Status clear_padding(Plan *plan, const Tensor *packed, int64_t sequences) {
    Tensor rest = view_slice(packed, 2, sequences, packed->dims[2] - sequences, 1);
    return plan_copy(plan, REAL(0), &rest);
}

static Status require_sequences(IntArray lengths, const Tensor *query) {
    if (lengths.count > query->dims[2] || (lengths.count == 0 && query->dims[2] > 0)) {
        return INVALID("contextLens has %" PRId64 " elements; give it one for each of the %" PRId64
                       " tokens of %s",
                       lengths.count, query->dims[2], query->name);
    }
    return ACL_SUCCESS;
}

static Status require_same_count(IntArray keys, IntArray queries) {
    if (keys.count != queries.count) {
        return INVALID("contextLens has %" PRId64 " elements; give it the %" PRId64 " of seqLen",
                       keys.count, queries.count);
    }
    return ACL_SUCCESS;
}

typedef struct TriangleCheck {
    Place hidden;
    int64_t side;
} TriangleCheck;

static Status run_triangle_check(const void *parameters, const Work *work) {
    const TriangleCheck *check = parameters;
    for (int64_t item = work->begin; item < work->end; item++) {
        const uint8_t *hidden = (uint8_t *)work_data(work, check->hidden) + item * check->side;
        for (int64_t row = item % check->side, column = 0; column < check->side; column++) {
            if ((hidden[column] != 0) != (column > row)) {
                return KERNEL_FAULT(
                    "mask is %s at [%" PRId64 ", %" PRId64 "], so it is not the "
                    "compressed causal mask; make it nonzero just above the diagonal",
                    hidden[column] != 0 ? "nonzero" : "0", row, column);
            }
        }
    }
    return ACL_SUCCESS;
}

/* A compressed mask stands for causal attention of any length. Its corner tells it from others. */
static Status plan_triangle_check(Plan *plan, const Tensor *mask) {
    TRY(require_rank(mask, 2, 4));
    int last = mask->rank - 1;
    if (mask->dims[last] != mask->dims[last - 1] || tensor_count(mask) == 0) {
        return INVALID("mask has the shape %s; pass the compressed causal mask, which is square",
                       SHAPE_TEXT(&mask->shape));
    }
    int64_t side = min_i64(mask->dims[last], CHECKED_SIDE);
    Tensor corner = view_slice(mask, last, 0, side, 1), hidden;
    corner = view_slice(&corner, last - 1, 0, side, 1);
    TRY(stage_input(plan, &corner, DT_BOOL, &hidden));
    TriangleCheck check = {hidden.place, side};
    return STEP(plan, run_triangle_check, check, tensor_count(&hidden) / side, side,
                CHECKS(&hidden));
}

/* `mask` is for the call to point to. */
static Status read_mask(Plan *plan, const Tensor *given, MaskUse use, Tensor *mask,
                        ServingCall *call) {
    call->band = use == MASK_USE_CAUSAL ? CAUSAL_KEYS : ALL_KEYS;
    if (given == NULL || use == MASK_USE_CAUSAL) {
        return given != NULL ? plan_triangle_check(plan, given) : ACL_SUCCESS;
    }
    call->masks_are_packed = use == MASK_USE_BIAS_OF_TOKENS;
    TRY(require_rank(given, 2, call->masks_are_packed ? 2 : 4));
    *mask = use == MASK_USE_BY_TYPE && given->rank == 3 ? view_unsqueeze(given, 1) : *given;
    if (use != MASK_USE_BY_TYPE || given->dtype != DT_BF16) {
        call->bias = mask;
        return ACL_SUCCESS;
    }
    call->mask = mask;
    TRY(stage_input(plan, (Tensor[]){*mask}, DT_BOOL, mask));
    mask->name = given->name;
    return ACL_SUCCESS;
}

/* Each head's scores are linear in its queries, and its result in the values. */
static Status plan_descaled(Plan *plan, const AtbAttentionArguments *args, ServingCall call) {
    TRY(require_shape(args->k_descale, SHAPE(args->head_num)));
    TRY(require_shape(args->v_descale, SHAPE(args->head_num)));
    Tensor k_descale = *args->k_descale, v_descale = *args->v_descale, out = *call.out;
    tensor_set_shape(&k_descale, SHAPE(args->head_num, 1, 1));
    tensor_set_shape(&v_descale, &k_descale.shape);
    Tensor query = TEMPORARY, one, sums;
    TRY(MAP_AS(plan, mul, DT_F32, &query, call.query, &k_descale));
    TRY(plan_constant(plan, &one, DT_F32, SHAPE(1, 1, 1, 1), &(float){1}));
    TRY(plan_temporary(plan, &sums, DT_F32, &out.shape));
    query.name = call.query->name;
    sums.name = out.name;
    call.query = &query;
    call.key.scale = call.value.scale = &one;
    call.out = &sums;
    TRY(plan_serving(plan, &call));
    return MAP_AS(plan, mul, DT_F32, &out, &sums, &v_descale);
}

Status plan_atb_attention(Plan *plan, const AtbAttentionArguments *args) {
    int64_t heads = args->head_num, key_heads = args->kv_head_num;
    TRY(read_heads(heads, &key_heads));
    TRY(require_between(args->kernel_type, 0, KERNEL_TYPES - 1, "kernelType"));
    if (args->out_data_type != ACL_DT_UNDEFINED) {
        TRY(require_supported(args->out_data_type, dtype_infos[args->out->dtype].acl,
                              "outDataType"));
    }
    bool is_paged = args->block_table != NULL, is_decoding = args->seq_len.values == NULL;
    Tensor query, key, value, out, mask;
    TRY(view_heads_of(args->query, 1, heads, &query));
    TRY(view_heads_of(args->out, 1, heads, &out));
    TRY(view_heads_of(args->key, 1 + is_paged, key_heads, &key));
    if (args->value != NULL) {
        TRY(view_heads_of(args->value, 1 + is_paged, key_heads, &value));
    } else {
        TRY(require_between(args->value_size, 1, key.dims[3], "mlaVHeadSize"));
        value = view_slice(&key, 3, 0, args->value_size, 1);
    }
    TRY(require_shape(&out, SHAPE(1, heads, query.dims[2], value.dims[3])));
    ServingCall call = {.query = &query,
                        .key.data = &key,
                        .value.data = &value,
                        .queries_are_packed = !is_decoding,
                        .keys_are_packed = !is_paged,
                        .query_lengths = {.name = "seqLen", .host = args->seq_len},
                        .key_lengths = {.name = "contextLens", .host = args->context_lens},
                        .block_table = args->block_table,
                        .scale = args->qk_scale,
                        .out = &out};
    if (is_decoding) {
        TRY(require_sequences(args->context_lens, &query));
        TRY(clear_padding(plan, &out, args->context_lens.count));
        query = as_batch(&query, args->context_lens.count);
        out = as_batch(&out, args->context_lens.count);
    } else if (is_paged) {
        TRY(require_same_count(args->context_lens, args->seq_len));
    } else {
        call.key_lengths = call.query_lengths;
    }
    TRY(read_mask(plan, args->mask, args->mask_use, &mask, &call));
    return args->k_descale != NULL ? plan_descaled(plan, args, call) : plan_serving(plan, &call);
}

Status plan_atb_prefix_encoder(Plan *plan, const AtbAttentionArguments *args) {
    enum { COMPRESSED = 3, CAUSAL = 9 };
    TRY(require_supported(args->mask_type, args->mask != NULL ? COMPRESSED : CAUSAL, "maskType"));
    TRY(require_absent(args->slopes));
    return plan_atb_attention(plan, args);
}

/* From [blocks, heads * size / run, block size, run] to the engine's chunks. */
static Status view_nz_cache(const Tensor *given, int64_t heads, Tensor *view) {
    TRY(require_rank(given, 4, 4));
    const int64_t *dims = given->dims;
    if (dims[1] % heads != 0) {
        return INVALID("%s has the shape %s; give it whole runs for %" PRId64 " heads", given->name,
                       SHAPE_TEXT(&given->shape), heads);
    }
    *view = *given;
    tensor_set_shape(view, SHAPE(dims[0], heads, dims[1] / heads, dims[2], dims[3]));
    return ACL_SUCCESS;
}

static Status check_latent_modes(const AtbLatentAttentionArguments *args) {
    enum { WITH_LSE = 2, PLAIN_CACHE = 1, NZ_CACHE = 3 };
    TRY(require_supported(args->mask_type, 0, "maskType"));
    TRY(require_supported(args->calc_type, args->lse != NULL ? WITH_LSE : 0, "calcType"));
    TRY(args->cache_mode == NZ_CACHE
            ? ACL_SUCCESS
            : require_supported(args->cache_mode, PLAIN_CACHE, "cacheMode"));
    for (int64_t i = 0; i < args->q_seq_len.count; i++) {
        TRY(require_supported(args->q_seq_len.values[i], 1, "qSeqLen"));
    }
    TRY(require_absent(args->mask));
    TRY(require_absent(args->qk_descale));
    return require_absent(args->pv_descale);
}

Status plan_atb_latent_attention(Plan *plan, const AtbLatentAttentionArguments *args) {
    int64_t heads = args->head_num, key_heads = args->kv_head_num;
    int64_t sequences = args->context_lens.count;
    TRY(read_heads(heads, &key_heads));
    TRY(check_latent_modes(args));
    const Tensor *given[] = {args->q_nope, args->q_rope, args->out, args->lse};
    const Tensor *given_caches[] = {args->ctkv, args->k_rope};
    Tensor views[4], caches[2], lse;
    for (int i = 0; i < 4 && given[i] != NULL; i++) {
        TRY(view_heads_of(given[i], 1, heads, &views[i]));
        TRY(require_sequences(args->context_lens, &views[i]));
        TRY(i >= 2 ? clear_padding(plan, &views[i], sequences) : ACL_SUCCESS);
        views[i] = as_batch(&views[i], sequences);
    }
    for (int i = 0; i < 2; i++) {
        TRY(args->cache_mode == 1 ? view_heads_of(given_caches[i], 2, key_heads, &caches[i])
                                  : view_nz_cache(given_caches[i], key_heads, &caches[i]));
    }
    TRY(args->lse != NULL ? stage_output(plan, &views[3], DT_F32, &lse) : ACL_SUCCESS);
    TRY(plan_serving(
        plan, &(ServingCall){.query = &views[0],
                             .query_rope = &views[1],
                             .key.data = &caches[0],
                             .value.data = &caches[0],
                             .key_rope = &caches[1],
                             .key_lengths = {.name = "contextLens", .host = args->context_lens},
                             .block_table = args->block_table,
                             .band = ALL_KEYS,
                             .scale = args->qk_scale,
                             .out = &views[2],
                             .log_sum_exp = args->lse != NULL ? &lse : NULL}));
    return args->lse != NULL ? plan_copy(plan, &lse, &views[3]) : ACL_SUCCESS;
}

static Status view_ring_lse(const Tensor *given, const Tensor *query, Tensor *view) {
    TRY(require_shape(given, SHAPE(query->dims[1], query->dims[2])));
    *view = *given;
    tensor_set_shape(view, SHAPE(1, query->dims[1], query->dims[2], 1));
    return ACL_SUCCESS;
}

static Status plan_after_earlier_keys(Plan *plan, const AtbRingAttentionArguments *args,
                                      ServingCall call) {
    MergedResult merged = {.out = call.out, .log_sum_exp = call.log_sum_exp};
    PartialResult partials[2] = {0};
    Tensor earlier;
    TRY(require_shape(args->prev_out, &args->out->shape));
    TRY(view_heads_of(args->prev_out, 1, args->head_num, &earlier));
    TRY(stage_input(plan, &earlier, DT_F32, &partials[0].out));
    TRY(view_ring_lse(args->prev_lse, call.query, &partials[0].maxima));
    TRY(plan_temporary(plan, &partials[1].out, DT_F32, &call.out->shape));
    TRY(plan_temporary(plan, &partials[1].maxima, DT_F32, &call.log_sum_exp->shape));
    partials[1].out.name = call.out->name;
    call.out = &partials[1].out;
    call.log_sum_exp = &partials[1].maxima;
    TRY(plan_serving(plan, &call));
    return plan_merge_attention(plan, partials, 2, merged);
}

static Status check_ring_modes(const AtbRingAttentionArguments *args) {
    TRY(require_between(args->kernel_type, 0, 1, "kernelType"));
    TRY(require_between(args->mask_type, 0, 1, "maskType"));
    TRY(require_between(args->calc_type, 0, 1, "calcType"));
    TRY(require_supported(args->input_layout, 0, "inputLayout"));
    bool merges = args->calc_type == 0;
    if (merges != (args->prev_out != NULL) || merges != (args->prev_lse != NULL)) {
        return INVALID("calcType is %" PRId64 "; pass both prevOut and prevLse with 0, the default "
                       "type, and neither with 1, the first ring",
                       args->calc_type);
    }
    return args->mask_type == 1 && args->mask == NULL
               ? INVALID("mask is null; with maskType 1 pass the compressed causal mask")
               : ACL_SUCCESS;
}

Status plan_atb_ring_attention(Plan *plan, const AtbRingAttentionArguments *args) {
    int64_t heads = args->head_num, key_heads = args->kv_head_num;
    TRY(read_heads(heads, &key_heads));
    TRY(check_ring_modes(args));
    const Tensor *given[] = {args->q_nope, args->q_rope, args->out,
                             args->k_nope, args->k_rope, args->value};
    Tensor views[6], lse;
    for (int i = 0; i < 6; i++) {
        TRY(view_heads_of(given[i], 1, i < 3 ? heads : key_heads, &views[i]));
    }
    TRY(view_ring_lse(args->lse, &views[0], &lse));
    TRY(args->mask_type == 1 ? plan_triangle_check(plan, args->mask) : ACL_SUCCESS);
    int64_t sequences = args->seq_len.count / (1 + args->has_key_lengths);
    const int64_t *lengths = args->seq_len.values;
    ServingCall call = {
        .query = &views[0],
        .query_rope = &views[1],
        .key.data = &views[3],
        .key_rope = &views[4],
        .value.data = &views[5],
        .queries_are_packed = true,
        .keys_are_packed = true,
        .query_lengths = {.name = "seqLen", .host = {lengths, sequences}},
        .key_lengths = {.name = "seqLen",
                        .host = {lengths + args->has_key_lengths * sequences, sequences}},
        .band = args->mask_type == 1 ? (Band){INT64_MAX, 0, .from_end = false} : ALL_KEYS,
        .scale = args->qk_scale,
        .out = &views[2],
        .log_sum_exp = &lse};
    return args->prev_out != NULL ? plan_after_earlier_keys(plan, args, call)
                                  : plan_serving(plan, &call);
}
