/* What ranks tell each other of an operation, so that none uses another's data unless all asked for
 * the same. Each sends one to every rank that takes part, itself included. */
#pragma once

#include "comm/operation.h"
#include "comm/segment.h"
#include "comm/verdict.h"

/* One that was received may hold anything. */
typedef struct Request {
    uint32_t kind, dtype, combiner;
    int32_t root;
    int64_t count, width;

    /* Where counts vary: the elements for the addressee, and those expected from it. */
    int64_t gives, expects;

    /* Where counts vary: a checksum of all that the sender gives, less one of all that it expects.
     * These add up to 0 if every pair of ranks agrees, which any rank can then tell. */
    uint64_t balance;
} Request;

/* What is in a slot. Only a rank that is being checked writes `site`, which otherwise stays zero.
 */
typedef struct RequestSlot {
    Request request;
    PackedSite site;
} RequestSlot;

static inline Lane request_lane(OperationKind kind) {
    return kind == SEND      ? LANE_SEND_REQUEST
           : kind == RECEIVE ? LANE_RECEIVE_REQUEST
                             : LANE_COLLECTIVE_REQUEST;
}

/* The request of `rank`, of `size`, without what depends on the addressee. */
Request request_create(const Operation *operation, int rank, int size);

void request_address(Request *request, const Operation *operation, int addressee);

/* Whether two requests are for the same operation. This does not look at varying counts. */
bool requests_match(const Request *own, const Request *other);

/* The same for varying counts, when each is addressed to the other's sender. */
bool requests_match_in_counts(const Request *own, const Request *other);

/* Adds such as "HcclReduce of 8 float32 by sum, with root 0". */
void request_describe(const Request *request, Verdict *verdict);

/* `rank`, with that description. */
Party request_party(const RequestSlot *slot, int rank);
