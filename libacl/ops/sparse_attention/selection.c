#include "ops/sparse_attention/selection.h"

#include "engines/map/stage.h"
#include "plan/arguments.h"

#include <string.h>

/* So many consecutive keys are worth a tile of their own, which is read in place. */
enum { LONG_RUN = 48 };

static bool is_end_to_end(const Side *side) {
    return side->packing == PACKING_TOTALS || side->packing == PACKING_COUNTS;
}

typedef struct Measuring {
    Side side;
    const char *name;
    Place lengths;
} Measuring;

/* `spans` may be null. A bad length gives `failure`. */
static Status measure(const Measuring *job, const LooseI64 *lengths, char *spans, Status failure,
                      int64_t *longest) {
    const Side *side = &job->side;
    int64_t first = 0;
    for (int64_t i = 0; i < side->sequences; i++) {
        int64_t given = lengths[i], least = side->packing == PACKING_TOTALS ? first : 0;
        int64_t most = side->longest - (side->packing == PACKING_COUNTS ? first : 0);
        if (given < least || given > most) {
            return FAIL(failure,
                        "%s[%" PRId64 "] is %" PRId64 "; use a %s from %" PRId64 " to %" PRId64,
                        job->name, i, given,
                        side->packing == PACKING_TOTALS ? "running total" : "length", least, most);
        }
        RowSpan span = {first, given - least};
        if (spans != NULL) {
            memcpy(spans + i * (int64_t)sizeof span, &span, sizeof span);
        }
        first += is_end_to_end(side) ? span.count : 0;
        *longest = max_i64(*longest, span.count);
    }
    return ACL_SUCCESS;
}

static Status run_measuring(const void *parameters, const Work *work) {
    const Measuring *job = parameters;
    int64_t longest = 0;
    return measure(job, work_data(work, job->lengths), work_data(work, job->side.spans),
                   ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, &longest);
}

static Status read_table(const Tensor *table, Side *side) {
    if ((table != NULL) != (side->packing == PACKING_PAGED)) {
        return INVALID("blockTable is %s; pass one with a paged cache, and only then",
                       table != NULL ? "given" : "null");
    }
    if (table != NULL) {
        TRY(require_rank(table, 2, 2));
        TRY(require_shape(table, SHAPE(side->sequences, table->dims[1])));
        side->table = (Heads){table->place, DT_I32, 0, 0, table->strides[0], table->strides[1]};
        side->longest = saturating_mul(side->rows, table->dims[1]);
    }
    return ACL_SUCCESS;
}

static Status plan_spans(Plan *plan, const Lengths *lengths, Side *side) {
    Tensor given, spans;
    Measuring job = {.side = *side, .name = lengths->name};
    if (lengths->tensor != NULL) {
        TRY(require_shape(lengths->tensor, SHAPE(side->sequences)));
        TRY(stage_input(plan, lengths->tensor, DT_I64, &given));
    } else if (lengths->list.count != side->sequences) {
        return INVALID("%s has %" PRId64 " numbers; give one for each of %" PRId64 " sequences",
                       lengths->name, lengths->list.count, side->sequences);
    } else {
        side->longest = 0;
        TRY(measure(&job, lengths->list.values, NULL, ACLNN_ERR_PARAM_INVALID, &side->longest));
        TRY(plan_constant(plan, &given, DT_I64, SHAPE(side->sequences), lengths->list.values));
    }
    TRY(plan_temporary(plan, &spans, DT_I64, SHAPE(side->sequences, 2)));
    side->has_spans = true;
    side->spans = job.side.spans = spans.place;
    job.lengths = given.place;
    return STEP(plan, run_measuring, job, 1, saturating_mul(side->sequences, 24), CHECKS(&given),
                WRITES(&spans));
}

Status read_side(Plan *plan, const Tensor *view, Packing packing, const Lengths *lengths,
                 const Tensor *table, int64_t sequences, Side *side) {
    *side = (Side){.packing = packing,
                   .members = view->dims[0],
                   .rows = view->dims[2],
                   .sequences = sequences,
                   .longest = view->dims[2]};
    int64_t count = lengths->tensor != NULL ? tensor_count(lengths->tensor) : lengths->list.count;
    if (sequences < 0) {
        side->sequences = packing == PACKING_PADDED ? side->members : count;
    }
    if (packing == PACKING_PADDED && side->members != side->sequences) {
        return INVALID("%s has a batch of %" PRId64 "; give it one of %" PRId64, view->name,
                       side->members, side->sequences);
    }
    TRY(read_table(table, side));
    if (side->longest > INT32_MAX) {
        return INVALID("%s has room for sequences of %" PRId64 " tokens; use fewer than 2^31",
                       view->name, side->longest);
    }
    if (count > 0) {
        return plan_spans(plan, lengths, side);
    }
    return packing == PACKING_PADDED
               ? ACL_SUCCESS
               : INVALID("%s is null or empty; give the lengths of the sequences in %s",
                         lengths->name, view->name);
}

