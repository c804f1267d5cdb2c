/* atb::Context, which says on which stream operations run. */
#pragma once

#include "exec/atb/objects.h"

typedef struct AtbContext AtbContext;

extern const AtbClass atb_context_class;

/* The one that this thread set last, if it has set one: torch_npu's threads share a context. */
Status atb_context_stream(AtbContext *context, aclrtStream *stream);
