#include "ops/cache/paged.h"

#include "engines/map/named.h"
#include "ops/cache/slots.h"
#include "plan/arguments.h"
#include "plan/unaligned.h"
#include "plans_cache.h"
#include "tensor/layout.h"
#include "tensor/view.h"

#include <string.h>

/* With one run to a row, FRACTAL_NZ is rows with some padding. */
static Status view_strided(const Tensor *cache, Tensor *view) {
    *view = *cache;
    if (cache->layout.kind != LAYOUT_BLOCKED) {
        return ACL_SUCCESS;
    }
    int last = cache->rank - 1;
    if (!format_is_nz(cache->layout.format) || cache->layout.is_transposed ||
        cache->dims[last] > cache->layout.c0) {
        return INVALID("%s has the format %s and the shape %s; use ACL_FORMAT_ND, or FRACTAL_NZ "
                       "with the shape [blocks, width / C0, block size, C0]",
                       cache->name, format_name(cache->layout.format), SHAPE_TEXT(&cache->shape));
    }
    Shape padded = cache->shape;
    padded.dims[last] = cache->layout.c0;
    padded.dims[last - 1] = round_up(padded.dims[last - 1], 16);
    view->layout = (TensorLayout){0};
    tensor_set_shape(view, &padded);
    view->shape = cache->shape;
    return ACL_SUCCESS;
}

Status view_pages(const Tensor *cache, CacheOrder order, Tensor *pages) {
    TRY(require_rank(cache, order == CACHE_BY_RUN ? 4 : 3, 4));
    Tensor view;
    TRY(view_strided(cache, &view));
    *pages = order == CACHE_BY_TOKEN ? view : view_transpose(&view, 1, 2);
    return ACL_SUCCESS;
}

static Shape shape_of_rows(const Tensor *pages, const Tensor *slots) {
    Shape shape = slots->shape;
    for (int axis = 2; axis < pages->rank; axis++) {
        shape.dims[shape.rank++] = pages->dims[axis];
    }
    return shape;
}

Status require_rows_fit(const Tensor *pages, int64_t tokens, const Tensor *rows) {
    int64_t width = shape_product(&pages->shape, 2, pages->rank);
    if (saturating_mul(tokens, width) != tensor_count(rows)) {
        return INVALID("%s holds %" PRId64 " values a token, but %s has the shape %s for %" PRId64
                       " tokens; make them agree, and check the cache mode",
                       pages->name, width, rows->name, SHAPE_TEXT(&rows->shape), tokens);
    }
    return ACL_SUCCESS;
}

Status plan_put_rows(Plan *plan, const Tensor *pages, const Tensor *slots, const Tensor *rows) {
    TRY(require_rows_fit(pages, tensor_count(slots), rows));
    Shape shape = shape_of_rows(pages, slots);
    Tensor values;
    TRY(stage_named_reshaped(plan, rows, &shape, &values));
    return plan_put_slots(plan, pages, 2, slots, &values);
}

/* Gives the pages of the key's cache and of the value's, if there is one. */
static Status read_pair(const PagedPair *pair, Tensor pages[2]) {
    const Tensor *caches[] = {pair->key_cache, pair->value_cache};
    const Tensor *rows[] = {pair->key, pair->value};
    for (int i = 0; i < 2 && caches[i] != NULL; i++) {
        TRY(view_pages(caches[i], pair->order, &pages[i]));
        TRY(require_rank(rows[i], 2, 3));
        TRY(require_same_dtype(rows[i], caches[i]));
        if (pages[i].dims[0] != pages[0].dims[0] || pages[i].dims[1] != pages[0].dims[1] ||
            rows[i]->dims[0] != rows[0]->dims[0]) {
            return INVALID("%s and %s have the shapes %s and %s; give them the blocks and the "
                           "tokens of %s and %s",
                           caches[i]->name, rows[i]->name, SHAPE_TEXT(&caches[i]->shape),
                           SHAPE_TEXT(&rows[i]->shape), caches[0]->name, rows[0]->name);
        }
        TRY(require_rows_fit(&pages[i], rows[i]->dims[0], rows[i]));
    }
    return ACL_SUCCESS;
}

Status plan_paged_write(Plan *plan, const PagedPair *pair, const Tensor *slot_mapping) {
    Tensor pages[2] = {0}, slots;
    TRY(read_pair(pair, pages));
    TRY(require_shape(slot_mapping, SHAPE(pair->key->dims[0])));
    TRY(plan_checked_slots(plan, slot_mapping, pages[0].dims[0] * pages[0].dims[1], &slots));
    TRY(plan_put_rows(plan, &pages[0], &slots, pair->key));
    return pair->value_cache != NULL ? plan_put_rows(plan, &pages[1], &slots, pair->value)
                                     : ACL_SUCCESS;
}

