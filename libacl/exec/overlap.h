/* Memory that an operator's arguments share. `uses` has the bytes of each binding. */
#pragma once

#include "exec/executor.h"

/* Before planning: refuses outputs that overlap themselves or each other, and has inputs that
 * overlap an output copied first, so that the result is as if they did not. */
Status overlap_resolve(Executor *executor, const MemoryUse *uses);

/* At a launch: refuses overlaps that the plan does not allow for. The last use is the workspace. */
Status overlap_check_launch(const Executor *executor, const MemoryUse *uses);
