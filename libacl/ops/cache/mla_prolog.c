/* All that comes before the attention in a layer of multi-head latent attention. */
#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/cache/fused.h"
#include "ops/cache/slots.h"
#include "ops/grouped_matmul/experts.h"
#include "ops/matmul/matmul.h"
#include "ops/rotary/rotary.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plan/unused.h"
#include "plans_cache.h"
#include "tensor/view.h"

#include <string.h>

typedef struct Prolog {
    Tensor x, cos, sin; /* [tokens, hidden], and twice [tokens, 1, turned] */
    int64_t tokens, heads, plain, latent, turned;
    Tensor cache_scale; /* the one number, if the query is quantised */
    DType real;
    bool quantizes_query;
} Prolog;

/* tokenX's shape without its last axis, followed by `rest`. */
static Shape per_token(const MlaPrologArguments *args, const Shape *rest) {
    Shape shape = args->token_x->shape;
    shape.rank--;
    for (int axis = 0; axis < rest->rank; axis++) {
        shape.dims[shape.rank++] = rest->dims[axis];
    }
    return shape;
}

static Status require_mode(int64_t given, int64_t implied, const char *name) {
    return given == implied ? ACL_SUCCESS
                            : INVALID("%s is %" PRId64 "; for these tensors, use %" PRId64, name,
                                      given, implied);
}

/* The tensors say what is quantised, and the modes must agree with them. */
static Status require_modes(const MlaPrologArguments *args, const Prolog *prolog) {
    const Tensor *scale = args->quant_scale_ckv;
    if (prolog->quantizes_query && (scale == NULL || args->dequant_scale_q_nope == NULL)) {
        return INVALID("tokenX and kvCache have dtype int8; give quantScaleCkv and "
                       "dequantScaleQNope");
    }
    if (!args->states_modes) {
        return ACL_SUCCESS;
    }
    TRY(require_supported(args->ckvkr_repo_mode, 0, "ckvkrRepoMode"));
    TRY(require_supported(args->quant_scale_repo_mode, 0, "quantScaleRepoMode"));
    int weights = args->token_x->dtype == DT_I8 ? 2 : args->weight_uq_qr->dtype == DT_I8;
    int cache = args->kv_cache->dtype != DT_I8 ? 0 : prolog->quantizes_query ? 1 : 2;
    TRY(require_mode(args->weight_quant_mode, weights, "weightQuantMode"));
    TRY(require_mode(args->kv_cache_quant_mode, cache, "kvCacheQuantMode"));
    TRY(require_mode(args->query_quant_mode, prolog->quantizes_query, "queryQuantMode"));
    return args->k_nope_clip_alpha == NULL
               ? ACL_SUCCESS
               : INVALID(
                     "kNopeClipAlpha is given, but scales by tile are not supported; pass null");
}

static Status stage_scales(Plan *plan, const Tensor *given, int64_t count, Tensor *staged) {
    if (tensor_count(given) != count) {
        return INVALID("%s has the shape %s; give it %" PRId64 " numbers", given->name,
                       SHAPE_TEXT(&given->shape), count);
    }
    return stage_reshaped(plan, given, SHAPE(count), staged);
}

static Status read_prolog(Plan *plan, const MlaPrologArguments *args, Prolog *prolog) {
    const Tensor *x = args->token_x, *up = args->weight_uk;
    TRY(require_rank(x, 2, 3));
    TRY(require_rank(up, 3, 3));
    TRY(require_rank(args->rope_cos, x->rank, x->rank));
    *prolog = (Prolog){.tokens = shape_product(&x->shape, 0, x->rank - 1),
                       .heads = up->dims[0],
                       .plain = up->dims[1],
                       .latent = up->dims[2],
                       .turned = args->rope_cos->dims[x->rank - 1],
                       .real = up->dtype,
                       .quantizes_query = x->dtype == DT_I8 && args->kv_cache->dtype == DT_I8};
    TRY(require_modes(args, prolog));
    if (prolog->quantizes_query) {
        /* Callers repeat it for each channel. */
        int64_t count = tensor_count(args->quant_scale_ckv) > 1 ? max_i64(prolog->latent, 1) : 1;
        TRY(stage_scales(plan, args->quant_scale_ckv, count, &prolog->cache_scale));
        prolog->cache_scale.dims[0] = 1;
    }
    Shape table = per_token(args, SHAPE(prolog->turned));
    TRY(require_shape(args->rope_cos, &table));
    TRY(require_shape(args->rope_sin, &table));
    int64_t hidden = x->dims[x->rank - 1];
    int64_t columns = saturating_mul(prolog->heads, prolog->plain + prolog->turned);
    TRY(require_rank(args->weight_dq, 2, 2));
    TRY(require_shape(args->weight_dq, SHAPE(hidden, args->weight_dq->dims[1])));
    TRY(require_shape(args->weight_uq_qr, SHAPE(args->weight_dq->dims[1], columns)));
    TRY(require_shape(args->weight_dkv_kr, SHAPE(hidden, prolog->latent + prolog->turned)));
    table = *SHAPE(prolog->tokens, 1, prolog->turned);
    TRY(stage_reshaped(plan, args->rope_cos, &table, &prolog->cos));
    TRY(stage_reshaped(plan, args->rope_sin, &table, &prolog->sin));
    return stage_reshaped(plan, x, SHAPE(prolog->tokens, hidden), &prolog->x);
}

