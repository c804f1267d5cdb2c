/* Holds a call of a single operator against the chip's limits. */
#pragma once

#include "chips/limits.h"
#include "exec/aclop/call.h"

/* Only while `judging`. Tensors are judged as they were described. The other arguments are judged
 * only if they could be read: `captured` is null otherwise. */
Status single_judge(Arena *arena, const SingleCall *call, const Argument *captured);
