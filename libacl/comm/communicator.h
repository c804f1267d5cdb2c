/* One rank's end of a communicator: its channels to each rank, and whether it still works. */
#pragma once

#include "comm/pump.h"
#include "comm/root_info.h"
#include "comm/segment.h"
#include "settings/settings.h"

/* Another rank, or this one. */
typedef struct Peer {
    int host;   /* numbered from 0, in the order of their first ranks */
    int member; /* its place among the ranks of that host */
    Channel to[LANES_IN_LINK], from[LANES_IN_LINK];
} Peer;

/* The ranks on one host, in order. */
typedef struct Host {
    int count;
    int *ranks;
} Host;

typedef struct Communicator {
    int rank, size;
    Key key;
    Timeouts timeouts;
    int host_count;
    Host *hosts;
    Segment segment;
    Pump *pump; /* null if there is one host */

    /* The program has destroyed it, so queued work should not wait long. */
    atomic_bool is_closing;

    Lock judging;
    atomic_bool has_verdict;
    Verdict verdict;

    Peer peers[];
} Communicator;

/* How a wait learns that its caller no longer wants it. */
typedef bool IsCancelled(void);

/* A wait asks that, and looks for dead ranks, this often. */
enum { POLL_NS = 50 * 1000 * 1000 };

/* Makes one that has not joined yet. `hosts` has a number below `size` for each rank, which is the
 * same for those on one host; null puts them all on one. */
Status communicator_create(const Key *key, int rank, int size, const int *hosts,
                           Communicator **communicator);

/* Maps the segment in `file`, and sets up the channels to this host's ranks. */
Status communicator_enter(Communicator *communicator, int file);

/* Leaves, and frees it. */
void communicator_destroy(Communicator *communicator);

static inline const Peer *communicator_self(const Communicator *communicator) {
    return &communicator->peers[communicator->rank];
}

static inline const Host *communicator_host(const Communicator *communicator) {
    return &communicator->hosts[communicator_self(communicator)->host];
}

static inline bool communicator_is_remote(const Communicator *communicator, int rank) {
    return communicator->peers[rank].host != communicator_self(communicator)->host;
}

static inline Bell *communicator_bell(const Communicator *communicator) {
    return &communicator->segment.roster->members[communicator_self(communicator)->member].bell;
}

/* How many processes on this host take part. */
int communicator_local_processes(const Communicator *communicator);

/* Ends it for every rank, unless it has ended. Gives the verdict that stands. */
const Verdict *communicator_break(Communicator *communicator, const Verdict *verdict);

/* The verdict that stands, or null while it works. */
const Verdict *communicator_verdict(Communicator *communicator);

/* Whether `rank` has joined and is no longer there; `verdict` then begins to say so. A death costs
 * a system call to see, so it is looked for only if `probes`. */
bool communicator_has_lost(const Communicator *communicator, int rank, bool probes,
                           Verdict *verdict);
