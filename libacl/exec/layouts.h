/* Gives a plan each argument in a layout that it has declared. A blocked tensor that it has not is
 * copied to the workspace as a strided one before the plan's steps, and an output is copied back
 * after them. Bounds, overlaps and the checker see a blocked tensor's whole storage. */
#pragma once

#include "exec/executor.h"

/* Refuses a label, such as NHWC, that contradicts what the operator takes the axes to be. */
Status layouts_check_label(const Operator *op, const Tensor *view);

/* These three are for an executor that `has_blocks`, in this order. */

/* Before bounds and overlaps are checked: points each blocked binding at its storage. */
Status layouts_bind_storages(Executor *executor);

/* Just before the operator's plan function, and just after it. */
Status layouts_stage(Executor *executor);
Status layouts_write_back(Executor *executor);

/* At a launch: refuses memory that may not hold what the plan takes it to, and keeps the record of
 * prepared weights true. */
Status layouts_check_launch(const Executor *executor, const MemoryUse *uses);