/* Integers need both scales and give float32. Anything else takes neither and gives `dtype`. */
static Status plan_projection(Plan *plan, const Tensor *x, const Tensor *by_token,
                              const Tensor *weight, const Tensor *by_column, DType dtype,
                              Tensor *out) {
    bool is_integer = weight->dtype == DT_I8;
    TRY(require_same_dtype(weight, x));
    if ((by_token != NULL) != is_integer || (by_column != NULL) != is_integer) {
        return INVALID("%s has dtype %s; give scales for it and its input if it is int8, and none "
                       "otherwise",
                       weight->name, dtype_name(weight->dtype));
    }
    Experts one = {.weight = weight};
    Tensor columns, rows;
    if (is_integer) {
        TRY(stage_scales(plan, by_column, weight->dims[1], &columns));
        TRY(stage_scales(plan, by_token, x->dims[0], &rows));
        one.terms = (Dequantization){.scale = &columns, .token_scale = &rows};
    }
    *out = TEMPORARY_OF(is_integer ? DT_F32 : dtype);
    return plan_expert_matmul(plan, x, &one, (Groups){0}, out);
}

static Status plan_scaled_norm(Plan *plan, const Tensor *x, const Tensor *gamma, double epsilon,
                               double scale, Tensor *y) {
    TRY(plan_rms_rows(plan, x, gamma, epsilon, y));
    return scale == 1 ? ACL_SUCCESS : MAP(plan, mul, y, y, REAL(scale));
}

/* `queries` is [tokens, heads, plain + turned]. */
static Status plan_raised_queries(Plan *plan, const MlaPrologArguments *args, const Prolog *prolog,
                                  Tensor *queries) {
    Tensor low, normal, input, smoothing, scales = TEMPORARY_OF(DT_F32);
    TRY(plan_projection(plan, &prolog->x, args->dequant_scale_x, args->weight_dq,
                        args->dequant_scale_w_dq, prolog->real, &low));
    TRY(plan_scaled_norm(plan, &low, args->gamma_cq, args->epsilon_cq, args->qc_qr_scale, &normal));
    bool is_integer = args->weight_uq_qr->dtype == DT_I8;
    const Tensor *smooth = args->smooth_scales_cq;
    if (is_integer) {
        input = TEMPORARY_OF(DT_I8);
        TRY(smooth != NULL ? stage_scales(plan, smooth, low.dims[1], &smoothing) : ACL_SUCCESS);
        TRY(plan_quantize_rows(plan, &normal, smooth != NULL ? &smoothing : NULL, &input, &scales));
    } else if (smooth != NULL) {
        return INVALID("%s is given, but %s is not int8; pass null", smooth->name,
                       args->weight_uq_qr->name);
    } else {
        TRY(stage_input(plan, &normal, prolog->real, &input));
    }
    Shape shape = per_token(args, SHAPE(low.dims[1]));
    TRY(args->query_norm != NULL ? require_same_dtype(args->query_norm, &input) : ACL_SUCCESS);
    TRY(plan_reshaped_output(plan, &input, input.dtype, &shape, args->query_norm));
    TRY(is_integer ? plan_reshaped_output(plan, &scales, DT_F32, SHAPE(prolog->tokens, 1),
                                          args->dequant_scale_q_norm)
                   : plan_unused_output(plan, args->dequant_scale_q_norm, DT_F32));
    TRY(plan_projection(plan, &input, is_integer ? &scales : NULL, args->weight_uq_qr,
                        args->dequant_scale_w_uq_qr, prolog->real, queries));
    tensor_set_shape(queries, SHAPE(prolog->tokens, prolog->heads, prolog->plain + prolog->turned));
    return ACL_SUCCESS;
}

/* Attention multiplies all of a score by the scales of the query and the cache, so the rotated
 * part is divided by them beforehand. */
