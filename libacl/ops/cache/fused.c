#include "ops/cache/fused.h"

#include "engines/map/map.h"
#include "engines/map/stage.h"
#include "ops/cache/slots.h"
#include "ops/normalization/engine.h"
#include "ops/rotary/rotary.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plan/unused.h"
#include "plans_cache.h"
#include "tensor/view.h"

#include <string.h>

Status plan_rms_rows(Plan *plan, const Tensor *x, const Tensor *gamma, double epsilon, Tensor *y) {
    TRY(require_shape(gamma, SHAPE(x->dims[x->rank - 1])));
    Tensor wide;
    Norm norm;
    TRY(stage_input(plan, x, DT_F32, &wide));
    TRY(read_rms_norm(&wide, gamma, epsilon, &norm));
    *y = TEMPORARY_OF(DT_F32);
    TRY(plan_normalize(plan, &norm, NULL, y, NULL, NULL));
    y->name = x->name;
    return ACL_SUCCESS;
}

Status read_stores(const Tensor *first, const Tensor *second, CacheOrder order, Store stores[2]) {
    TRY(view_pages(first, order, &stores[0].pages));
    TRY(view_pages(second, order, &stores[1].pages));
    if (memcmp(stores[0].pages.dims, stores[1].pages.dims, 2 * sizeof(int64_t)) != 0) {
        return INVALID("%s has the shape %s; give it room for the same tokens as %s, which has %s",
                       second->name, SHAPE_TEXT(&second->shape), first->name,
                       SHAPE_TEXT(&first->shape));
    }
    return ACL_SUCCESS;
}

enum { RUN_BYTES = 32 };

typedef struct RunSlots {
    Place of_tokens, of_runs;
    int64_t block_size, runs;
} RunSlots;

static Status run_run_slots(const void *parameters, const Work *work) {
    const RunSlots *job = parameters;
    const LooseI64 *of_tokens = work_data(work, job->of_tokens);
    LooseI64 *of_runs = work_data(work, job->of_runs);
    for (int64_t token = work->begin; token < work->end; token++) {
        int64_t slot = of_tokens[token], within = slot % job->block_size;
        int64_t first = (slot - within) * job->runs + within;
        for (int64_t i = 0; i < job->runs; i++) {
            of_runs[token * job->runs + i] = slot == NO_SLOT ? slot : first + i * job->block_size;
        }
    }
    return ACL_SUCCESS;
}

/* Each run has a slot of its own, so the cache may have any strides. */
static Status plan_put_runs(Plan *plan, const Tensor *pages, const Tensor *slots,
                            const Tensor *rows) {
    int64_t run = RUN_BYTES / dtype_size(pages->dtype), tokens = tensor_count(slots);
    Shape cut = pages->shape;
    if (cut.dims[cut.rank - 1] % run != 0) {
        return INVALID("%s has the shape %s; for an NZ mode, make its last dimension a multiple of "
                       "%" PRId64,
                       pages->name, SHAPE_TEXT(&pages->shape), run);
    }
    TRY(require_rows_fit(pages, tokens, rows));
    if (tensor_count(pages) == 0) {
        return ACL_SUCCESS;
    }
    cut.dims[cut.rank - 1] /= run;
    cut.dims[cut.rank++] = run;
    int64_t runs = shape_product(&cut, 2, cut.rank - 1);
    Tensor table, values, of_runs;
    view_reshape(pages, &cut, &table);
    TRY(stage_reshaped(plan, rows, SHAPE(tokens, runs, run), &values));
    TRY(plan_temporary(plan, &of_runs, DT_I64, SHAPE(tokens, runs)));
    RunSlots job = {slots->place, of_runs.place, pages->dims[1], runs};
    TRY(STEP(plan, run_run_slots, job, tokens, 8 * runs, READS(slots), WRITES(&of_runs)));
    return plan_put_slots(plan, &table, cut.rank - 1, &of_runs, &values);
}

