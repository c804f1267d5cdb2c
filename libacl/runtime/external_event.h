/* What an external event has besides a plain one's records: a gate, which a record opens and a
 * reset shuts. These need the runtime's lock, unless they say otherwise. */
#pragma once

#include "runtime/gate.h"

/* A zeroed one is that of an event that is not external. */
typedef struct External {
    Gate *gate;
    bool is_in_graph; /* a graph records or resets it, so its plain record may be out of date */
} External;

Status external_start(External *external);

/* Under any lock. */
void external_end(External *external);

typedef enum ExternalCall { EXTERNAL_RECORD, EXTERNAL_RESET, EXTERNAL_WAIT } ExternalCall;

/* Queues the call, or captures it. */
Status external_submit(External *external, Stream *stream, ExternalCall what);

/* For the host's questions, which a record in a graph cannot answer. */
Status external_require_outside_graph(const External *external, const char *argument,
                                      aclrtEvent handle);
