/* The list of the ranks that have come with one root info, and of their hosts.
 *
 * A rank sends its entry again and again until the roll is complete or has a verdict. So each side
 * notices when the other goes, and every rank knows who is missing. Either may hold anything. */
#pragma once

#include "comm/operation.h"
#include "comm/root_info.h"
#include "comm/verdict.h"

typedef struct Entry {
    Key key;
    HostId host;
    uint64_t ticket; /* tells apart two that claim one rank */
    int32_t rank, size, process;
    Party party;
    NetAddress address; /* with no port until the rank knows that there are other hosts */
    Verdict verdict;    /* the rank's own, or the roll's sent back */
} Entry;

typedef struct RollCall {
    Verdict verdict;
    uint8_t is_complete, has_several_hosts;
    uint8_t needs_root;       /* the ranks cannot go on if the root's process ends now */
    uint8_t is_known_to_all;  /* its outcome is, to the ranks that are still there */
    int16_t hosts[MAX_RANKS]; /* the same for ranks on one host; -1 for one that has not come */
    NetAddress addresses[MAX_RANKS];
} RollCall;

typedef struct Seat {
    HostId host;
    uint64_t ticket;
    int32_t process;
    Party party;
    int64_t heard_at;
    bool knows_outcome;
} Seat;

typedef struct Roll {
    HostId root_host;
    int size, first_rank, count; /* all 0 until a rank has come */
    int largest_size;            /* that any rank gave, even one that was refused */
    RollCall call;
    Seat seats[MAX_RANKS];
} Roll;

void roll_begin(Roll *roll, const HostId *root_host);

/* `call` is then the answer. */
void roll_enter(Roll *roll, const Entry *entry, int64_t now);

/* Gives up on ranks that have gone quiet. */
void roll_review(Roll *roll, int64_t now);