Status plan_store(Plan *plan, const Store *store, const Tensor *slots, const Tensor *rows) {
    Tensor kept;
    TRY(plan_cache_values(plan, rows, store->scale, &store->pages, &kept));
    return (store->hides_runs ? plan_put_runs : plan_put_rows)(plan, &store->pages, slots, &kept);
}

/* `runs` lacks only its starts. */
static Status plan_slots(Plan *plan, const Tensor *index, int64_t sequences, Runs runs,
                         Tensor *slots) {
    int64_t each = ceil_div(runs.tokens, runs.run);
    if (index->rank > 2 || tensor_count(index) != sequences * each) {
        return INVALID("%s has the shape %s; give it %" PRId64 " entries for each of %" PRId64
                       " sequences",
                       index->name, SHAPE_TEXT(&index->shape), each, sequences);
    }
    Tensor starts;
    TRY(stage_reshaped(plan, index, SHAPE(sequences, each), &starts));
    runs.starts = &starts;
    return plan_run_slots(plan, &runs, slots);
}

/* For an index that holds the first slot of each block of each sequence. */
static Status plan_block_slots(Plan *plan, const Tensor *index, const Tensor *pages,
                               int64_t sequences, int64_t tokens, Tensor *slots) {
    Runs runs = {.tokens = tokens,
                 .run = max_i64(pages->dims[1], 1),
                 .length = pages->dims[0] * pages->dims[1],
                 .starts_blocks = true,
                 .may_pad = true};
    return plan_slots(plan, index, sequences, runs, slots);
}

Status plan_token_slots(Plan *plan, const Tensor *index, const Tensor *pages, int64_t sequences,
                        int64_t tokens, Tensor *slots) {
    Runs runs = {
        .tokens = tokens, .run = 1, .length = pages->dims[0] * pages->dims[1], .may_pad = true};
    return plan_slots(plan, index, sequences, runs, slots);
}

/* For a cache of the shape [sequences, length, ...], and an index of where each run starts. */
static Status plan_own_slots(Plan *plan, const Tensor *index, const Tensor *pages,
                             int64_t sequences, int64_t tokens, int64_t run, Tensor *slots) {
    if (pages->dims[0] < sequences) {
        return INVALID("%s holds %" PRId64 " sequences; give it room for %" PRId64, pages->name,
                       pages->dims[0], sequences);
    }
    Runs runs = {.tokens = tokens,
                 .run = max_i64(run, 1),
                 .length = pages->dims[1],
                 .is_per_sequence = true,
                 .may_pad = true};
    return plan_slots(plan, index, sequences, runs, slots);
}

Status plan_reshaped_output(Plan *plan, const Tensor *values, DType dtype, const Shape *shape,
                            Tensor *out) {
    if (out == NULL) {
        return ACL_SUCCESS;
    }
    Tensor reshaped;
    TRY(plan_output(plan, out, dtype, shape));
    TRY(stage_reshaped(plan, values, shape, &reshaped));
    return plan_copy(plan, &reshaped, out);
}

static Status plan_rotated(Plan *plan, const Tensor *x, const Tensor *cos, const Tensor *sin,
                           Pairing pairing, Tensor *rotated) {
    *rotated = TEMPORARY_OF(DT_F32);
    TRY(plan_rope(plan, x, cos, sin, pairing, rotated));
    rotated->name = x->name;
    return ACL_SUCCESS;
}

