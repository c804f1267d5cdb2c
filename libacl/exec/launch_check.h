/* Describes a launch to the checker. */
#pragma once

#include "check/check.h"
#include "exec/executor.h"
#include "runtime/task.h"

/* One block, for alloc_free. */
typedef struct LaunchCheck LaunchCheck;

/* `uses` are the bindings' and then the workspace's, resolved. */
Status launch_check_create(const Executor *executor, const MemoryUse *uses, LaunchCheck **check,
                           Accesses **accesses);

/* Starts or stops watching the surroundings of its memory. `check` may be null. */
void launch_check_watch(LaunchCheck *check, bool starts);

/* Does run(task), and keeps the trail that the plan's followers leave. */
Status launch_check_follow(LaunchCheck *check, Status (*run)(Task *task), Task *task);

void launch_check_destroy(LaunchCheck *check);
