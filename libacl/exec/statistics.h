/* OVERLAP_STATISTICS: the one overlap of outputs that is not refused.
 *
 * llama.cpp sizes GroupNorm's mean and rstd in bytes for elements, and never reads them. The second
 * then begins a quarter of the way into the first, and both may run on into the workspace or past
 * their allocation. They are computed in the workspace, and last of all written in turn, as far as
 * the allocation goes. */
#pragma once

#include "exec/executor.h"

typedef struct DivertedStatistics {
    Tensor *results[2]; /* what the plan gets in their place */
    int64_t count;      /* of each; 0 if the call has no such pair */
} DivertedStatistics;

/* Before any other check or plan. */
Status statistics_divert(Executor *executor, DivertedStatistics *diverted);

/* After the operator's plan. */
Status statistics_write(Executor *executor, const DivertedStatistics *diverted);
