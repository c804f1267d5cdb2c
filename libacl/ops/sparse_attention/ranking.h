/* Keeps the largest of a stream of scores. Of equal ones, the lower index ranks first. */
#pragma once

#include "engines/attention/tiles.h"

typedef struct Ranking {
    uint64_t *heap;
    int64_t count, capacity;
} Ranking;

Ranking take_ranking(BumpAllocator *allocator, int64_t capacity);

/* `index` is below 2^31. */
void offer_score(Ranking *ranking, float score, int64_t index);

/* Writes the int32 indices, and the float32 scores unless null, from the largest down. Leaves the
 * ranking empty. */
void write_ranking(Ranking *ranking, const Matrix *indices, const Matrix *scores);
