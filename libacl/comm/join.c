#include "comm/join.h"

#include "base/alloc.h"
#include "base/descriptor.h"
#include "base/local_socket.h"
#include "base/output.h"
#include "base/thread.h"
#include "base/util.h"
#include "comm/placement.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    /* A caller that says nothing for so long is hung up on. A rank then calls again. */
    HELLO_NS = 1000 * 1000 * 1000,
    /* After refusing a rank, the leader stays so long to tell the ranks that are still to come. */
    LINGER_NS = 2 * 1000 * 1000 * 1000,
    RETRY_MICROSECONDS = 1000,
};

/* A rank sends this. The leader answers with a Verdict, and the segment unless that refuses. The
 * rank hangs up once it has entered. */
typedef struct Hello {
    Key key;
    int32_t rank, size, device, process;
    Party party;
} Hello;

typedef struct Joining {
    Communicator *communicator;
    const Attempt *attempt;
    Hello hello;
} Joining;

/* Waiting, for both roles */

static bool has_entered(const Communicator *communicator, int member) {
    return communicator->segment.roster->members[member].presence != MEMBER_ABSENT;
}

static bool must_give_up(const Joining *joining, Verdict *verdict) {
    const Communicator *communicator = joining->communicator;
    const Host *host = communicator_host(communicator);
    bool is_missing[MAX_RANKS] = {false};
    for (int member = 0; member < host->count; member++) {
        is_missing[host->ranks[member]] = communicator->segment.roster != NULL
                                              ? !has_entered(communicator, member)
                                              : host->ranks[member] != communicator->rank;
    }
    const Attempt *attempt = joining->attempt;
    for (int rank = 0; attempt->parent != NULL && rank < communicator->size; rank++) {
        if (is_missing[rank] &&
            communicator_has_lost(attempt->parent, (int)attempt->parent_ranks[rank], true,
                                  verdict)) {
            verdict_add(verdict, " while it was needed for a sub-communicator");
            return true;
        }
    }
    return attempt_is_over(attempt, is_missing, verdict);
}

/* For a rank that has entered. Null while there is still hope. */
static const Verdict *examine(const Joining *joining) {
    Communicator *communicator = joining->communicator;
    const Host *host = communicator_host(communicator);
    Verdict verdict;
    bool has_failed = must_give_up(joining, &verdict);
    for (int member = 0; member < host->count && !has_failed; member++) {
        has_failed = communicator_has_lost(communicator, host->ranks[member], true, &verdict);
        if (has_failed) {
            verdict_add(&verdict, " while the ranks were joining");
        }
    }
    /* Once all have joined, a rank may finish and leave before this one has noticed. */
    return has_failed && !communicator->segment.roster->is_complete
               ? communicator_break(communicator, &verdict)
               : communicator_verdict(communicator);
}

/* The leader */

typedef struct Leader {
    const Joining *joining;
    int file;
    int answered;
    int largest_size; /* that any of them gave */
    Hello *hellos;    /* by member; a size of 0 if it has not come */
} Leader;

/* Gives true. */
static bool blame(const Hello *first, const Hello *second, Verdict *verdict) {
    verdict_add_party(verdict, &first->party);
    verdict_add_party(verdict, &second->party);
    return true;
}

static bool refuses(const Leader *leader, const Hello *hello, Verdict *verdict) {
    const Communicator *communicator = leader->joining->communicator;
    verdict_begin(verdict, VERDICT_MISMATCH);
    if (hello->size != communicator->size) {
        verdict_add(verdict,
                    "rank %d says that there are %d ranks, but rank %d says %d; give all the same "
                    "nRanks",
                    communicator->rank, communicator->size, hello->rank, hello->size);
        return blame(&leader->joining->hello, hello, verdict);
    }
    if (hello->rank < 0 || hello->rank >= communicator->size ||
        communicator->peers[hello->rank].host != communicator_self(communicator)->host) {
        verdict_add(verdict, "process %d joined as rank %d, which is not one of this host's",
                    hello->process, hello->rank);
        return true;
    }
    for (int member = 0; member < communicator->segment.member_count; member++) {
        const Hello *other = &leader->hellos[member];
        if (other->size != 0 && other->rank == hello->rank) {
            verdict_add(verdict, "processes %d and %d both joined as rank %d; give each its own",
                        other->process, hello->process, hello->rank);
            return blame(other, hello, verdict);
        }
        if (other->size != 0 && other->device == hello->device) {
            verdict_add(verdict,
                        "ranks %d and %d are both on device %d; set a device of its own in each "
                        "rank, and make enough with pyacl run --devices %d",
                        (int)min_i64(other->rank, hello->rank),
                        (int)max_i64(other->rank, hello->rank), hello->device,
                        communicator->segment.member_count);
            return blame(other, hello, verdict);
        }
    }
    return false;
}

