/* Finding ranks that wait for each other in a ring, across communicators and sends. */
#pragma once

#include "comm/batch.h"
#include "exec/collectives/comm.h"

/* As batch_run, for a stream's task. `comms` has one for each chain. While the batch is stalled, it
 * takes part in the search for rings, and fails if it is in one. */
Status rings_run_batch(Chain *chains, Comm *const *comms, size_t count);
