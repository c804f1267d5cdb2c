/* Limits each token to its best groups of experts. */
#pragma once

#include "plan/plan.h"

typedef struct GroupChoice {
    int64_t groups, kept;
    int64_t summed; /* a group's score is the sum of so many of its best */
    double filler;  /* for the experts of the other groups */
} GroupChoice;

/* `scores` is [tokens, experts], and `out` gets its shape. They may be the same view. The caller
 * has checked that `groups` divides the experts, and that the other counts are from 1 to what there
 * is. Of groups with equal scores, the first wins. */
Status plan_best_groups(Plan *plan, const Tensor *scores, GroupChoice choice, Tensor *out);
