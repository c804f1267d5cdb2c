/* The forward step of training, which saves the softmax's statistics. */
#pragma once

#include "engines/attention/problem.h"

/* Declares `out`. `maxima` and `sums` are declared already. */
Status plan_forward(Plan *plan, const Problem *problem, const Tensor *maxima, const Tensor *sums,
                    Tensor *out);