static Status plan_integer_query(Plan *plan, const MlaPrologArguments *args, const Prolog *prolog,
                                 Tensor *absorbed, Tensor *rotated) {
    Tensor integers = TEMPORARY_OF(DT_I8), scales = TEMPORARY_OF(DT_F32);
    Tensor widened = TEMPORARY_OF(DT_F32);
    TRY(plan_quantize_rows(plan, absorbed, NULL, &integers, &scales));
    scales = view_unsqueeze(&scales, 2);
    TRY(MAP_AS(plan, mul, DT_F32, &widened, rotated, &prolog->cache_scale));
    TRY(MAP(plan, div, &widened, &widened, &scales));
    *absorbed = integers;
    *rotated = widened;
    return plan_reshaped_output(plan, &scales, DT_F32, &scales.shape, args->dequant_scale_q_nope);
}

static Status plan_queries(Plan *plan, const MlaPrologArguments *args, const Prolog *prolog) {
    Tensor queries, absorbed, rotated = TEMPORARY_OF(prolog->real);
    TRY(plan_raised_queries(plan, args, prolog, &queries));
    Tensor plain = view_slice(&queries, 2, 0, prolog->plain, 1);
    Tensor turned = view_slice(&queries, 2, prolog->plain, prolog->turned, 1);
    TRY(plain.dtype != prolog->real ? stage_input(plan, &plain, prolog->real, &plain)
                                    : ACL_SUCCESS);
    TRY(plan_temporary(plan, &absorbed, prolog->real,
                       SHAPE(prolog->tokens, prolog->heads, prolog->latent)));
    Tensor left = view_transpose(&plain, 0, 1), by_head = view_transpose(&absorbed, 0, 1);
    TRY(plan_matmul_adding(plan, &left, args->weight_uk, (Addend){NULL, REAL(1), REAL(0)},
                           &by_head));
    TRY(plan_rope(plan, &turned, &prolog->cos, &prolog->sin, PAIR_NEIGHBOURS_TO_HALVES, &rotated));
    TRY(prolog->quantizes_query ? plan_integer_query(plan, args, prolog, &absorbed, &rotated)
                                : plan_unused_output(plan, args->dequant_scale_q_nope, DT_F32));
    Shape shape = per_token(args, SHAPE(prolog->heads, prolog->latent));
    TRY(prolog->quantizes_query ? require_same_dtype(args->query, &absorbed) : ACL_SUCCESS);
    TRY(plan_reshaped_output(plan, &absorbed, absorbed.dtype, &shape, args->query));
    shape.dims[shape.rank - 1] = prolog->turned;
    return plan_reshaped_output(plan, &rotated, prolog->real, &shape, args->query_rope);
}

typedef struct BlockWalk {
    Place index, ends, slots;
    int64_t entries, sequences, tokens, blocks, block_size;
    bool has_ends; /* and otherwise the sequences are equally long */
} BlockWalk;

static Status run_block_walk(const void *parameters, const Work *work) {
    const BlockWalk *walk = parameters;
    const LooseI64 *index = work_data(work, walk->index), *ends = work_data(work, walk->ends);
    LooseI64 *slots = work_data(work, walk->slots);
    int64_t token = 0, entry = 0;
    for (int64_t i = 0; i < walk->sequences; i++) {
        int64_t end = walk->has_ends ? ends[i] : token + walk->tokens / walk->sequences;
        if (end < token || end > walk->tokens) {
            return KERNEL_FAULT("actualSeqLen holds %" PRId64 " at position %" PRId64
                                "; use ends that rise to at most %" PRId64,
                                end, i, walk->tokens);
        }
        for (; token < end; entry++) {
            if (entry == walk->entries) {
                return KERNEL_FAULT("cacheIndex has %" PRId64 " entries; give it one for each "
                                    "block of each sequence",
                                    walk->entries);
            }
            int64_t block = index[entry];
            if (block < NO_SLOT || block >= walk->blocks) {
                return KERNEL_FAULT("cacheIndex holds %" PRId64 " at position %" PRId64
                                    "; use a block in [0, %" PRId64 "), or -1 for padding",
                                    block, entry, walk->blocks);
            }
            for (int64_t at = 0; at < walk->block_size && token < end; at++) {
                slots[token++] = block == NO_SLOT ? NO_SLOT : block * walk->block_size + at;
            }
        }
    }
    for (; token < walk->tokens; token++) {
        slots[token] = NO_SLOT;
    }
    return ACL_SUCCESS;
}

