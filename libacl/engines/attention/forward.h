/* The forward step, which training and inference share. */
#pragma once

#include "engines/attention/problem.h"

/* Declares `out`. `maxima` and `sums` are both null, or both declared. */
Status plan_forward(Plan *plan, const Problem *problem, const Tensor *maxima, const Tensor *sums,
                    Tensor *out);
