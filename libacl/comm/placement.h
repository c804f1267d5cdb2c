/* The first step of joining: learning which ranks share a host, and where the others listen. */
#pragma once

#include "comm/applicant.h"
#include "comm/operation.h"

/* Zeroed, it has all the ranks on one host. */
typedef struct Placement {
    int hosts[MAX_RANKS]; /* the same for ranks on one host */
    NetAddress addresses[MAX_RANKS];
    Pump *pump; /* listening, if this rank has needed the network; the caller's even on failure */
} Placement;

/* Asks the root info's registrar. Without one, only ranks on the root's host can join. */
Status place_by_root_info(const RootInfo *info, const Attempt *attempt, Placement *placement);

/* Asks the other ranks through the parent. `ranks` are its numbers for them. */
Status place_within(const Communicator *parent, const Key *key, const uint32_t *ranks,
                    const Attempt *attempt, Placement *placement);
