/* Kernels that fold each line of a contiguous tensor, and then rewrite it while it is in cache. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

/* With one column, line i starts at i * spacing and is `runs` runs of `length` elements, `pitch`
 * apart. Otherwise the tensor is [any, length, columns] and the lines go along its middle axis. */
typedef struct Lines {
    int64_t count, length, columns;
    int64_t spacing, runs, pitch;
} Lines;

/* An item is one line, or with several columns `lanes` neighbours. Absent operands are null. */
typedef void LineFunction(const Lines *lines, const void *options, void *const *operands,
                          int64_t begin, int64_t end);

typedef struct LineKernel {
    int lanes;
    LineFunction *forms[DT_COUNT];
} LineKernel;

/* For float16, bfloat16, float32 or float64. */
#define LINE_KERNEL(name, dtype) \
    ((dtype) == DT_F64 ? KERNELS(LineKernel, lines_f64_##name) : KERNELS(LineKernel, lines_##name))