static Status plan_numbered_blocks(Plan *plan, const MlaPrologArguments *args, const Tensor *pages,
                                   int64_t tokens, Tensor *slots) {
    const Tensor *x = args->token_x;
    Tensor index, ends = {0};
    if (x->rank == 3) {
        int64_t each = ceil_div(x->dims[1], max_i64(pages->dims[1], 1));
        TRY(require_shape(args->cache_index, SHAPE(x->dims[0], each)));
    } else if (args->actual_seq_len == NULL) {
        return INVALID("actualSeqLen is null; for packed tokens and whole blocks, give the "
                       "sequences' ends");
    } else {
        TRY(require_rank(args->actual_seq_len, 1, 1));
        TRY(stage_input(plan, args->actual_seq_len, DT_I64, &ends));
    }
    TRY(stage_input(plan, args->cache_index, DT_I64, &index));
    TRY(plan_temporary(plan, slots, DT_I64, SHAPE(tokens)));
    BlockWalk walk = {.index = index.place,
                      .ends = ends.place,
                      .slots = slots->place,
                      .entries = tensor_count(&index),
                      .sequences = x->rank == 3 ? x->dims[0] : ends.dims[0],
                      .tokens = tokens,
                      .blocks = pages->dims[0],
                      .block_size = pages->dims[1],
                      .has_ends = x->rank == 2};
    return STEP(plan, run_block_walk, walk, tokens > 0, 8 * tokens, CHECKS(&index), READS(&ends),
                WRITES(slots));
}

/* Without pages, `slots` stays zeroed, and the caches hold just these tokens. */
static Status plan_prolog_slots(Plan *plan, const MlaPrologArguments *args, int64_t tokens,
                                Store stores[2], Tensor *slots) {
    const char *mode = args->cache_mode;
    if (strcmp(mode, args->token_x->rank == 3 ? "BSND" : "TND") == 0) {
        return read_stores(args->kv_cache, args->kr_cache, CACHE_BY_TOKEN, stores);
    }
    bool by_block = strcmp(mode, "PA_BLK_BSND") == 0 || strcmp(mode, "PA_BLK_NZ") == 0;
    if (!by_block && strcmp(mode, "PA_BSND") != 0 && strcmp(mode, "PA_NZ") != 0) {
        return INVALID("cacheMode is \"%.40s\"; use \"PA_BSND\", \"PA_NZ\", \"PA_BLK_BSND\", "
                       "\"PA_BLK_NZ\", or tokenX's own \"BSND\" or \"TND\"",
                       mode);
    }
    if (args->cache_index == NULL) {
        return INVALID("cacheIndex is null; give one for the cacheMode \"%s\"", mode);
    }
    TRY(read_stores(args->kv_cache, args->kr_cache, CACHE_BY_TOKEN, stores));
    stores[0].hides_runs = stores[1].hides_runs = strstr(mode, "NZ") != NULL;
    return by_block ? plan_numbered_blocks(plan, args, &stores[0].pages, tokens, slots)
                    : plan_token_slots(plan, args->cache_index, &stores[0].pages, 1, tokens, slots);
}

Status plan_mla_prolog(Plan *plan, const MlaPrologArguments *args) {
    Prolog prolog = {0};
    TRY(read_prolog(plan, args, &prolog));
    Store stores[] = {
        {.scale = {prolog.quantizes_query ? &prolog.cache_scale : args->quant_scale_ckv, NULL,
                   false}},
        {.scale = {args->quant_scale_ckr, NULL, false}}};
    Tensor slots = {0}, keys, rows[2] = {TEMPORARY, TEMPORARY_OF(DT_F32)};
    TRY(plan_prolog_slots(plan, args, prolog.tokens, stores, &slots));
    TRY(plan_queries(plan, args, &prolog));
    TRY(plan_projection(plan, &prolog.x, args->dequant_scale_x, args->weight_dkv_kr,
                        args->dequant_scale_w_dkv_kr, DT_F32, &keys));
    keys = view_unsqueeze(&keys, 1);
    Tensor latent = view_slice(&keys, 2, 0, prolog.latent, 1);
    Tensor turned = view_slice(&keys, 2, prolog.latent, prolog.turned, 1);
    TRY(plan_scaled_norm(plan, &latent, args->gamma_ckv, args->epsilon_ckv, args->kc_scale, rows));
    TRY(plan_rope(plan, &turned, &prolog.cos, &prolog.sin, PAIR_NEIGHBOURS_TO_HALVES, &rows[1]));
    for (int i = 0; i < 2; i++) {
        if (slots.rank > 0) {
            TRY(plan_store(plan, &stores[i], &slots, &rows[i]));
            continue;
        }
        Tensor kept, *cache = &stores[i].pages;
        Shape shape = per_token(args, SHAPE(1, rows[i].dims[2]));
        TRY(plan_cache_values(plan, &rows[i], stores[i].scale, cache, &kept));
        TRY(plan_reshaped_output(plan, &kept, cache->dtype, &shape, cache));
    }
    Tensor *copies[] = {args->kv_cache_out, args->kr_cache_out};
    for (int i = 0; i < 2; i++) {
        const Tensor *cache = &stores[i].pages;
        TRY(plan_reshaped_output(plan, cache, cache->dtype, &cache->shape, copies[i]));
    }
    return ACL_SUCCESS;
}
