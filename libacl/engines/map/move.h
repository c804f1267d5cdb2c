/* Kernels that move and convert elements. No pointer needs any alignment. */
#pragma once

#include "engines/map/kernel.h"

/* Copies rows x columns elements. Strides count bytes; the source's may be zero or negative, and
 * may overlap itself. The two sides do not overlap each other. */
typedef void CopyTile(int64_t rows, int64_t columns, char *to, int64_t to_row, int64_t to_column,
                      const char *from, int64_t from_row, int64_t from_column);

typedef struct CopyKernels {
    /* Indexed by log2 of the element size, 1 to 16 bytes. Each has vector paths for contiguous
     * rows, for broadcasts and for transposes. */
    CopyTile *tile[5];

    /* memcpy that writes past the caches. Call `stream_fence` before others read the result. */
    void (*stream)(void *to, const void *from, int64_t bytes);
    void (*stream_fence)(void);
} CopyKernels;

#define COPY_KERNELS() KERNELS(CopyKernels, copy_kernels)

typedef struct ConvertKernels {
    /* [from][to], as PyTorch casts, for all pairs of different types up to DT_C128 or of float8.
     * Conversions from and to the half types and float8 pass through float32. */
    MapFunction *convert[DT_COUNT][DT_COUNT];
} ConvertKernels;

#define CONVERT_KERNELS() KERNELS(ConvertKernels, convert_kernels)
