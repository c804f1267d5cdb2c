#include "engines/indices/kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

enum { BLOCK = 16, WORDS = LANES / 2 };

/* Copies a block, so that the indices which are used are those which were checked. */
static ALWAYS_INLINE bool take_block(const char *from, int64_t length, int64_t *block) {
    vi64 signs = {0};
    UNROLLED for (int64_t at = 0; at < BLOCK; at += WORDS) {
        vi64 index = (vi64)v_load_i32(from + at * 8);
        signs |= index | (length - 1 - index);
        v_store_i32(block + at, (vi32)index);
    }
    v_prefetch(from, 2 * PREFETCH_BYTES);
    v_prefetch(from, 2 * PREFETCH_BYTES + CACHE_LINE_BYTES);
    return !v_any((vi32)(signs < 0));
}

static int64_t count_below(const void *indices, int64_t count, int64_t length) {
    int64_t at = 0, block[BLOCK];
    while (at + BLOCK <= count && take_block((const char *)indices + at * 8, length, block)) {
        at += BLOCK;
    }
    return at;
}

static int64_t count_below_i32(const void *indices, int64_t count, int64_t length) {
    const int32_t last = (int32_t)min_i64(length - 1, INT32_MAX);
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        vi32 index = v_load_i32((const char *)indices + at * 4);
        v_prefetch(indices, (at * 4) + (int64_t)2 * PREFETCH_BYTES);
        if (v_any((index < 0) | (index > last))) {
            break;
        }
    }
    return at;
}

static int64_t pick_words(void *to, const void *table, const void *indices, int64_t count,
                          int64_t length) {
    int64_t at = 0, block[BLOCK];
    while (at + BLOCK <= count && take_block((const char *)indices + at * 8, length, block)) {
        /* The next row of the table often follows this one. */
        v_prefetch(table, 4 * (length + at));
        v_prefetch(to, 4 * at + PREFETCH_BYTES);
        __asm__("" : : "r"(block) : "memory"); /* loads are quicker than extracting lanes */
        UNROLLED for (int64_t i = 0; i < BLOCK; i++) {
            memcpy((char *)to + 4 * (at + i), (const char *)table + 4 * block[i], 4);
        }
        at += BLOCK;
    }
    return at;
}

const IndexKernels PER_ISA(index_kernels) = {count_below, count_below_i32, pick_words};
