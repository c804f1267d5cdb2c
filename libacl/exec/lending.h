/* Small workspaces that the library finds itself, for as long as a plan runs.
 *
 * A framework makes a tensor for each workspace, which takes longer than a small operator does. */
#pragma once

#include "exec/executor.h"

/* Turns this on, for the process. The checker and a chosen chip judge the program's workspaces, so
 * under them it stays off. Only torch_npu's adapter calls it. */
__attribute__((visibility("default"))) void pyacl_private_lend_workspaces(void);
void lending_start(void);

/* Whether the planned executor can do without the caller's workspace. */
bool lending_suits(const Executor *executor);

/* As plan_run, and fills in the workspace's base. */
Status lending_run(const Plan *plan, char **bases);