RowSpan sequence_span(const Side *side, const Work *work, int64_t sequence) {
    RowSpan span = {0, side->rows};
    if (side->has_spans) {
        const char *spans = work_data(work, side->spans);
        memcpy(&span, spans + sequence * (int64_t)sizeof span, sizeof span);
    }
    return span;
}

bool find_token(const Side *side, const Work *work, int64_t token, int64_t *sequence,
                int64_t *position) {
    int64_t row = token % side->rows;
    *sequence = token / side->rows;
    for (int64_t end = is_end_to_end(side) ? side->sequences : 0; end - *sequence > 1;) {
        int64_t middle = (*sequence + end) / 2;
        *(sequence_span(side, work, middle).first <= row ? sequence : &end) = middle;
    }
    RowSpan span = sequence_span(side, work, *sequence);
    *position = row - span.first;
    return *position < span.count;
}

static int32_t int32_at(const Matrix *matrix, int64_t row, int64_t column) {
    return *(const LooseI32 *)matrix_at(matrix, row, column);
}

Status place_row(const Side *side, const Work *work, int64_t sequence, int64_t row, RowPlace *at) {
    if (side->packing != PACKING_PAGED) {
        *at = (RowPlace){is_end_to_end(side) ? 0 : sequence, row};
        return ACL_SUCCESS;
    }
    Matrix table = matrix_from(work, side->table);
    *at = (RowPlace){int32_at(&table, sequence, row / side->rows), row % side->rows};
    if (at->member < 0 || at->member >= side->members) {
        return KERNEL_FAULT("blockTable[%" PRId64 ", %" PRId64 "] is %" PRId64
                            "; name one of the cache's %" PRId64 " blocks",
                            sequence, row / side->rows, at->member, side->members);
    }
    return ACL_SUCCESS;
}

/* The groups that one block of queries, or one token, is cut into. */
static int64_t pieces(const Selection *s) {
    return ceil_div(s->choice == MARKED_BLOCKS ? s->block_queries : s->sharing, s->group_rows);
}

int64_t groups_in(const Selection *s, int64_t queries) {
    int64_t wholes = s->choice == MARKED_BLOCKS
                         ? saturating_mul(ceil_div(queries, s->block_queries), s->sharing)
                         : queries;
    return saturating_mul(wholes, pieces(s));
}

bool find_group(const Selection *s, const Work *work, int64_t sequence, int64_t key_head,
                int64_t number, QueryGroup *group) {
    RowSpan own = sequence_span(&s->queries, work, sequence);
    int64_t whole = number / pieces(s), within = number % pieces(s) * s->group_rows;
    *group = (QueryGroup){.sequence = sequence,
                          .key_head = key_head,
                          .spans_tokens = s->choice == MARKED_BLOCKS,
                          .keys = sequence_span(&s->keys, work, sequence)};
    if (group->spans_tokens) {
        group->head = key_head * s->sharing + whole % s->sharing;
        group->position = whole / s->sharing * s->block_queries + within;
        group->rows = min_i64(s->block_queries - within, own.count - group->position);
    } else {
        group->head = key_head * s->sharing + within;
        group->position = whole;
        group->rows = s->sharing - within;
    }
    group->rows = min_i64(group->rows, s->group_rows);
    group->at = (RowPlace){is_end_to_end(&s->queries) ? 0 : sequence, own.first + group->position};
    group->visible = group->keys.count - (s->is_causal ? own.count - 1 - group->position : 0);
    return group->rows > 0;
}

static int64_t groups_a_key_head(const Selection *s) {
    const Side *side = &s->queries;
    return s->choice == MARKED_BLOCKS ? saturating_mul(side->sequences, groups_in(s, side->longest))
                                      : groups_in(s, saturating_mul(side->members, side->rows));
}

int64_t count_groups(const Selection *s) {
    return saturating_mul(s->key_heads, groups_a_key_head(s));
}

bool find_item_group(const Selection *s, const Work *work, int64_t item, QueryGroup *group) {
    int64_t key_head = item / groups_a_key_head(s), number = item % groups_a_key_head(s);
    if (s->choice == MARKED_BLOCKS) {
        int64_t each = groups_in(s, s->queries.longest);
        return find_group(s, work, number / each, key_head, number % each, group);
    }
    int64_t sequence, position;
    return find_token(&s->queries, work, number / pieces(s), &sequence, &position) &&
           find_group(s, work, sequence, key_head, position * pieces(s) + number % pieces(s),
                      group);
}

