/* The first phase, for every interface that has bound its arguments to an executor. */
#pragma once

#include "exec/executor.h"

/* Checks the bound views, and runs the operator's plan function. */
Status executor_plan(Executor *executor, const Argument *arguments);
