/* Running exchanges to their end, on the calling thread. */
#pragma once

#include "comm/exchange.h"

/* Exchanges that use the same lanes, in their order. */
typedef struct Chain {
    Exchange *first, *end;
    Exchange *current; /* for the run */
} Chain;

/* The chains go on together. A failure breaks the communicator of every exchange that it leaves
 * unfinished, and has the status of a fault. */
Status batch_run(Chain *chains, size_t count, IsCancelled *is_cancelled);

/* As exchange_abandon, for all of a batch that will not be run. */
void batch_abandon(Chain *chains, size_t count, const char *reason);
