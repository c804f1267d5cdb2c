/* Large fills with zero that leave untouched memory untouched, so that it takes no RAM. Memory that
 * is in RAM is written: giving it back would make its next use pay more than the fill saves. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { ZEROS_CHUNK = 2 << 20, ZEROS_LEAST_BYTES = 16 << 20 };

/* Chunks are aligned in memory, so the first and the last may be partial or empty. */
static inline int64_t zeros_chunk_count(size_t size) {
    return (int64_t)(size / ZEROS_CHUNK) + 2;
}

typedef void ZeroWriter(char *to, size_t size);

/* Clears chunks [begin, end) of any memory, with `write` where that is needed. */
void zeros_fill(char *memory, size_t size, int64_t begin, int64_t end, ZeroWriter *write);
