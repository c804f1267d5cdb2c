#include "comm/probe.h"

#include <string.h>

enum { HOPS_IN_TEXT = 4 };

_Static_assert(sizeof(Probe) <= 16 << 10, "it must fit in the smallest piece");

static Party hop_of(const Exchange *exchange, int rank, const char *comm_name, int device) {
    Party hop = exchange_party(exchange);
    size_t length = strlen(hop.request);
    snprintf(hop.request + length, sizeof hop.request - length,
             " (device %d, %.32s) waits for rank %d", device, comm_name, rank);
    return hop;
}

void probe_send(const Probe *probe, const Exchange *exchange, const char *comm_name, int device) {
    Communicator *communicator = exchange->communicator;
    for (int rank = 0; exchange->state == EXCHANGE_ASKED && rank < communicator->size; rank++) {
        Peer *peer = &communicator->peers[rank];
        Channel *channel = &peer->to[LANE_PROBE];
        if (!exchange_needs(exchange, rank) || !channel_has_room(channel)) {
            continue;
        }
        Probe next = *probe;
        next.kind = exchange->operation.kind;
        next.number = peer->to[request_lane(exchange->operation.kind)].position;
        if (next.hop_count < MAX_PARTIES) {
            next.hops[next.hop_count] = hop_of(exchange, rank, comm_name, device);
        }
        next.hop_count++;
        memcpy(channel_slot(channel), &next, sizeof next);
        channel_push_piece(channel, sizeof next);
    }
}

bool probe_receive(Communicator *communicator, int sender, Probe *probe) {
    Channel *channel = &communicator->peers[sender].from[LANE_PROBE];
    if (!channel_has_slot(channel)) {
        return false;
    }
    memcpy(probe, channel_slot(channel), sizeof *probe);
    channel_pop(channel);
    return true;
}

Operation probe_wanted(const Probe *probe, int sender) {
    OperationKind kind = probe->kind == SEND ? RECEIVE : probe->kind == RECEIVE ? SEND : BARRIER;
    return (Operation){kind, .root = sender};
}

bool probe_is_answered(const Probe *probe, const Communicator *communicator, int sender) {
    Lane lane = request_lane(probe_wanted(probe, sender).kind);
    return communicator->peers[sender].to[lane].position + 1 != probe->number;
}

static void add_hop(const Party *hop, Verdict *verdict) {
    bool is_in[MAX_RANKS];
    for (int rank = 0; rank < MAX_RANKS; rank++) {
        is_in[rank] = hop->ranks[rank / 8] >> rank % 8 & 1;
    }
    verdict_add_ranks(verdict, is_in, MAX_RANKS);
    verdict_add(verdict, "'s %.*s; ", (int)sizeof hop->request - 1, hop->request);
}

void probe_explain_ring(const Probe *probe, Verdict *verdict) {
    Verdict ring;
    verdict_begin(&ring, VERDICT_MISMATCH);
    verdict_add(&ring, "the ranks wait for each other in a ring: ");
    for (uint32_t i = 0; i < probe->hop_count && i < MAX_PARTIES; i++) {
        verdict_add_party(&ring, &probe->hops[i]);
        if (i < HOPS_IN_TEXT) {
            add_hop(&probe->hops[i], &ring);
        }
    }
    if (probe->hop_count > HOPS_IN_TEXT) {
        verdict_add(&ring, "and so on, through %u more; ", probe->hop_count - HOPS_IN_TEXT);
    }
    verdict_add(&ring, probe->lacks_call
                           ? "queue the calls that other ranks wait for before synchronising or "
                             "exiting, in the same order on every rank"
                           : "make the calls in the same order on every rank, and put sends and "
                             "receives that cross in one batch or group");
    ring.mistake.identity = probe->origin;
    verdict_receive(verdict, &ring); /* other processes wrote parts of it */
}
