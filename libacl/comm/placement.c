#include "comm/placement.h"

#include "base/descriptor.h"
#include "base/local_socket.h"
#include "comm/network/silence.h"
#include "comm/registrar.h"
#include "comm/roll.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A rank that knows of a verdict stays so long to tell the registrar. On the root's host it stays
 * for the others to learn it too, since the registrar may end with this process. */
enum { PARTING_NS = 2 * 1000 * 1000 * 1000 };

/* A little longer each time. */
static void pause_before_asking(int64_t *nanoseconds) {
    *nanoseconds = min_i64(*nanoseconds + *nanoseconds / 2 + 500 * 1000, POLL_NS);
    usleep(*nanoseconds / 1000);
}

/* By root info */

typedef struct Caller {
    const RootInfo *info;
    const Attempt *attempt;
    Placement *placement;
    Socket *socket; /* to a registrar on another host */
    int file;       /* to one on this host, while an answer is due */
    bool is_asking, was_answered, has_sent_verdict;
    Watch watch;
    int64_t answered_at;
    Entry entry;
    RollCall call; /* the last answer */
} Caller;

typedef enum Reply { NO_REPLY_YET, REPLIED, REGISTRAR_IS_GONE } Reply;

static Reply ask_this_host(Caller *caller, RollCall *call) {
    if (caller->file < 0) {
        caller->file = registrar_call(&caller->info->key);
        if (caller->file < 0) {
            return errno == EAGAIN ? NO_REPLY_YET : REGISTRAR_IS_GONE;
        }
        local_send(caller->file, &caller->entry, sizeof caller->entry, -1);
    }
    if (!local_wait(caller->file, clock_ns() + POLL_NS)) {
        return NO_REPLY_YET;
    }
    bool is_received = local_receive(caller->file, call, sizeof *call, NULL);
    descriptor_close(caller->file);
    caller->file = -1;
    return is_received ? REPLIED : NO_REPLY_YET;
}

static Reply ask_other_host(Caller *caller, RollCall *call) {
    if (!caller->is_asking) {
        caller->is_asking = socket_send(caller->socket, &caller->entry, sizeof caller->entry);
        caller->has_sent_verdict = caller->is_asking && caller->entry.verdict.kind != VERDICT_NONE;
    }
    socket_wait(caller->socket, -1, POLL_NS);
    int64_t now = watch_read(&caller->watch);
    if (socket_receive(caller->socket, call, sizeof *call) == sizeof *call) {
        caller->is_asking = false;
        caller->answered_at = now;
        return REPLIED;
    }
    return caller->was_answered && is_long_silence(now - caller->answered_at) ? REGISTRAR_IS_GONE
                                                                              : NO_REPLY_YET;
}

static Reply ask(Caller *caller) {
    RollCall call;
    Reply reply =
        caller->socket != NULL ? ask_other_host(caller, &call) : ask_this_host(caller, &call);
    if (reply == REPLIED) {
        caller->call = call;
        caller->was_answered = true;
    }
    return reply;
}

static Status listen_for_hosts(const Key *key, const Applicant *applicant, Placement *placement) {
    Status status = pump_create(key, applicant->rank, applicant->size, &placement->pump);
    return status == ACL_SUCCESS
               ? ACL_SUCCESS
               : FAIL(status, "rank %d needs the network to reach other hosts, but %s",
                      applicant->rank, recent_text());
}

static Status enter_address(Caller *caller) {
    TRY(listen_for_hosts(&caller->info->key, caller->attempt->applicant, caller->placement));
    caller->entry.address = pump_engine(caller->placement->pump)->address;
    return ACL_SUCCESS;
}

static bool must_give_up(Caller *caller, Verdict *verdict) {
    const Applicant *applicant = caller->attempt->applicant;
    if (caller->call.verdict.kind != VERDICT_NONE) {
        verdict_receive(verdict, &caller->call.verdict);
        return true;
    }
    if (caller->call.has_several_hosts && caller->placement->pump == NULL &&
        enter_address(caller) != ACL_SUCCESS) {
        verdict_begin(verdict, VERDICT_MISMATCH);
        verdict_add(verdict, "%s", recent_text());
        return true;
    }
    bool is_missing[MAX_RANKS];
    for (int rank = 0; rank < applicant->size; rank++) {
        is_missing[rank] =
            rank != applicant->rank && (!caller->was_answered || caller->call.hosts[rank] < 0);
    }
    if (!attempt_is_over(caller->attempt, is_missing, verdict)) {
        return false;
    }
    if (verdict->kind == VERDICT_NOT_CONNECTED && !caller->was_answered) {
        verdict_begin(verdict, VERDICT_NOT_CONNECTED);
        verdict_add(verdict,
                    "EI0006: rank %d had no answer within %d s from %s, where rootInfo was made; "
                    "keep that process running, use a root info once, and check routes and "
                    "firewalls",
                    applicant->rank, caller->attempt->seconds,
                    address_text(&caller->info->registrar).text);
    }
    return true;
}

