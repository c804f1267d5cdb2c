/* What a plan's steps declared about the caller's tensors. */
#pragma once

#include "exec/executor.h"

/* Finishes the plan, checks that its steps stay within the bindings and write no input, and sets
 * how each binding is used. */
Status declarations_apply(Executor *executor);
