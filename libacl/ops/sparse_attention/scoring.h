/* The products of a group of queries and a tile of its keys, and the gradients of those. */
#pragma once

#include "engines/attention/tiles.h"
#include "ops/sparse_attention/selection.h"

/* Keys or values, `size` to a row. Contiguous int8 has a scale for each `run` of them. */
typedef struct Source {
    Heads data, scales;
    int64_t size, run;
} Source;

#define READS_SOURCE(s) READS((s)->data.place), READS((s)->scales.place)

/* The plain part of queries and keys, and the rotary part, whose size may be 0. */
enum { PLAIN_PART, ROTARY_PART, SCORE_PARTS };

typedef struct Scoring {
    Selection selection;
    Heads queries[SCORE_PARTS];
    Source keys[SCORE_PARTS], values;
    float scale;
    const Microkernel *kernel;
} Scoring;

#define READS_SCORING(s)                                                                          \
    READS_SELECTION(&(s)->selection), READS((s)->queries[0].place), READS((s)->queries[1].place), \
        READS_SOURCE(&(s)->keys[0]), READS_SOURCE(&(s)->keys[1])

#define FOLLOWS_SOURCE(s) NAMED(READS((s)->data.place)), NAMED(READS((s)->scales.place))

#define FOLLOWS_SCORING(s)                                                   \
    FOLLOWS_SELECTION(&(s)->selection), NAMED(READS((s)->queries[0].place)), \
        NAMED(READS((s)->queries[1].place)), FOLLOWS_SOURCE(&(s)->keys[0]),  \
        FOLLOWS_SOURCE(&(s)->keys[1]), FOLLOWS_SOURCE(&(s)->values)

/* The follower of a step that declares FOLLOWS_SCORING, and whose parameters begin with it. */
StepFunction follow_scoring;

/* One thread's scratch. Rows of `scores` are KEY_TILE apart. */
typedef struct Scorer {
    const Scoring *scoring;
    const Work *work;
    float *scores, *gathered[SCORE_PARTS], *spare;
    void *gemm;
    Matrix keys[SCORE_PARTS]; /* of the last tile that was scored */
} Scorer;

Scorer take_scorer(BumpAllocator *allocator, const Scoring *scoring, const Work *work);

/* Of scoring one group, for STEP. */
int64_t group_cost(const Scoring *scoring);

void score_tile(Scorer *scorer, const QueryGroup *group, const KeyTile *tile);

/* Those of the tile that was just scored. They last until the next call of add_to_keys. */
Matrix fetch_values(const Scorer *scorer, const QueryGroup *group, const KeyTile *tile);

/* Those of any tile. They last as long. */
Matrix fetch_values_alone(const Scorer *scorer, const QueryGroup *group, const KeyTile *tile);

/* c = alpha * a b + beta * c, of the shape {rows, columns, depth}. */
void multiply_rows(const Scorer *scorer, const int64_t shape[3], float alpha, Matrix a, Matrix b,
                   float beta, Matrix c);

/* Gradients are summed by steps whose items each own some sums for the keys. An item takes every
 * `shares`-th group of one sequence and key head. The shapes alone decide how many. */
int64_t count_shares(const Selection *selection);

typedef struct Share {
    int64_t number, sequence, key_head, groups;
} Share;

int64_t count_share_items(const Selection *selection);
Share find_share(const Selection *selection, const Work *work, int64_t item);

/* The time of such an item. */
int64_t share_cost(const Scoring *scoring);

/* Zeroed float32 sums: [B, N, rows, size] for queries, [shares * B, N, rows, size] for keys. */
Status plan_query_sums(Plan *plan, const Selection *selection, int64_t size, Tensor *sums);
Status plan_key_sums(Plan *plan, const Selection *selection, int64_t size, Tensor *sums);

/* Adds up the shares. */
Status plan_key_total(Plan *plan, const Selection *selection, const Tensor *sums, Tensor *view);

/* The tile's rows of `sums` gain weights' @ rows, where `weights` is laid out as the scores. */
void add_to_keys(const Scorer *scorer, const Share *share, const QueryGroup *group,
                 const KeyTile *tile, float *weights, Matrix rows, int64_t size, const Heads *sums);

/* From the gradients of the unscaled scores of the tile that was just scored. */
void add_part_gradients(const Scorer *scorer, const Share *share, const QueryGroup *group,
                        const KeyTile *tile, float *grads, int part, const Heads *query_sums,
                        const Heads *key_sums);

static inline LooseF32 *float_in_row(Matrix matrix, int64_t row) {
    return matrix_at(&matrix, row, 0);
}

static inline float inverse_or_zero(float sum) {
    return sum == 0 ? 0 : 1 / sum;
}

/* Turns the scores into probabilities, by each query's largest score and its sum of weights. */
void to_probabilities(const Scorer *scorer, const QueryGroup *group, const KeyTile *tile,
                      const Heads *maxima, const Heads *sums);
