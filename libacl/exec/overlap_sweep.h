/* Among many tensors, the pairs that may share a byte of an output. */
#pragma once

#include "exec/executor.h"

typedef Status PairVisitor(const void *context, int64_t i, int64_t j);

/* Visits each such pair of bindings, perhaps twice, and some that turn out to be apart. The time is
 * n log n unless the views' strides have nothing in common. Stops at the first failure. */
Status overlap_sweep(const Executor *executor, const MemoryUse *uses, PairVisitor *visit,
                     const void *context);