typedef struct TableWalk {
    Place tables, lengths, starts, slots;
    const char *tables_name, *lengths_name, *starts_name; /* the last is null without starts */
    int64_t sequences, table_width, blocks, block_size, rows;
    bool are_cumulative;
} TableWalk;

static Status read_length(const TableWalk *walk, const Work *work, int64_t sequence, int64_t done,
                          int64_t *length) {
    const LooseI64 *lengths = work_data(work, walk->lengths);
    int64_t at = sequence + walk->are_cumulative, given = lengths[at];
    int64_t least = walk->are_cumulative ? done : 0, most = least + walk->rows - done;
    if (walk->are_cumulative && lengths[0] != 0) {
        return KERNEL_FAULT("%s starts with %" PRId64 "; start cumulative lengths with 0",
                            walk->lengths_name, (int64_t)lengths[0]);
    }
    if (given < least || given > most) {
        return KERNEL_FAULT("%s holds %" PRId64 " at position %" PRId64 "; for outputs of %" PRId64
                            " tokens, use a value in [%" PRId64 ", %" PRId64 "]",
                            walk->lengths_name, given, at, walk->rows, least, most);
    }
    *length = given - least;
    return ACL_SUCCESS;
}

static Status walk_sequence(const TableWalk *walk, const Work *work, int64_t sequence,
                            int64_t length, LooseI64 *slots) {
    const LooseI64 *table = work_data(work, walk->tables);
    int64_t start =
        walk->starts_name != NULL ? ((const LooseI64 *)work_data(work, walk->starts))[sequence] : 0;
    if (start < 0) {
        return KERNEL_FAULT("%s holds %" PRId64 " at position %" PRId64 "; use 0 or more",
                            walk->starts_name, start, sequence);
    }
    for (int64_t done = 0; done < length; done += walk->block_size) {
        if (walk->block_size == 0 ||
            start / walk->block_size >= walk->table_width - done / walk->block_size) {
            return KERNEL_FAULT("%s gives sequence %" PRId64 " %" PRId64 " tokens from %" PRId64
                                ", but %s has %" PRId64 " blocks of %" PRId64
                                " for it; shorten the sequence or widen the table",
                                walk->lengths_name, sequence, length, start, walk->tables_name,
                                walk->table_width, walk->block_size);
        }
        int64_t column = start / walk->block_size + done / walk->block_size;
        int64_t block = table[sequence * walk->table_width + column];
        if (block < 0 || block >= walk->blocks) {
            return KERNEL_FAULT("%s holds %" PRId64 " at [%" PRId64 ", %" PRId64
                                "]; use a block in [0, %" PRId64 ")",
                                walk->tables_name, block, sequence, column, walk->blocks);
        }
        for (int64_t i = 0; i < min_i64(walk->block_size, length - done); i++) {
            slots[done + i] = block * walk->block_size + i;
        }
    }
    return ACL_SUCCESS;
}

static Status run_table_walk(const void *parameters, const Work *work) {
    const TableWalk *walk = parameters;
    LooseI64 *slots = work_data(work, walk->slots);
    int64_t done = 0;
    for (int64_t sequence = 0; sequence < walk->sequences; sequence++) {
        int64_t length = 0;
        TRY(read_length(walk, work, sequence, done, &length));
        TRY(walk_sequence(walk, work, sequence, length, slots + done));
        done += length;
    }
    for (; done < walk->rows; done++) {
        slots[done] = NO_SLOT;
    }
    return ACL_SUCCESS;
}

static Status follow_table_walk(const void *parameters, const Work *work) {
    const TableWalk *walk = parameters;
    const LooseI64 *starts = walk->starts_name != NULL ? work_data(work, walk->starts) : NULL;
    for (int64_t sequence = 0, done = 0, length = 0; sequence < walk->sequences; sequence++) {
        TRY(read_length(walk, work, sequence, done, &length));
        if (length > 0) {
            int64_t first = starts != NULL ? starts[sequence] / walk->block_size : 0;
            trail_read(place_after(walk->tables, 8 * (sequence * walk->table_width + first)),
                       8 * ceil_div(length, walk->block_size));
        }
        done += length;
    }
    return ACL_SUCCESS;
}

