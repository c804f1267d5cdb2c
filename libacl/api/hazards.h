/* Memory that an operator's arguments share. `uses` has the bytes of each binding. */
#pragma once

#include "api/executor.h"

/* For OVERLAP_STATISTICS, before any other check. Outputs that overlap cannot be read back, so a
 * caller that passes them has no use for them: llama.cpp sizes GroupNorm's in bytes for elements.
 * Left unwritten, they harm nothing beside them, and the checker reports a later use. */
void hazards_drop_statistics(Executor *executor);

/* Before planning: refuses outputs that overlap themselves or each other, and has inputs that
 * overlap an output copied first, so that the result is as if they did not. */
Status hazards_resolve(Executor *executor, const MemoryUse *uses);

/* At a launch: refuses overlaps that the plan does not allow for. The last use is the workspace. */
Status hazards_check_launch(const Executor *executor, const MemoryUse *uses);
