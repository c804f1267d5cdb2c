/* Operators whose operands are on another device than their stream. */
#pragma once

#include "exec/executor.h"
#include "runtime/task.h"

/* For planning: as memory_check on the bindings' uses, and applies the guard on mixed devices. */
Status peer_operands_check(const Executor *executor, MemoryUse *uses);

/* As stream_submit, for a launch whose first uses are the executor's bindings. It refuses operands
 * that the stream's device may not use. */
Status peer_operands_submit(const Executor *executor, aclrtStream stream, Task *launch);
