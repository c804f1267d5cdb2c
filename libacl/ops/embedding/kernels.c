#include "ops/embedding/kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

enum { STRIP = 8, AHEAD = 12 };

typedef int64_t __attribute__((aligned(1), may_alias)) Index;

/* The sums are `vectors` vectors of `lanes` elements, and stay in registers. */
static ALWAYS_INLINE void add_strip(char *out, const char *table, int64_t row_bytes,
                                    const Index *indices, int64_t count, int vectors,
                                    int64_t lanes) {
    vf32 sums[STRIP];
    UNROLLED for (int64_t j = 0; j < vectors; j++) {
        sums[j] = v_load_partial(out + j * VECTOR_BYTES, lanes);
    }
    for (int64_t i = 0; i < count; i++) {
        const char *row = table + indices[i] * row_bytes;
        const char *later = table + indices[min_i64(i + AHEAD, count - 1)] * row_bytes;
        UNROLLED for (int64_t j = 0; j < vectors; j++) {
            if (j * VECTOR_BYTES % CACHE_LINE_BYTES == 0) {
                v_prefetch(later, j * VECTOR_BYTES);
            }
            sums[j] += vectors > 1 ? v_load(row + j * VECTOR_BYTES) : v_load_partial(row, lanes);
        }
    }
    UNROLLED for (int64_t j = 0; j < vectors; j++) {
        v_store_partial(out + j * VECTOR_BYTES, sums[j], lanes);
    }
}

static void add_rows(void *out, const void *table, int64_t width, const void *indices,
                     int64_t count) {
    const int64_t size = sizeof(float), strip = (int64_t)STRIP * LANES;
    int64_t at = 0;
    for (; at + strip <= width; at += strip) {
        add_strip((char *)out + at * size, (const char *)table + at * size, width * size, indices,
                  count, STRIP, LANES);
    }
    for (; at < width; at += LANES) {
        add_strip((char *)out + at * size, (const char *)table + at * size, width * size, indices,
                  count, 1, min_i64(LANES, width - at));
    }
}

const BagKernels PER_ISA(bag_kernels) = {add_rows};
