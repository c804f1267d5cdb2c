/* Which keys each query meets, and where they lie. Tensors are seen as [B, N, rows, D]. */
#pragma once

#include "engines/attention/problem.h"
#include "plan/follow.h"
#include "plan/unaligned.h"

enum { KEY_TILE = 128 };

typedef enum Packing {
    PACKING_PADDED, /* each sequence is a member of the batch */
    PACKING_TOTALS, /* end to end, and their lengths are running totals */
    PACKING_COUNTS, /* end to end, and their lengths are each one's own */
    PACKING_PAGED,  /* the members are blocks, which a table names */
} Packing;

/* On the device, on the host, or absent. */
typedef struct Lengths {
    const char *name;
    const Tensor *tensor;
    IntArray list;
} Lengths;

/* The sequences of the queries, or of the keys. */
typedef struct Side {
    Packing packing;
    int64_t members, rows, sequences;
    int64_t longest; /* no sequence has more rows */
    bool has_spans;
    Place spans;
    Heads table; /* int32, with a row for each sequence */
} Side;

typedef struct RowSpan {
    int64_t first, count;
} RowSpan;

/* `sequences` is how many there must be, or -1. Only a paged side has a table. */
Status read_side(Plan *plan, const Tensor *view, Packing packing, const Lengths *lengths,
                 const Tensor *table, int64_t sequences, Side *side);

#define READS_SIDE(side) READS((side)->spans), READS((side)->table.place)

RowSpan sequence_span(const Side *side, const Work *work, int64_t sequence);

/* The sequence and the position in it of a token, counted through all members. False for padding.
 */
bool find_token(const Side *side, const Work *work, int64_t token, int64_t *sequence,
                int64_t *position);

typedef struct RowPlace {
    int64_t member, row;
} RowPlace;

/* `row` is a position in the sequence, plus its span's first. A bad block is a fault. */
Status place_row(const Side *side, const Work *work, int64_t sequence, int64_t row, RowPlace *at);

typedef enum KeyChoice {
    EVERY_KEY,
    LISTED_BLOCKS, /* each token and key head has int32 block numbers, which end early at a -1 */
    MARKED_BLOCKS, /* each head and block of queries has a byte for each block of keys */
} KeyChoice;

typedef struct Selection {
    Side queries, keys;
    int64_t key_heads, sharing; /* so many heads share a key head */
    int64_t group_rows;         /* the most in a QueryGroup */

    KeyChoice choice;
    Heads blocks;
    const char *blocks_name;
    int64_t entries, block_keys, block_queries;

    bool is_causal; /* a sequence's last query is at its last key */
    bool has_mask;
    Heads mask; /* a byte for each position and key, which hides it */
} Selection;

#define READS_SELECTION(s)                                                       \
    READS_SIDE(&(s)->queries), READS_SIDE(&(s)->keys), READS((s)->blocks.place), \
        READS((s)->mask.place)

/* The same, for a step whose follower calls follow_scoring. */
#define FOLLOWS_SELECTION(s)                                                                \
    READS_SIDE(&(s)->queries), READS((s)->keys.spans), NAMED(READS((s)->keys.table.place)), \
        READS((s)->blocks.place), READS((s)->mask.place)

/* Queries that meet the same keys: heads of one token, or with MARKED_BLOCKS tokens of one head. */
typedef struct QueryGroup {
    int64_t sequence, position, head, key_head, rows;
    RowPlace at;
    bool spans_tokens;
    RowSpan keys;
    int64_t visible;          /* keys from here on are hidden */
    int64_t entry, next, end; /* how far next_tile has come */
} QueryGroup;

/* How many groups a key head has in a sequence of so many queries. */
int64_t groups_in(const Selection *selection, int64_t queries);

/* One of those. False if it is empty. */
bool find_group(const Selection *selection, const Work *work, int64_t sequence, int64_t key_head,
                int64_t number, QueryGroup *group);

/* For a step whose items are all the groups. False for an item that has none. */
int64_t count_groups(const Selection *selection);
bool find_item_group(const Selection *selection, const Work *work, int64_t item, QueryGroup *group);

/* The most keys that a group meets. */
int64_t most_keys_met(const Selection *selection);

/* The group's rows of a tensor that has one for each token and head, or each token and key head. */
Matrix group_matrix(const Work *work, const Heads *heads, const QueryGroup *group);
Matrix key_head_row(const Work *work, const Heads *heads, const QueryGroup *group);

static inline Matrix matrix_from(const Work *work, Heads heads) {
    return (Matrix){work_data(work, heads.place), heads.dtype, heads.row, heads.column, NULL};
}

typedef struct KeyTile {
    int64_t count;
    bool is_run; /* they are consecutive rows of one member */
    RowPlace places[KEY_TILE];
    int64_t keys[KEY_TILE], entries[KEY_TILE]; /* in the sequence, and in the list */
} KeyTile;

/* The group's next keys; none after the last. A block number out of range is a fault. */
Status next_tile(const Selection *selection, const Work *work, QueryGroup *group, KeyTile *tile);

/* The most tiles that a group is given, with the empty one. */
int64_t most_tiles(const Selection *selection);

/* Raises those faults, and those of the block table, before later steps write any output. */
Status plan_selection_check(Plan *plan, const Selection *selection);
