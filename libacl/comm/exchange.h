/* One rank's share of one operation, as it runs: the ranks compare their requests, and the flows
 * move the data. Nothing here waits.
 *
 * Exchanges that use the same lanes must run one after another: a communicator's collectives, its
 * sends to one rank, and its receives from one rank. */
#pragma once

#include "base/arena.h"
#include "comm/communicator.h"
#include "comm/flow.h"
#include "comm/request.h"

typedef struct Exchange {
    Communicator *communicator;
    Operation operation;
    Request request;
    Flow *flows;
    CombineKernel *combine;
    const PackedSite *site; /* of the call; to be set after exchange_prepare, if checking */

    enum { EXCHANGE_NEW, EXCHANGE_ASKED, EXCHANGE_AGREED, EXCHANGE_DONE } state;
    int64_t disagrees_since; /* clock_ns, or 0 */
} Exchange;

/* Whether operations may reduce elements of this type. */
bool exchange_can_reduce(DType dtype);

/* The operation's parts must last as long as the exchange. */
Status exchange_prepare(Exchange *exchange, Communicator *communicator, const Operation *operation,
                        Arena *arena);

/* Makes it new again, to run once more. */
void exchange_rewind(Exchange *exchange);

/* Does a little of what can be done now, and says whether there was any. */
bool exchange_advance(Exchange *exchange);

/* Whether it cannot finish unless `rank` does more. */
bool exchange_needs(const Exchange *exchange, int rank);

/* This rank, with its request and its line. */
Party exchange_party(const Exchange *exchange);

/* For one that has not advanced for `stalled_ns`: null if it may yet finish. Otherwise the
 * communicator is broken, for the reason that this gives. For `probes`, see communicator_has_lost.
 */
const Verdict *exchange_examine(Exchange *exchange, int64_t stalled_ns, bool probes);

/* Tells the other ranks that it will not be finished. `reason` follows "since". */
const Verdict *exchange_abandon(const Exchange *exchange, const char *reason);