static void admit(Leader *leader, int caller, const Hello *hello) {
    Communicator *communicator = leader->joining->communicator;
    int member = communicator->peers[hello->rank].member;
    leader->hellos[member] = *hello;
    Verdict verdict = {.kind = VERDICT_NONE};
    bool is_sent = local_send(caller, &verdict, sizeof verdict, leader->file);
    while (is_sent && !local_wait(caller, clock_ns() + POLL_NS) &&
           examine(leader->joining) == NULL) {
    }
    if (!has_entered(communicator, member)) {
        verdict_begin(&verdict, VERDICT_LOST);
        verdict_add(&verdict, "rank %d (process %d) failed or died while it was joining",
                    hello->rank, hello->process);
        communicator_break(communicator, &verdict);
    }
}

static void answer(Leader *leader, int caller) {
    Communicator *communicator = leader->joining->communicator;
    Hello hello;
    if (!local_wait(caller, clock_ns() + HELLO_NS) ||
        !local_receive(caller, &hello, sizeof hello, NULL)) {
        return;
    }
    Verdict refusal;
    if (!key_secrets_match(&hello.key, &communicator->key)) {
        verdict_begin(&refusal, VERDICT_MISMATCH);
        verdict_add(&refusal, "rootInfo is not that of the other ranks; pass the same to all");
        local_send(caller, &refusal, sizeof refusal, -1);
        return;
    }
    leader->answered++;
    leader->largest_size = (int)max_i64(leader->largest_size, hello.size);
    const Verdict *verdict = refuses(leader, &hello, &refusal)
                                 ? communicator_break(communicator, &refusal)
                                 : communicator_verdict(communicator);
    if (verdict != NULL) {
        local_send(caller, verdict, sizeof *verdict, -1);
    } else {
        admit(leader, caller, &hello);
    }
}

static void answer_next(Leader *leader, int listener) {
    if (!local_wait(listener, clock_ns() + POLL_NS)) {
        return;
    }
    int caller = local_accept(listener);
    if (caller >= 0) {
        answer(leader, caller);
        descriptor_close(caller);
    } else if (errno == EMFILE || errno == ENFILE) {
        Verdict verdict;
        verdict_begin(&verdict, VERDICT_LOST);
        verdict_add(&verdict, "rank %d has too many open files to let others join; raise ulimit -n",
                    leader->joining->communicator->rank);
        communicator_break(leader->joining->communicator, &verdict);
    }
}

static Status gather(Leader *leader, int listener) {
    Communicator *communicator = leader->joining->communicator;
    TRY(communicator_enter(communicator, leader->file));
    leader->hellos[communicator_self(communicator)->member] = leader->joining->hello;
    int others = communicator->segment.member_count - 1;
    while (leader->answered < others && examine(leader->joining) == NULL) {
        answer_next(leader, listener);
    }
    const Verdict *verdict = communicator_verdict(communicator);
    if (verdict == NULL) {
        return ACL_SUCCESS;
    }
    int64_t end = clock_ns() + LINGER_NS;
    while (verdict->kind == VERDICT_MISMATCH && clock_ns() < end &&
           (leader->answered < others || leader->answered + 1 < leader->largest_size) &&
           !leader->joining->attempt->applicant->is_cancelled()) {
        answer_next(leader, listener);
    }
    return verdict_raise(verdict);
}

static Status lead(const Joining *joining, int listener) {
    Segment *segment = &joining->communicator->segment;
    Leader leader = {joining, .hellos = alloc_zeroed(segment->member_count, sizeof(Hello))};
    Status status =
        leader.hellos != NULL ? segment_create(segment, &leader.file) : OUT_OF_HOST_MEMORY();
    if (status == ACL_SUCCESS) {
        status = gather(&leader, listener);
        descriptor_close(leader.file);
    }
    alloc_free(leader.hellos);
    /* First, so that ranks may go on to meet under the same name again. */
    descriptor_close(listener);
    if (status == ACL_SUCCESS) {
        segment_complete(segment);
    }
    return status;
}

