/* Keeps each device's overflow flag, for the chips that have one.
 *
 * An operator that computes raises it by a result that is NaN or +inf. Masks are made of -inf, so
 * that counts only if no input held it. Copies and fills raise nothing, unless a conversion makes
 * an infinity that its input lacked. */
#pragma once

#include "exec/executor.h"

/* As plan_run. `uses` are those of the executor's bindings. */
Status overflow_run_watched(const Executor *executor, const MemoryUse *uses, char **bases,
                            int device);
