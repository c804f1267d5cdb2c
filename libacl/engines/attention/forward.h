/* The forward step of training, which saves the softmax's statistics. */
#pragma once

#include "engines/attention/problem.h"

/* Declares `out`. `maxima` and `sums` are declared already. */
Status plan_forward(Plan *plan, const Problem *problem, const Tensor *maxima, const Tensor *sums,
                    Tensor *out);

/* The most scratch that a thread needs with heads of these sizes, whatever the lengths. */
Status largest_forward_scratch(Problem problem, int64_t *bytes);
