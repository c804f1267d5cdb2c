/* Collectives on tensors of any strides, and the checks that this family's operators share. */
#pragma once

#include "plan/collective.h"
#include "plan/options.h"

/* `to`, which plan_output has declared, gets what the ranks' `from` give. They may differ in type,
 * and the ranks exchange that of `from`. A sum overwrites `from`, which must be a temporary. */
Status plan_exchange(Plan *plan, const Group *group, CollectiveKind kind, const Tensor *from,
                     Tensor *to);

/* `all` gets the ranks' `own`, joined along the first axis. */
Status plan_all_gather(Plan *plan, const Group *group, const Tensor *own, Tensor *all);

/* Each rank has a matrix of numbers, with a row for each rank. The launch fails unless row r of
 * `expected` is what rank r has in this rank's row of `offered`. `what` must be a literal. */
Status plan_agreement(Plan *plan, const Group *group, const Tensor *offered, const Tensor *expected,
                      const char *what);

/* The first rows of `to` get `from`, and the rest zeros. `to` may be null. */
Status plan_padded_copy(Plan *plan, const Tensor *from, const Tensor *to);

/* For an output that has no value in this call: it is null, or has the shape [0]. */
Status plan_no_output(Plan *plan, Tensor *out, DType dtype);

/* Refuses another size than the group's. */
Status require_group_size(const Group *group, int64_t given, const char *name);

/* Which of a chip's engines carries the data. Null passes. */
Status check_comm_mode(const char *mode);
