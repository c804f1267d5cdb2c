#include "comm/communicator.h"

#include "base/alloc.h"

/* A round of pieces to and from every rank should stay in a core's own cache. */
static int32_t piece_bytes_for(int size) {
    return size <= 8 ? MAX_PIECE_BYTES : 16 << 10;
}

/* `ranks` has room for all. */
static void place_ranks(Communicator *communicator, const int *hosts, int *ranks) {
    for (int rank = 0; rank < communicator->size; rank++) {
        communicator->peers[rank].host = -1;
    }
    for (int first = 0; first < communicator->size; first++) {
        if (communicator->peers[first].host >= 0) {
            continue;
        }
        Host *host = &communicator->hosts[communicator->host_count];
        host->ranks = ranks;
        for (int rank = first; rank < communicator->size; rank++) {
            if (hosts == NULL || hosts[rank] == hosts[first]) {
                communicator->peers[rank].host = communicator->host_count;
                communicator->peers[rank].member = host->count++;
                *ranks++ = rank;
            }
        }
        communicator->host_count++;
    }
}

Status communicator_create(const Key *key, int rank, int size, const int *hosts,
                           Communicator **communicator) {
    Timeouts timeouts;
    TRY(settings_read_timeouts(&timeouts));
    Communicator *made =
        alloc_zeroed(1, sizeof *made + size * (sizeof(Peer) + sizeof(Host) + sizeof(int)));
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    made->rank = rank;
    made->size = size;
    made->key = *key;
    made->timeouts = timeouts;
    made->hosts = (Host *)(made->peers + size);
    place_ranks(made, hosts, (int *)(made->hosts + size));
    made->segment.member_count = communicator_host(made)->count;
    made->segment.piece_bytes = piece_bytes_for(size);
    *communicator = made;
    return ACL_SUCCESS;
}

Status communicator_enter(Communicator *communicator, int file) {
    Segment *segment = &communicator->segment;
    int own = communicator_self(communicator)->member;
    TRY(segment_enter(segment, file, own));
    for (int member = 0; member < segment->member_count; member++) {
        int rank = communicator_host(communicator)->ranks[member];
        Peer *peer = &communicator->peers[rank];
        Bell *bell = &segment->roster->members[member].bell;
        char *out = segment_link(segment, own, member), *in = segment_link(segment, member, own);
        for (Lane lane = 0; lane < LANES_IN_LINK; lane++) {
            peer->to[lane] = link_channel(out, lane, segment->piece_bytes, bell, rank);
            peer->from[lane] = link_channel(in, lane, segment->piece_bytes, bell, rank);
        }
    }
    return ACL_SUCCESS;
}

void communicator_destroy(Communicator *communicator) {
    pump_destroy(communicator->pump);
    segment_leave(&communicator->segment, communicator_self(communicator)->member);
    alloc_free(communicator);
}

int communicator_local_processes(const Communicator *communicator) {
    const Member *members = communicator->segment.roster->members;
    int count = 0;
    for (int member = 0; member < communicator->segment.member_count; member++) {
        int earlier = 0;
        while (earlier < member && members[earlier].process != members[member].process) {
            earlier++;
        }
        count += earlier == member;
    }
    return count;
}

/* `own` is null if another rank has judged already. */
static void settle(Communicator *communicator, const Verdict *own) {
    Roster *roster = communicator->segment.roster;
    unsigned judge = own != NULL ? 0 : roster->judge;
    if (own != NULL) {
        int member = communicator_self(communicator)->member;
        roster->members[member].verdict = *own;
        if (atomic_compare_exchange_strong(&roster->judge, &judge, member + 1)) {
            communicator->verdict = *own;
            return;
        }
    }
    unsigned member = (judge - 1) % (unsigned)communicator->segment.member_count;
    verdict_receive(&communicator->verdict, &roster->members[member].verdict);
}

static const Verdict *verdict_of_other_hosts(const Communicator *communicator) {
    return communicator->pump != NULL ? pump_verdict(communicator->pump) : NULL;
}

const Verdict *communicator_break(Communicator *communicator, const Verdict *verdict) {
    lock_acquire(&communicator->judging);
    if (!communicator->has_verdict) {
        const Verdict *arrived = verdict_of_other_hosts(communicator);
        settle(communicator, arrived != NULL ? arrived : verdict);
        communicator->has_verdict = true;
        if (communicator->pump != NULL) {
            pump_announce(communicator->pump, &communicator->verdict);
        }
        segment_ring_all(&communicator->segment);
    }
    lock_release(&communicator->judging);
    return &communicator->verdict;
}

const Verdict *communicator_verdict(Communicator *communicator) {
    return communicator->has_verdict || communicator->segment.roster->judge != 0 ||
                   verdict_of_other_hosts(communicator) != NULL
               ? communicator_break(communicator, NULL)
               : NULL;
}

bool communicator_has_lost(const Communicator *communicator, int rank, bool probes,
                           Verdict *verdict) {
    if (rank == communicator->rank) {
        return false;
    }
    if (communicator_is_remote(communicator, rank)) {
        return pump_has_lost(communicator->pump, rank, verdict);
    }
    int index = communicator->peers[rank].member;
    const Member *member = &communicator->segment.roster->members[index];
    bool is_unlocked = probes && member->presence != MEMBER_ABSENT &&
                       segment_has_lost(&communicator->segment, index);
    bool has_left = member->presence == MEMBER_LEFT;
    if (has_left || is_unlocked) {
        verdict_begin(verdict, VERDICT_LOST);
        verdict_add(verdict, "rank %d (process %d) %s", rank, member->process,
                    has_left ? "left the communicator" : "died, or ended without leaving,");
    }
    return has_left || is_unlocked;
}
