/* The lightning indexer gives a key the score: the sum over heads of weight * relu(query . key). */
#pragma once

#include "ops/sparse_attention/attend.h"

typedef struct Indexer {
    Scoring scoring;
    Heads weights; /* float32 [B, N, rows, 1] */
} Indexer;

/* The best keys, in views [B, key heads, rows, count]: int32, and float32 or null. */
Status plan_best_keys(Plan *plan, const Indexer *indexer, Tensor *indices, Tensor *scores);

/* Of the softmax of the scores, for each key head. */
Status plan_index_statistics(Plan *plan, const Indexer *indexer, Statistics *statistics);

/* What the scores' gradients come from. Either they are given, for each entry of the list, or the
 * indexer has one key head and learns the mean probabilities of the heads of an attention. */
typedef struct Lesson {
    const Tensor *given; /* float32 */
    const Scoring *teacher;
    const Statistics *of_teacher, *of_indexer;
} Lesson;

/* As plan_query_sums and plan_key_sums make them, and a part of the loss for each item. */
typedef struct IndexerSums {
    Tensor queries, keys, weights, losses;
} IndexerSums;

Status plan_indexer_sums(Plan *plan, const Indexer *indexer, const Lesson *lesson,
                         IndexerSums *sums);