/* The others */

/* Succeeds without entering if the leader hung up. */
static Status apply(const Joining *joining, int leader) {
    Verdict verdict, answer;
    if (!local_send(leader, &joining->hello, sizeof joining->hello, -1)) {
        return ACL_SUCCESS;
    }
    while (!local_wait(leader, clock_ns() + POLL_NS)) {
        if (must_give_up(joining, &verdict)) {
            return verdict_raise(&verdict);
        }
    }
    int file = -1;
    if (!local_receive(leader, &answer, sizeof answer, &file)) {
        return ACL_SUCCESS;
    }
    Status status = ACL_SUCCESS;
    if (answer.kind != VERDICT_NONE) {
        verdict_receive(&verdict, &answer);
        status = verdict_raise(&verdict);
    } else if (file < 0) {
        status = FAIL(HCCL_E_SYSCALL, "too many files are open to join; raise ulimit -n");
    } else {
        status = communicator_enter(joining->communicator, file);
    }
    descriptor_close(file);
    return status;
}

static Status await_the_rest(const Joining *joining) {
    const Roster *roster = joining->communicator->segment.roster;
    Bell *bell = communicator_bell(joining->communicator);
    for (;;) {
        unsigned rings = bell->rings;
        const Verdict *verdict = examine(joining);
        if (roster->is_complete) {
            return ACL_SUCCESS;
        }
        if (verdict != NULL) {
            return verdict_raise(verdict);
        }
        bell_wait(bell, rings, clock_ns() + POLL_NS);
    }
}

static Status meet(const Joining *joining) {
    const Key *key = &joining->communicator->key;
    char name[64];
    snprintf(name, sizeof name, "pyacl-hccl-%016" PRIx64 "%016" PRIx64, key->name[0], key->name[1]);
    Verdict verdict;
    while (!must_give_up(joining, &verdict)) {
        int listener = local_listen(name);
        if (listener >= 0) {
            return lead(joining, listener);
        }
        int leader = errno == EADDRINUSE ? local_connect(name) : -1;
        if (leader >= 0) {
            Status status = apply(joining, leader);
            descriptor_close(leader);
            TRY(status);
        } else if (errno == EACCES) {
            return FAIL(HCCL_E_UNAVAIL, "the ranks that are waiting on this host belong to another "
                                        "user; run all of them as one user");
        } else if (errno != ECONNREFUSED && errno != EAGAIN) {
            return FAIL(errno == ENOMEM ? HCCL_E_MEMORY : HCCL_E_SYSCALL,
                        "cannot open a local socket to meet the other ranks (%s); raise the "
                        "process's limits",
                        strerror(errno));
        }
        if (joining->communicator->segment.roster != NULL) {
            return await_the_rest(joining);
        }
        usleep(RETRY_MICROSECONDS);
    }
    return verdict_raise(&verdict);
}

/* Other hosts */

static Status connect_to_other_hosts(Communicator *communicator, const Placement *placement) {
    for (int rank = 0; rank < communicator->size; rank++) {
        if (communicator_is_remote(communicator, rank)) {
            TRY(pump_connect(communicator->pump, rank, &placement->addresses[rank]));
        }
    }
    return ACL_SUCCESS;
}

static Status start_pump(Communicator *communicator) {
    for (int rank = 0; rank < communicator->size; rank++) {
        Peer *peer = &communicator->peers[rank];
        if (communicator_is_remote(communicator, rank)) {
            TRY(pump_attach(communicator->pump, rank, communicator->segment.piece_bytes,
                            communicator_bell(communicator), peer->to, peer->from));
        }
    }
    return pump_start(communicator->pump);
}