static Status plan_latent_slots(Plan *plan, const KvRmsNormRopeCacheArguments *args,
                                Store stores[2], Tensor *slots) {
    static const struct {
        const char *name;
        bool hides_runs, by_block;
    } paged[] = {{"PA", false, false},
                 {"PA_BNSD", false, false},
                 {"PA_NZ", true, false},
                 {"PA_BLK_BNSD", false, true},
                 {"PA_BLK_NZ", true, true}};
    const Tensor *pages = &stores[0].pages;
    int64_t sequences = args->kv->dims[0], tokens = args->kv->dims[2];
    if (strcmp(args->cache_mode, "Norm") == 0) {
        /* Heads lie as runs do. */
        TRY(read_stores(args->k_cache, args->ckv_cache, CACHE_BY_RUN, stores));
        return plan_own_slots(plan, args->index, pages, sequences, tokens, 1, slots);
    }
    for (size_t i = 0; i < COUNT_OF(paged); i++) {
        if (strcmp(args->cache_mode, paged[i].name) == 0) {
            TRY(read_stores(args->k_cache, args->ckv_cache, CACHE_BY_TOKEN, stores));
            stores[0].hides_runs = stores[1].hides_runs = paged[i].hides_runs;
            return (paged[i].by_block ? plan_block_slots : plan_token_slots)(
                plan, args->index, pages, sequences, tokens, slots);
        }
    }
    return INVALID("cacheMode is \"%.40s\"; use \"Norm\", \"PA\", \"PA_BNSD\", \"PA_NZ\", "
                   "\"PA_BLK_BNSD\" or \"PA_BLK_NZ\"",
                   args->cache_mode);
}

static Status plan_latent_rows(Plan *plan, const KvRmsNormRopeCacheArguments *args,
                               Tensor rows[2]) {
    const Tensor *kv = args->kv;
    Tensor plain;
    if (args->v != NULL) {
        TRY(require_rank(args->v, 4, 4));
        TRY(require_shape(args->v, SHAPE(kv->dims[0], kv->dims[1], kv->dims[2], args->v->dims[3])));
        rows[1] = *args->v;
        TRY(plan_rms_rows(plan, kv, args->gamma, args->epsilon, &plain));
    } else {
        TRY(require_rank(args->cos, 4, 4));
        int64_t turned = args->cos->dims[3], width = kv->dims[3] - turned;
        if (width < 0) {
            return INVALID("kv has the shape %s; make its rows as long as gamma and cos together",
                           SHAPE_TEXT(&kv->shape));
        }
        Tensor latent = view_slice(kv, 3, 0, width, 1);
        TRY(plan_rms_rows(plan, &latent, args->gamma, args->epsilon, &rows[1]));
        plain = view_slice(kv, 3, width, turned, 1);
    }
    return plan_rotated(plan, &plain, args->cos, args->sin, PAIR_NEIGHBOURS_TO_HALVES, &rows[0]);
}

Status plan_kv_rms_norm_rope_cache(Plan *plan, const KvRmsNormRopeCacheArguments *args) {
    TRY(require_rank(args->kv, 4, 4));
    Store stores[] = {{.scale = {args->k_rope_scale, args->k_rope_offset, false}},
                      {.scale = {args->ckv_scale, args->ckv_offset, false}}};
    Tensor slots, rows[2], *outs[] = {args->k_rope_out, args->ckv_out};
    TRY(plan_latent_slots(plan, args, stores, &slots));
    TRY(plan_latent_rows(plan, args, rows));
    for (int i = 0; i < 2; i++) {
        Tensor by_token = view_transpose(&rows[i], 1, 2);
        TRY(plan_store(plan, &stores[i], &slots, &by_token));
        TRY(plan_reshaped_output(plan, &rows[i], args->kv->dtype, &rows[i].shape, outs[i]));
    }
    return ACL_SUCCESS;
}

/* Cuts [sequences, tokens, heads, size] into queries, keys and values. `given` counts heads, times
 * `unit`. */
static Status split_heads(const Tensor *x, IntArray given, int64_t unit, const char *name,
                          Tensor parts[3]) {
    int64_t done = 0;
    int i = 0;
    for (; given.count == 3 && i < 3; i++) {
        int64_t heads = given.values[i] / unit;
        if (given.values[i] < 0 || given.values[i] % unit != 0 || heads > x->dims[2] - done) {
            break;
        }
        parts[i] = view_slice(x, 2, done, heads, 1);
        done += heads;
    }
    return i == 3 && done == x->dims[2]
               ? ACL_SUCCESS
               : INVALID("%s is %s; use three multiples of %" PRId64 " that add up to %" PRId64,
                         name, DIMS_TEXT(given.values, given.count), unit, x->dims[2] * unit);
}

