/* Layouts by their letters: B batch, N heads, S or T rows, D a head's size, and H for N and D. */
#pragma once

#include "plan/plan.h"

/* `view` is [B, N, rows, D], with a batch of 1 if the layout has none. `heads` is positive, and is
 * the argument `heads_name`. A null tensor gives a zeroed view. */
Status view_by_letters(const Tensor *tensor, const char *letters, int64_t heads,
                       const char *heads_name, Tensor *view);

/* From [B, N, rows, D]. */
Shape shape_by_letters(const char *letters, const int64_t dims[4]);

/* Null for a zeroed view. */
static inline const Tensor *if_present(const Tensor *view) {
    return view->rank > 0 ? view : NULL;
}