static Status await_other_hosts(const Joining *joining) {
    Communicator *communicator = joining->communicator;
    Bell *bell = communicator_bell(communicator);
    for (;;) {
        unsigned rings = bell->rings;
        const Verdict *standing = communicator_verdict(communicator);
        bool is_missing[MAX_RANKS], is_complete = true;
        for (int rank = 0; rank < communicator->size; rank++) {
            is_missing[rank] = communicator_is_remote(communicator, rank) &&
                               !pump_has_greeted(communicator->pump, rank);
            is_complete &= !is_missing[rank];
        }
        if (is_complete || standing != NULL) {
            return is_complete ? ACL_SUCCESS : verdict_raise(standing);
        }
        Verdict verdict;
        if (attempt_is_over(joining->attempt, is_missing, &verdict)) {
            if (verdict.kind == VERDICT_NOT_CONNECTED) {
                verdict_add(&verdict, "; see also that every host can reach every other's ports");
            }
            return verdict_raise(communicator_break(communicator, &verdict));
        }
        bell_wait(bell, rings, clock_ns() + POLL_NS);
    }
}

static Status meet_across_hosts(const Joining *joining, const Placement *placement) {
    Communicator *communicator = joining->communicator;
    Status status = connect_to_other_hosts(communicator, placement);
    status = status == ACL_SUCCESS ? meet(joining) : status;
    status = status == ACL_SUCCESS ? start_pump(communicator) : status;
    status = status == ACL_SUCCESS ? await_other_hosts(joining) : status;
    if (status != ACL_SUCCESS) {
        Verdict verdict;
        verdict_begin(&verdict, status == HCCL_E_PARA ? VERDICT_MISMATCH : VERDICT_LOST);
        verdict_add(&verdict, "rank %d could not join: %s", communicator->rank, recent_text());
        pump_announce(communicator->pump, &verdict);
    }
    return status;
}

/* The communicator takes the pump if it needs it. */
static Status join(const Key *key, Placement *placement, const Attempt *attempt,
                   Communicator **communicator) {
    const Applicant *applicant = attempt->applicant;
    Joining joining = {.attempt = attempt,
                       .hello = {*key, applicant->rank, applicant->size, applicant->device,
                                 getpid(), applicant_party(applicant)}};
    TRY(communicator_create(key, applicant->rank, applicant->size, placement->hosts,
                            &joining.communicator));
    if (applicant->execute_seconds > 0) {
        joining.communicator->timeouts.execute_seconds = applicant->execute_seconds;
    }
    bool has_other_hosts = joining.communicator->host_count > 1;
    if (has_other_hosts) {
        joining.communicator->pump = placement->pump;
        placement->pump = NULL;
    }
    Status status = has_other_hosts ? meet_across_hosts(&joining, placement) : meet(&joining);
    if (status == ACL_SUCCESS) {
        *communicator = joining.communicator;
    } else {
        communicator_destroy(joining.communicator);
    }
    return status;
}

Status join_by_root_info(const RootInfo *info, const Applicant *applicant,
                         Communicator **communicator) {
    SHIELD_HOST();
    Attempt attempt;
    TRY(attempt_begin(&attempt, applicant));
    Placement placement = {0};
    Status status = place_by_root_info(info, &attempt, &placement);
    if (status == ACL_SUCCESS) {
        status = join(&info->key, &placement, &attempt, communicator);
    }
    pump_destroy(placement.pump);
    return status;
}

Status join_within(const Communicator *parent, uint64_t id, const uint32_t *ranks,
                   const Applicant *applicant, Communicator **communicator) {
    SHIELD_HOST();
    Attempt attempt;
    TRY(attempt_begin(&attempt, applicant));
    attempt.parent = parent;
    attempt.parent_ranks = ranks;
    Key key = key_derive(&parent->key, id, ranks, applicant->size);
    Placement placement = {0};
    Status status = place_within(parent, &key, ranks, &attempt, &placement);
    if (status == ACL_SUCCESS) {
        status = join(&key, &placement, &attempt, communicator);
    }
    pump_destroy(placement.pump);
    return status;
}

Status join_all(int size, Communicator **communicators) {
    RootInfo info;
    TRY(root_info_create(&info));
    Status status = ACL_SUCCESS;
    int made = 0, file = -1;
    while (made < size && status == ACL_SUCCESS) {
        status = communicator_create(&info.key, made, size, NULL, &communicators[made]);
        made += status == ACL_SUCCESS;
    }
    if (status == ACL_SUCCESS) {
        status = segment_create(&communicators[0]->segment, &file);
    }
    for (int rank = 0; rank < size && status == ACL_SUCCESS; rank++) {
        status = communicator_enter(communicators[rank], file);
    }
    descriptor_close(file);
    while (status != ACL_SUCCESS && made > 0) {
        communicator_destroy(communicators[--made]);
    }
    return status;
}
