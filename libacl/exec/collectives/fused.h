/* The collectives among an operator's steps: see plan/collective.h. */
#pragma once

#include "exec/executor.h"
#include "plan/collective.h"
#include "runtime/task.h"

/* For Plan.find_group. It makes the executor joint. An executor does not keep its communicators
 * alive; only its launches do. */
Status fused_find_group(Plan *plan, const char *name, const char *argument, Group *group);

/* One launch's communicators, and its collectives with their addresses. */
typedef struct Fused Fused;

/* Sets the task's sequences, given its uses. `fused` is to be destroyed even if this fails. */
Status fused_create(const Plan *plan, char *const *bases, aclrtStream stream, JointTask *task,
                    Fused **fused);

/* As plan_run. A failure is told to the ranks that would wait for this one. */
Status fused_run(Fused *fused, const Plan *plan, char **bases);

/* Tells them that it will not run. */
void fused_abandon(Fused *fused, const char *reason);

/* Adds details to the slice that is being traced. */
void fused_describe(const Fused *fused);

/* Takes null. */
void fused_destroy(Fused *fused);
