/* A mistake that several ranks made together. Call nothing here unless `checking` is set. */
#pragma once

#include "check/check.h"
#include "check/sites/packed_site.h"

enum { MAX_PARTIES = 8, PARTY_RANKS = 256 };

/* Ranks that asked for the same from the same line. It passes between processes. */
typedef struct Party {
    uint8_t ranks[PARTY_RANKS / 8]; /* a bit for each */
    char request[160];              /* begins with the call's name and a space */
    PackedSite site;
} Party;

/* Every rank that learns of a mistake reports all of it, so that one survivor is enough. */
typedef struct Mistake {
    uint64_t identity; /* by which those reports are known to be of one mistake */
    uint32_t party_count;
    Party parties[MAX_PARTIES];
} Mistake;

static inline void party_add_rank(Party *party, int rank) {
    party->ranks[(unsigned)rank % PARTY_RANKS / 8] |= 1 << (unsigned)rank % 8;
}

/* `mistake` may hold anything. `text` ends in "; " and the fix. */
void check_mismatch(const Mistake *mistake, const char *text);
