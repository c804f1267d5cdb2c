/* Matches a call's operands and attributes to its type's parameters. */
#pragma once

#include "exec/aclop/call.h"
#include "exec/executor.h"

/* Whether the type takes this many inputs and outputs. It needs no more of `call` than that. */
Status single_check_counts(const SingleCall *call);

/* Fills `arguments`, one a parameter, and binds the device tensors to `executor`. */
Status single_capture(const SingleCall *given, Executor *executor, Argument *arguments);
