/* Running sums and products. Floats are accumulated in 64 bits. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

enum { SCAN_MAX_COLUMNS = 512 };

/* Scans down each column of `blocks` adjacent blocks. Rows are `stride` elements apart on both
 * sides. `to` may equal `from`, and neither needs any alignment. */
typedef void ScanFunction(int64_t blocks, int64_t rows, int64_t columns, int64_t stride, void *to,
                          const void *from);

typedef struct ScanKernel {
    ScanFunction *by_dtype[DT_COUNT]; /* for bytes, int32, int64, float32, float64 and complex128 */
} ScanKernel;

#define SCAN_KERNEL(name) KERNELS(ScanKernel, scan_##name)
