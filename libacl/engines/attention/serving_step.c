/* An item is a run of one head's queries in one sequence, over one part of its keys. Where a
 * sequence has fewer queries than there are heads to a key, an item is instead one query in all
 * those heads, which so share one pass over the keys. The remaining items then have nothing to do.
 */
#include "engines/attention/serving_step.h"

#include "plan/unaligned.h"

typedef struct Scratch {
    RunScratch run;
    float *keys, *values, *ropes;
} Scratch;

typedef struct Item {
    SequenceSpan span;
    int64_t sequence, key_head, part;
    int64_t head, query; /* of its matrices' first row */
    bool rows_are_heads;
} Item;

static Scratch take_scratch(BumpAllocator *allocator, const Serving *step) {
    Scratch scratch;
    scratch.run = take_run_scratch(allocator, &step->problem, step->run);
    scratch.keys = take_cache_buffer(allocator, &step->key);
    scratch.values = take_cache_buffer(allocator, &step->value);
    scratch.ropes = take_cache_buffer(allocator, &step->key_rope);
    return scratch;
}

static Heads item_rows(const Item *item, Heads heads, int64_t batch, int64_t first_row,
                       int64_t first_column) {
    heads = heads_at(heads, batch, item->head, first_row + item->query, first_column);
    heads.row = item->rows_are_heads ? heads.head : heads.row;
    return heads;
}

static Heads like_queries(const Serving *step, const Item *item, Heads heads, int64_t part) {
    int64_t batch = part * step->part_batch + (step->queries_are_packed ? 0 : item->sequence);
    return item_rows(item, heads, batch, item->span.first_query, 0);
}

/* Where the sequence's keys begin in a mask, or in scales for each token. */
static int64_t key_origin(const Serving *step, const Item *item) {
    return step->keys_are_packed ? 0 : item->span.first_key;
}

static Heads like_scores(const Serving *step, const Item *item, Heads heads) {
    bool from_corner = step->queries_are_packed && !step->masks_are_packed;
    return item_rows(item, heads, item->sequence, from_corner ? 0 : item->span.first_query,
                     key_origin(step, item));
}

/* The item alone, as a problem of one head. */
static Problem item_problem(const Serving *step, const Item *item) {
    Problem p = step->problem;
    p.queries = item->rows_are_heads ? p.heads / p.key_heads : item->span.queries;
    p.keys = step->prefix + item->span.keys;
    p.batch = p.heads = p.key_heads = 1;
    p.query = like_queries(step, item, p.query, 0);
    p.query_rope = like_queries(step, item, p.query_rope, 0);
    p.sinks = item->part == 0 ? like_queries(step, item, p.sinks, 0) : NO_HEADS;
    p.mask = like_scores(step, item, p.mask);
    p.shift = like_scores(step, item, p.shift);
    int64_t all = item->span.queries + p.keys;
    int64_t diagonal = item->query + (step->band.from_end ? p.keys - item->span.queries : 0);
    p.first = diagonal - max_i64(min_i64(step->band.before, all), -all);
    p.end = diagonal + max_i64(min_i64(step->band.after, all), -all) + 1;
    p.slope = !item->rows_are_heads;
    return p;
}

/* Finds key number `key`, and how many keys before `end` lie together with it in its tile. */
static Status locate(const Serving *step, const Work *work, const Item *item, int64_t key,
                     int64_t end, int64_t *count, CachePosition *at) {
    *count = min_i64(TILE_KEYS - key % TILE_KEYS, end - key);
    *at = (CachePosition){
        .head = item->key_head, .sequence = item->sequence, .token = key_origin(step, item) + key};
    if (key < step->prefix) {
        at->in_prefix = true;
        at->row = key;
        *count = min_i64(*count, step->prefix - key);
        return ACL_SUCCESS;
    }
    int64_t own = item->span.first_key + key - step->prefix;
    if (step->table.dtype == DT_NONE) {
        at->outer = item->sequence;
        at->row = own;
        return ACL_SUCCESS;
    }
    int64_t column = own / step->block_size;
    const void *entry = work_data(work, heads_at(step->table, 0, 0, item->sequence, column).place);
    at->outer = step->table.dtype == DT_I32 ? *(const LooseI32 *)entry : *(const LooseI64 *)entry;
    at->row = own % step->block_size;
    *count = min_i64(*count, step->block_size - at->row);
    if (at->outer < 0 || at->outer >= step->blocks) {
        return KERNEL_FAULT("%s is %" PRId64 " at [%" PRId64 ", %" PRId64
                            "]; name one of the cache's %" PRId64 " blocks, counted from 0",
                            step->table_name, at->outer, item->sequence, column, step->blocks);
    }
    return ACL_SUCCESS;
}