/* A table with a row for each token or for each sequence, as [sequences, tokens or 1, 1, size]. */
static Status stage_table(Plan *plan, const Tensor *table, const Tensor *x, Tensor *staged) {
    int64_t sequences = x->dims[0], size = x->dims[3];
    int64_t tokens = tensor_count(table) == sequences * size ? 1 : x->dims[1];
    if (table->rank == 0 || table->dims[table->rank - 1] != size ||
        tensor_count(table) != sequences * tokens * size) {
        return INVALID("%s has the shape %s; give it a row of %" PRId64 " for each of the %" PRId64
                       " tokens",
                       table->name, SHAPE_TEXT(&table->shape), size, sequences * x->dims[1]);
    }
    TRY(stage_input(plan, table, DT_F32, staged));
    tensor_set_shape(staged, SHAPE(sequences, tokens, 1, size));
    return ACL_SUCCESS;
}

Status plan_qkv_rms_norm_rope_cache(Plan *plan, const QkvRmsNormRopeCacheArguments *args) {
    if (strcmp(args->cache_mode, "PA_NZ") != 0) {
        return INVALID("cacheMode is \"%.40s\"; use \"PA_NZ\"", args->cache_mode);
    }
    Shape shape;
    TRY(read_shape(args->qkv_size, DT_F32, "qkvSize", &shape));
    if (shape.rank != 4) {
        return INVALID("qkvSize is %s; use [sequences, tokens, heads, size]", SHAPE_TEXT(&shape));
    }
    int64_t tokens = shape.dims[0] * shape.dims[1];
    TRY(require_shape(args->qkv, SHAPE(tokens, shape.dims[2] * shape.dims[3])));
    Tensor x, cos, sin, parts[3] = {0}, slots;
    TRY(stage_reshaped(plan, args->qkv, &shape, &x));
    TRY(split_heads(&x, args->head_nums, 1, "headNums", parts));
    TRY(stage_table(plan, args->cos, &x, &cos));
    TRY(stage_table(plan, args->sin, &x, &sin));
    Store stores[] = {{.scale = {args->k_scale, args->k_offset, true}},
                      {.scale = {args->v_scale, args->v_offset, true}}};
    TRY(read_stores(args->k_cache, args->v_cache, CACHE_BY_RUN, stores));
    TRY(plan_token_slots(plan, args->index, &stores[0].pages, x.dims[0], x.dims[1], &slots));
    const Tensor *gammas[] = {args->q_gamma, args->k_gamma};
    Tensor *outs[] = {args->q_before_quant, args->k_before_quant, args->v_before_quant};
    for (int i = 0; i < 3; i++) {
        Tensor rows = parts[i];
        if (i < 2) {
            TRY(plan_rms_rows(plan, &parts[i], gammas[i], args->epsilon, &rows));
            TRY(plan_rope(plan, &rows, &cos, &sin, PAIR_HALVES, &rows));
        }
        const Shape *flat = SHAPE(tokens, rows.dims[2] * rows.dims[3]);
        TRY(i == 0 ? plan_reshaped_output(plan, &rows, x.dtype, flat, args->q_out)
                   : plan_store(plan, &stores[i - 1], &slots, &rows));
        TRY(plan_reshaped_output(plan, &rows, x.dtype, flat, outs[i]));
    }
    return ACL_SUCCESS;
}