int64_t most_keys_met(const Selection *s) {
    return s->choice == LISTED_BLOCKS
               ? saturating_mul(s->entries, min_i64(s->block_keys, s->keys.longest))
               : s->keys.longest;
}

Matrix group_matrix(const Work *work, const Heads *heads, const QueryGroup *group) {
    Matrix rows =
        matrix_from(work, heads_at(*heads, group->at.member, group->head, group->at.row, 0));
    rows.row_stride = group->spans_tokens ? heads->row : heads->head;
    return rows;
}

Matrix key_head_row(const Work *work, const Heads *heads, const QueryGroup *group) {
    return matrix_from(work, heads_at(*heads, group->at.member, group->key_head, group->at.row, 0));
}

/* Reads the group's next entry, which may give no keys. */
static Status open_entry(const Selection *s, const Work *work, QueryGroup *group) {
    int64_t entry = group->entry++, block = entry;
    if (s->choice == MARKED_BLOCKS) {
        Heads mark = heads_at(s->blocks, group->sequence, group->head,
                              group->position / s->block_queries, entry);
        if (*(const uint8_t *)work_data(work, mark.place) == 0) {
            return ACL_SUCCESS;
        }
    } else if (s->choice == LISTED_BLOCKS) {
        Matrix list = key_head_row(work, &s->blocks, group);
        block = int32_at(&list, 0, entry);
        if (block == -1) {
            group->entry = s->entries;
            return ACL_SUCCESS;
        }
        /* Clients may name the empty block that follows whole blocks of several keys. */
        int64_t last = (group->keys.count - (s->block_keys == 1)) / s->block_keys;
        if (block < 0 || block > last) {
            return KERNEL_FAULT("%s has %" PRId64 " for query %" PRId64 " of sequence %" PRId64
                                "; use 0 to %" PRId64 ", or -1 to end the list",
                                s->blocks_name, block, group->position, group->sequence, last);
        }
    }
    group->next = block * s->block_keys;
    group->end = min_i64(group->next + s->block_keys, group->visible);
    return ACL_SUCCESS;
}

static bool is_masked(const Selection *s, const Work *work, const QueryGroup *group) {
    return s->has_mask && *(const uint8_t *)work_data(
                              work, heads_at(s->mask, 0, 0, group->position, group->next).place);
}

Status next_tile(const Selection *s, const Work *work, QueryGroup *group, KeyTile *tile) {
    tile->count = 0;
    tile->is_run = true;
    while (tile->count < KEY_TILE && group->visible > 0) {
        if (group->next >= group->end) {
            if (group->entry == s->entries) {
                break;
            }
            TRY(open_entry(s, work, group));
            continue;
        }
        if (!is_masked(s, work, group)) {
            RowPlace *at = &tile->places[tile->count];
            TRY(place_row(&s->keys, work, group->sequence, group->keys.first + group->next, at));
            if (tile->count > 0 && (at->member != at[-1].member || at->row != at[-1].row + 1)) {
                if (tile->is_run && tile->count >= LONG_RUN) {
                    break;
                }
                tile->is_run = false;
            }
            tile->keys[tile->count] = group->next;
            tile->entries[tile->count++] = group->entry - 1;
        }
        group->next++;
    }
    return ACL_SUCCESS;
}

int64_t most_tiles(const Selection *s) {
    return ceil_div(most_keys_met(s), LONG_RUN) + 1;
}

static Status check_group(const Selection *s, const Work *work, QueryGroup *group) {
    while (group->visible > 0 && group->entry < s->entries) {
        TRY(open_entry(s, work, group));
        while (s->keys.packing == PACKING_PAGED && group->next < group->end) {
            RowPlace at;
            TRY(place_row(&s->keys, work, group->sequence, group->next, &at));
            group->next += s->keys.rows - at.row;
        }
    }
    return ACL_SUCCESS;
}

static Status run_checking(const void *parameters, const Work *work) {
    for (int64_t item = work->begin; item < work->end; item++) {
        QueryGroup group;
        if (find_item_group(parameters, work, item, &group)) {
            TRY(check_group(parameters, work, &group));
        }
    }
    return ACL_SUCCESS;
}

Status plan_selection_check(Plan *plan, const Selection *s) {
    if (s->choice != LISTED_BLOCKS && s->keys.packing != PACKING_PAGED) {
        return ACL_SUCCESS;
    }
    /* It looks at those entries of the table that the later steps tell of. */
    return STEP(plan, run_checking, *s, count_groups(s), saturating_mul(s->entries + 8, 64),
                FOLLOWS_SELECTION(s),
                s->choice == LISTED_BLOCKS ? CHECKS(s->blocks.place)
                                           : NAMED(CHECKS(s->keys.table.place)));
}
