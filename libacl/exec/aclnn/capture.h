/* Turns the handles given to GetWorkspaceSize into a plan's arguments. */
#pragma once

#include "exec/executor.h"

/* Checks each argument against its parameter and replaces it by a copy that a new executor owns.
 * `*executor` may be set on failure too, and is the caller's to release. */
Status capture_arguments(const Operator *op, Argument *arguments, Executor **executor);