static Status meet_part(const Serving *step, const Item *item, const QueryRun *run,
                        const Scratch *scratch) {
    const Work *work = run->context->work;
    int64_t begin, end;
    find_run_keys(run, &begin, &end);
    int64_t share = round_up(ceil_div(max_i64(end - begin, 0), step->parts), TILE_KEYS);
    share = max_i64(share, LEAST_PART_KEYS);
    begin += item->part * share;
    end = min_i64(end, begin + share);
    CachePosition next;
    int64_t count = 0;
    TRY(begin < end ? locate(step, work, item, begin, end, &count, &next) : ACL_SUCCESS);
    for (int64_t first = begin; first < end;) {
        CachePosition at = next;
        KeyRows block = {.first = first, .count = count};
        first += count;
        TRY(first < end ? locate(step, work, item, first, end, &count, &next) : ACL_SUCCESS);
        if (step->table.dtype != DT_NONE && cache_is_read_in_place(&step->key)) {
            block.next_keys = fetch_cache_rows(&step->key, work, &next, count, NULL).data;
        }
        block.keys = fetch_cache_rows(&step->key, work, &at, block.count, scratch->keys);
        block.values = fetch_cache_rows(&step->value, work, &at, block.count, scratch->values);
        if (step->problem.rope_size > 0) {
            block.ropes = fetch_cache_rows(&step->key_rope, work, &at, block.count, scratch->ropes);
        }
        meet_keys(run, &block);
    }
    return ACL_SUCCESS;
}

/* The item's rows [begin, end). */
static Status attend(const Serving *step, const Work *work, const Item *item, int64_t begin,
                     int64_t end, const Scratch *scratch) {
    Problem problem = item_problem(step, item);
    HeadContext context = {&problem, work, scratch->run.gemm, 0, 0};
    const RunOutputs *all = &step->outputs;
    RunOutputs outputs = {like_queries(step, item, all->out, item->part),
                          like_queries(step, item, all->maxima, item->part),
                          like_queries(step, item, all->sums, item->part),
                          like_queries(step, item, all->log_sum_exp, item->part), all->copies};
    for (int64_t first = begin; first < end; first += step->run) {
        QueryRun run = begin_run(&context, &scratch->run, first, min_i64(step->run, end - first));
        TRY(meet_part(step, item, &run, scratch));
        finish_run(&run, &outputs);
    }
    return ACL_SUCCESS;
}

/* The last whose runs begin no later than `run`. */
static int64_t sequence_of_run(const SequenceSpan *table, int64_t count, int64_t run) {
    int64_t low = 0;
    for (int64_t high = count; high - low > 1;) {
        int64_t middle = low + (high - low) / 2;
        *(table[middle].first_run <= run ? &low : &high) = middle;
    }
    return low;
}

static Status run_serving(const void *parameters, const Work *work) {
    const Serving *step = parameters;
    const SequenceSpan *table = work_data(work, step->spans.table);
    BumpAllocator allocator = {(uintptr_t)work->scratch};
    Scratch scratch = take_scratch(&allocator, step);
    int64_t heads = step->problem.heads, group = heads / step->problem.key_heads;
    for (int64_t index = work->begin; index < work->end; index++) {
        /* Under a causal mask the last runs take longest, so they start first. */
        int64_t run = step->spans.runs - 1 - index / heads / step->parts;
        Item item = {.sequence = sequence_of_run(table, step->spans.count, run),
                     .part = index / heads % step->parts,
                     .head = index % heads,
                     .key_head = index % heads / group};
        item.span = table[item.sequence];
        int64_t first = (run - item.span.first_run) * step->run, queries = item.span.queries;
        if (queries >= group && first < queries) {
            TRY(attend(step, work, &item, first, min_i64(first + step->run, queries), &scratch));
        } else if (first == 0 && item.head % group < queries) {
            item.rows_are_heads = true;
            item.query = item.head % group;
            item.head -= item.query;
            TRY(attend(step, work, &item, 0, group, &scratch));
        }
    }
    return ACL_SUCCESS;
}