static bool may_go(const Caller *caller) {
    return caller->call.is_known_to_all || (caller->has_sent_verdict && !caller->is_asking);
}

static Status part(Caller *caller) {
    int64_t end = clock_ns() + PARTING_NS, pause = 0;
    while (caller->was_answered && ask(caller) != REGISTRAR_IS_GONE && !may_go(caller) &&
           clock_ns() < end) {
        pause_before_asking(&pause);
    }
    return verdict_raise(&caller->entry.verdict);
}

static Status follow_roll(Caller *caller) {
    for (int64_t pause = 0;; pause_before_asking(&pause)) {
        if (ask(caller) == REGISTRAR_IS_GONE) {
            return caller->socket == NULL && !caller->call.needs_root
                       ? ACL_SUCCESS /* ranks on one host can meet without it */
                       : FAIL(HCCL_E_REMOTE,
                              "the process that made rootInfo (at %s) died or was cut off while "
                              "the ranks were joining; see why in its output",
                              address_text(&caller->info->registrar).text);
        }
        if (caller->call.is_complete && caller->call.verdict.kind == VERDICT_NONE) {
            break;
        }
        if (must_give_up(caller, &caller->entry.verdict)) {
            return part(caller);
        }
    }
    for (int rank = 0; rank < caller->entry.size && caller->placement->pump != NULL; rank++) {
        caller->placement->hosts[rank] = caller->call.hosts[rank];
        caller->placement->addresses[rank] = caller->call.addresses[rank];
    }
    return ACL_SUCCESS;
}

Status place_by_root_info(const RootInfo *info, const Attempt *attempt, Placement *placement) {
    Caller caller = {.info = info, .attempt = attempt, .placement = placement, .file = -1};
    Entry *entry = &caller.entry;
    TRY(host_id_read(&entry->host));
    bool is_roots_host = host_ids_match(&entry->host, &info->host);
    if (info->registrar.port == 0 && !is_roots_host) {
        Verdict why;
        verdict_receive(&why, &info->why_no_registrar);
        return FAIL(HCCL_E_NOT_SUPPORT,
                    "rootInfo was made on another host, or in another network namespace, where %s",
                    why.text);
    }
    if (info->registrar.port == 0) {
        return ACL_SUCCESS;
    }
    entry->key = info->key;
    entry->rank = attempt->applicant->rank;
    entry->size = attempt->applicant->size;
    entry->process = getpid();
    entry->ticket = scramble(clock_ns()) ^ gettid();
    if (!is_roots_host) {
        TRY(enter_address(&caller));
        TRY(engine_connect(pump_engine(placement->pump), QUESTION_AND_ANSWER, &info->registrar,
                           &caller.socket));
    }
    Status status = follow_roll(&caller);
    socket_close(caller.socket, false);
    descriptor_close(caller.file);
    return status;
}

/* Within a parent */

Status place_within(const Communicator *parent, const Key *key, const uint32_t *ranks,
                    const Attempt *attempt, Placement *placement) {
    int size = attempt->applicant->size, missing = 0;
    bool is_missing[MAX_RANKS], is_uninvited[MAX_RANKS];
    for (int rank = 0; rank < size; rank++) {
        placement->hosts[rank] = parent->peers[ranks[rank]].host;
        is_missing[rank] = is_uninvited[rank] = communicator_is_remote(parent, (int)ranks[rank]);
        missing += is_missing[rank];
    }
    if (missing > 0) {
        TRY(listen_for_hosts(key, attempt->applicant, placement));
    }
    Verdict verdict;
    for (int64_t pause = 0; missing > 0; pause_before_asking(&pause)) {
        const NetAddress *own = &pump_engine(placement->pump)->address;
        missing = 0;
        for (int rank = 0; rank < size; rank++) {
            int peer = (int)ranks[rank];
            /* In this order, since a rank may invite and then leave the parent. */
            bool is_lost = is_missing[rank] && pump_has_lost(parent->pump, peer, &verdict);
            is_uninvited[rank] = is_uninvited[rank] && !pump_invite(parent->pump, peer, key, own);
            is_missing[rank] =
                is_missing[rank] &&
                !pump_take_invitation(parent->pump, peer, key, &placement->addresses[rank]);
            if (is_lost && is_missing[rank]) {
                verdict_add(&verdict, " while it was needed for a sub-communicator");
                return verdict_raise(&verdict);
            }
            missing += is_missing[rank] || is_uninvited[rank];
        }
        if (missing > 0 && attempt_is_over(attempt, is_missing, &verdict)) {
            return verdict_raise(&verdict);
        }
    }
    return ACL_SUCCESS;
}
