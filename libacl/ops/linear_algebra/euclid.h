/* Euclidean distances between many long rows, from their differences in float32. */
#pragma once

#include "plan/plan.h"

bool suits_euclid(const Tensor *x2, double p);

/* x1 and x2 have the same batch axes. `out` is declared, and is not empty. */
Status plan_euclid_distances(Plan *plan, const Tensor *x1, const Tensor *x2, Tensor *out);
Status plan_euclid_gradient(Plan *plan, const Tensor *x1, const Tensor *x2, const Tensor *grad,
                            const Tensor *distances, Tensor *out);