/* x as [sequences, tokens, heads, size], times its scales. */
static Status plan_dequantized(Plan *plan, const DequantRopeQuantKvcacheArguments *args,
                               int64_t size, Tensor *heads) {
    const Tensor *x = args->x;
    TRY(require_rank(x, 2, 3));
    int64_t width = x->dims[x->rank - 1], tokens = x->rank == 3 ? x->dims[1] : 1;
    if (size == 0 || width % size != 0) {
        return INVALID("x has the shape %s; make its rows whole heads of vCache's %" PRId64,
                       SHAPE_TEXT(&x->shape), size);
    }
    if (args->bias != NULL) {
        return INVALID("bias is given, which is not supported; add it to x, and pass null");
    }
    if (x->dtype == DT_I32 && args->weight_scale == NULL) {
        return INVALID("x has dtype int32, but weightScale is null; give one");
    }
    TRY(stage_reshaped(plan, x, SHAPE(x->dims[0], tokens, width / size, size), heads));
    const Tensor *scales[] = {args->weight_scale, args->activation_scale};
    const Shape *shapes[] = {SHAPE(width / size, size), SHAPE(x->dims[0], tokens, 1, 1)};
    for (int i = 0; i < 2; i++) {
        if (scales[i] == NULL) {
            continue;
        }
        if (tensor_count(scales[i]) != shape_count(shapes[i])) {
            return INVALID("%s has the shape %s; give it %" PRId64 " numbers", scales[i]->name,
                           SHAPE_TEXT(&scales[i]->shape), shape_count(shapes[i]));
        }
        Tensor scale, product = TEMPORARY;
        TRY(stage_reshaped(plan, scales[i], shapes[i], &scale));
        TRY(MAP_AS(plan, mul, DT_F32, &product, heads, &scale));
        *heads = product;
        heads->name = x->name;
    }
    return ACL_SUCCESS;
}

Status plan_dequant_rope_quant_kvcache(Plan *plan, const DequantRopeQuantKvcacheArguments *args) {
    if (strcmp(args->cache_mode, "contiguous") != 0) {
        return INVALID("cacheMode is \"%.40s\"; use \"contiguous\"", args->cache_mode);
    }
    if (strcmp(args->quant_mode, "static") != 0) {
        return INVALID("quantMode is \"%.40s\"; use \"static\"", args->quant_mode);
    }
    if (strcmp(args->layout, "BSND") != 0) {
        return INVALID("layout is \"%.40s\"; use \"BSND\"", args->layout);
    }
    Store stores[] = {{.scale = {args->scale_k, args->offset_k, false}},
                      {.scale = {args->scale_v, args->offset_v, false}}};
    TRY(require_rank(args->v_cache, 4, 4));
    TRY(read_stores(args->k_cache, args->v_cache, CACHE_BY_TOKEN, stores));
    const Tensor *pages = &stores[0].pages;
    int64_t size = args->v_cache->dims[3];
    Tensor x = {0}, cos, sin, parts[3] = {0}, slots;
    TRY(plan_dequantized(plan, args, size, &x));
    TRY(split_heads(&x, args->size_splits, size, "sizeSplits", parts));
    TRY(stage_table(plan, args->cos, &x, &cos));
    TRY(stage_table(plan, args->sin, &x, &sin));
    int64_t sequences = x.dims[0], tokens = x.dims[1];
    TRY(plan_own_slots(plan, args->indices, pages, sequences, tokens, tokens, &slots));
    Tensor *outs[] = {args->q_out, args->k_out, args->v_out};
    for (int i = 0; i < 3; i++) {
        Tensor rows = parts[i];
        if (i < 2) {
            TRY(plan_rotated(plan, &parts[i], &cos, &sin, PAIR_HALVES, &rows));
        }
        if (i > 0) {
            TRY(plan_store(plan, &stores[i - 1], &slots, &rows));
        }
        Shape shape = args->x->rank == 3 ? rows.shape : *SHAPE(sequences, rows.dims[2], size);
        if (i == 0 || args->kv_output) {
            TRY(plan_reshaped_output(plan, &rows, args->cos->dtype, &shape, outs[i]));
        } else {
            TRY(plan_unused_output(plan, outs[i], args->cos->dtype));
        }
    }
    return ACL_SUCCESS;
}
