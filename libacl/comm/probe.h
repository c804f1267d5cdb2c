/* What a rank whose exchange is stalled sends to the ranks that have not come to it. Each passes it
 * on if its own operation is behind a stalled one, so a probe that returns has found a ring.
 *
 * One thread at a time may send and receive a communicator's probes. */
#pragma once

#include "comm/exchange.h"

/* One that was received may hold anything. */
typedef struct Probe {
    uint64_t origin; /* the stall that first sent it */
    uint32_t round;  /* it sends one after another, from 1 */

    /* The latest sender's operation, and how many it has asked for on that lane. */
    uint32_t kind, number;

    uint8_t lacks_call;  /* on the way was a program that waits, and has not queued its part */
    uint8_t is_doubtful; /* another of its threads may yet do so */
    uint8_t must_fail;   /* even then, since a rank on the way is being checked or is exiting */

    uint32_t hop_count;
    Party hops[MAX_PARTIES]; /* the first ones */
} Probe;

/* Adds this exchange as a hop, and sends it to each rank that has not come and has room for it. */
void probe_send(const Probe *probe, const Exchange *exchange, const char *comm_name, int device);

/* False if none has come. */
bool probe_receive(Communicator *communicator, int sender, Probe *probe);

/* The operation of the receiver's that the sender waits for. Only its kind and root are set. */
Operation probe_wanted(const Probe *probe, int sender);

/* Whether this rank has begun that operation. None on its lane may be running on another thread. */
bool probe_is_answered(const Probe *probe, const Communicator *communicator, int sender);

/* For one that has returned. The mistake's identity is the probe's origin. */
void probe_explain_ring(const Probe *probe, Verdict *verdict);
