/* Runs a line kernel (engines/lines/kernel.h) on contiguous operands. */
#pragma once

#include "engines/lines/kernel.h"
#include "plan/plan.h"

enum { LINE_MAX_OPERANDS = 12 };

typedef struct LineJob {
    const LineKernel *kernel;
    DType dtype;
    Lines lines;
    int64_t chunk; /* the rows in an item, for a kernel that takes several; or 0 */
    int64_t cost;  /* of an element */
    const void *options;
    size_t options_size;
    StepAccess operands[LINE_MAX_OPERANDS]; /* of views; zeroed if absent */
} LineJob;

Status plan_lines(Plan *plan, const LineJob *job);

/* The lines that span the axes from `begin` to below `end`. */
Lines lines_along(const Shape *shape, int begin, int end);

/* The type that line kernels compute in. */
static inline DType line_real_dtype(DType dtype) {
    return dtype == DT_F64 ? DT_F64 : DT_F32;
}