static Status plan_table_slots(Plan *plan, const PagedSequences *given, const Tensor *pages,
                               int64_t rows, Tensor *slots) {
    TRY(require_rank(given->block_tables, 2, 2));
    int64_t count = given->block_tables->dims[0];
    TRY(require_shape(given->lengths, SHAPE(count + given->are_cumulative)));
    Tensor tables, lengths, starts = {0};
    TRY(stage_named(plan, given->block_tables, DT_I64, &tables));
    TRY(stage_input(plan, given->lengths, DT_I64, &lengths));
    if (given->starts != NULL) {
        TRY(require_shape(given->starts, SHAPE(count)));
        TRY(stage_input(plan, given->starts, DT_I64, &starts));
    }
    TRY(plan_temporary(plan, slots, DT_I64, SHAPE(rows)));
    TableWalk walk = {tables.place,         lengths.place,  starts.place,   slots->place,
                      tables.name,          lengths.name,   starts.name,    count,
                      tables.dims[1],       pages->dims[0], pages->dims[1], rows,
                      given->are_cumulative};
    return FOLLOWED_STEP(plan, run_table_walk, follow_table_walk, walk, 1, 8 * (rows + count),
                         NAMED(READS(&tables)), CHECKS(&lengths), READS(&starts), WRITES(slots));
}

static Status plan_take_rows(Plan *plan, const Tensor *pages, const Tensor *slots,
                             const Tensor *rows) {
    Shape shape = shape_of_rows(pages, slots);
    Tensor values, staged = *rows, out = *rows;
    if (!view_reshape(rows, &shape, &values)) {
        TRY(stage_named(plan, rows, rows->dtype, &staged));
        view_reshape(&staged, &shape, &values);
    }
    TRY(plan_take_slots(plan, pages, 2, slots, &values));
    return plan_named_copy(plan, &staged, &out);
}

Status plan_paged_load(Plan *plan, const PagedPair *pair, const PagedSequences *sequences) {
    Tensor pages[2] = {0}, slots;
    TRY(read_pair(pair, pages));
    TRY(plan_table_slots(plan, sequences, &pages[0], pair->key->dims[0], &slots));
    TRY(plan_take_rows(plan, &pages[0], &slots, pair->key));
    return pair->value_cache != NULL ? plan_take_rows(plan, &pages[1], &slots, pair->value)
                                     : ACL_SUCCESS;
}

static Status read_order(const char *mode, CacheOrder *order) {
    *order = mode != NULL && strcmp(mode, "PA_NZ") == 0 ? CACHE_BY_RUN : CACHE_BY_TOKEN;
    if (*order == CACHE_BY_TOKEN && mode != NULL && strcmp(mode, "Norm") != 0) {
        return INVALID("cacheMode is \"%.40s\"; use \"Norm\" or \"PA_NZ\"", mode);
    }
    return ACL_SUCCESS;
}

static Status require_all(IntArray given, int64_t value, const char *name) {
    for (int64_t i = 0; i < given.count; i++) {
        TRY(require_supported(given.values[i], value, name));
    }
    return ACL_SUCCESS;
}

Status plan_scatter_pa(Plan *plan, const ScatterPaArguments *args) {
    const Tensor *compression[] = {args->compress_lens, args->compress_seq_offsets, args->seq_lens};
    for (size_t i = 0; i < COUNT_OF(compression); i++) {
        if (compression[i] != NULL) {
            return INVALID("%s is given, but compressed caches are not supported; pass null",
                           compression[i]->name);
        }
    }
    if (args->scatter_mode != NULL && strcmp(args->scatter_mode, "None") != 0) {
        return INVALID("scatterMode is \"%.40s\", which is not supported; use \"None\"",
                       args->scatter_mode);
    }
    TRY(require_all(args->strides, 1, "strides"));
    TRY(require_all(args->offsets, 0, "offsets"));
    PagedPair pair = {args->key_cache, args->value_cache, CACHE_BY_TOKEN, args->key, args->value};
    TRY(read_order(args->cache_mode, &pair.order));
    return plan_paged_write(plan, &pair, args->slot_mapping);
}

Status plan_gather_pa_kv_cache(Plan *plan, const GatherPaKvCacheArguments *args) {
    PagedPair pair = {args->key_cache, args->value_cache, CACHE_BY_TOKEN, args->key, args->value};
    TRY(read_order(args->cache_mode, &pair.order));
    return plan_paged_load(plan, &pair,
                           &(PagedSequences){args->block_tables, args->seq_lens,
                                             args->is_seq_lens_cumsum, args->seq_offset});
}
