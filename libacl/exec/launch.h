/* The second phase, for every interface. */
#pragma once

#include "exec/executor.h"

/* Queues the plan with the present addresses. The launch holds all that it needs. */
Status executor_launch(Executor *executor, void *workspace, uint64_t workspace_size,
                       aclrtStream stream);

/* For an interface whose caller gives no workspace. Once an executor, which then owns one. */
Status executor_launch_with_own_workspace(Executor *executor, aclrtStream stream);

/* For a step of one item in a plan that runs user code: the launch that this thread is running. A
 * reference to it keeps all of its memory mapped. */
Object *executor_running_launch(void);