/* The keys that the band shows to some query of the sequence, whatever a mask then hides. */
static Status follow_sequence(const Serving *step, const Work *work, const Item *item) {
    Problem p = item_problem(step, item);
    int64_t heads = step->problem.key_heads, end = min_i64(p.keys, p.end + p.queries - 1),
            count = 0;
    for (int64_t key = max_i64(p.first, 0); key < end; key += count) {
        CachePosition at;
        TRY(locate(step, work, item, key, end, &count, &at));
        if (step->table.dtype != DT_NONE && !at.in_prefix) {
            int64_t column = (item->span.first_key + key - step->prefix) / step->block_size;
            trail_read(heads_at(step->table, 0, 0, item->sequence, column).place,
                       dtype_size(step->table.dtype));
        }
        follow_cache_rows(&step->key, &at, heads, count);
        follow_cache_rows(&step->value, &at, heads, count);
        follow_cache_rows(&step->key_rope, &at, heads, count);
    }
    return ACL_SUCCESS;
}

/* Rows beyond a sequence's queries are padding. */
static void follow_queries(const Serving *step, const Item *item, Heads queries, int64_t size) {
    Heads first = like_queries(step, item, queries, 0);
    if (first.dtype != DT_NONE) {
        trail_read_view(&(Tensor){.dtype = first.dtype,
                                  .shape = *SHAPE(step->problem.heads, item->span.queries, size),
                                  .strides = {first.head, first.row, first.column},
                                  .place = first.place});
    }
}

static Status follow_serving(const void *parameters, const Work *work) {
    const Serving *step = parameters;
    const Problem *p = &step->problem;
    const SequenceSpan *table = work_data(work, step->spans.table);
    for (int64_t sequence = 0; sequence < step->spans.count; sequence++) {
        Item item = {.span = table[sequence], .sequence = sequence};
        if (item.span.queries > 0) {
            follow_queries(step, &item, p->query, p->key_size);
            follow_queries(step, &item, p->query_rope, p->rope_size);
            TRY(follow_sequence(step, work, &item));
        }
    }
    return ACL_SUCCESS;
}

/* Of the average item. */
static int64_t item_cost(const Serving *step) {
    const Problem *p = &step->problem;
    int64_t group = p->heads / p->key_heads;
    int64_t rows = ceil_div(p->scores.dims[0] * p->scores.dims[2], step->spans.runs);
    int64_t keys = (step->prefix + step->spans.keys / step->spans.count) / step->parts;
    return rows >= group ? run_cost(p, rows, keys) : run_cost(p, group, keys) / group * rows + 1;
}

Status plan_serving_step(Plan *plan, const Serving *step, const Tensor *const written[4]) {
    const Problem *p = &step->problem;
    if (step->spans.runs == 0) {
        return ACL_SUCCESS;
    }
    BumpAllocator allocator = {0};
    take_scratch(&allocator, step);
    unsigned mode = step->spans.cover_queries ? STEP_WRITES : STEP_READS | STEP_WRITES;
    return FOLLOWED_STEP(
        plan, run_serving, follow_serving, *step, step->spans.runs * step->parts * p->heads,
        item_cost(step), NAMED(READS(p->query.place)), NAMED(READS(p->query_rope.place)),
        READS(p->shift.place), READS(p->mask.place), READS(p->sinks.place), READS_CACHE(&step->key),
        READS_CACHE(&step->value), NAMED(READS(step->key_rope.data.place)),
        READS(step->spans.table), NAMED(READS(step->table.place)), access_to_view(written[0], mode),
        access_to_view(written[1], mode), access_to_view(written[2], mode),
        access_to_view(written[3], mode), PER_THREAD((int64_t)allocator.next));
}
