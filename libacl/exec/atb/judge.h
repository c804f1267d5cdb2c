/* Holds an ATB operation against the chip's limits. */
#pragma once

#include "chips/limits.h"
#include "exec/atb/structures.h"

/* Only while `judging`. Each of `given` that is passed as a tensor points to an AtbTensor. The
 * lengths on the host are judged only if they could be read: `captured` is null otherwise. */
Status atb_judge(const Operator *op, const Argument *given, const Argument *captured);
