/* An entry is a score's bits, made to sort as integers, above its index's complement. The heap has
 * the least at its root. */
#include "ops/sparse_attention/ranking.h"

#include <math.h>
#include <string.h>

#define SIGN_BIT 0x80000000U

Ranking take_ranking(BumpAllocator *allocator, int64_t capacity) {
    return (Ranking){(void *)take_rows(allocator, 1, 2 * capacity), 0, capacity};
}

static void replace_least(Ranking *ranking, uint64_t entry) {
    uint64_t *heap = ranking->heap;
    int64_t at = 0;
    for (int64_t child = 1; child < ranking->count; child = 2 * at + 1) {
        child += child + 1 < ranking->count && heap[child + 1] < heap[child];
        if (entry <= heap[child]) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = entry;
}

void offer_score(Ranking *ranking, float score, int64_t index) {
    uint32_t bits;
    score = isnan(score) ? NAN : score + 0.0F; /* one NaN, which ranks first, and one zero */
    memcpy(&bits, &score, sizeof bits);
    bits = bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
    uint64_t entry = (uint64_t)bits << 32 | (uint32_t)~index, *heap = ranking->heap;
    if (ranking->count < ranking->capacity) {
        int64_t at = ranking->count++;
        for (; at > 0 && heap[(at - 1) / 2] > entry; at = (at - 1) / 2) {
            heap[at] = heap[(at - 1) / 2];
        }
        heap[at] = entry;
    } else if (ranking->count > 0 && entry > heap[0]) {
        replace_least(ranking, entry);
    }
}

void write_ranking(Ranking *ranking, const Matrix *indices, const Matrix *scores) {
    while (ranking->count > 0) {
        uint64_t least = ranking->heap[0];
        int64_t rank = --ranking->count;
        replace_least(ranking, ranking->heap[rank]);
        uint32_t index = ~(uint32_t)least, bits = (uint32_t)(least >> 32);
        memcpy(matrix_at(indices, 0, rank), &index, sizeof index);
        if (scores != NULL) {
            bits = bits & SIGN_BIT ? bits & ~SIGN_BIT : ~bits;
            memcpy(matrix_at(scores, 0, rank), &bits, sizeof bits);
        }
    }
}
