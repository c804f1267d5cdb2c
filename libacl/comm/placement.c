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

typedef struct Inquiry {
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
} Inquiry;

typedef enum Reply { NO_REPLY_YET, REPLIED, REGISTRAR_IS_GONE } Reply;

static Reply ask_this_host(Inquiry *inquiry, RollCall *call) {
    if (inquiry->file < 0) {
        inquiry->file = registrar_call(&inquiry->info->key);
        if (inquiry->file < 0) {
            return errno == EAGAIN ? NO_REPLY_YET : REGISTRAR_IS_GONE;
        }
        local_send(inquiry->file, &inquiry->entry, sizeof inquiry->entry, -1);
    }
    if (!local_wait(inquiry->file, clock_ns() + POLL_NS)) {
        return NO_REPLY_YET;
    }
    bool is_received = local_receive(inquiry->file, call, sizeof *call, NULL);
    descriptor_close(inquiry->file);
    inquiry->file = -1;
    return is_received ? REPLIED : NO_REPLY_YET;
}

static Reply ask_other_host(Inquiry *inquiry, RollCall *call) {
    if (!inquiry->is_asking) {
        inquiry->is_asking = socket_send(inquiry->socket, &inquiry->entry, sizeof inquiry->entry);
        inquiry->has_sent_verdict =
            inquiry->is_asking && inquiry->entry.verdict.kind != VERDICT_NONE;
    }
    socket_wait(inquiry->socket, -1, POLL_NS);
    int64_t now = watch_read(&inquiry->watch);
    if (socket_receive(inquiry->socket, call, sizeof *call) == sizeof *call) {
        inquiry->is_asking = false;
        inquiry->answered_at = now;
        return REPLIED;
    }
    return inquiry->was_answered && is_long_silence(now - inquiry->answered_at) ? REGISTRAR_IS_GONE
                                                                                : NO_REPLY_YET;
}

static Reply ask(Inquiry *inquiry) {
    RollCall call;
    Reply reply =
        inquiry->socket != NULL ? ask_other_host(inquiry, &call) : ask_this_host(inquiry, &call);
    if (reply == REPLIED) {
        inquiry->call = call;
        inquiry->was_answered = true;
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

static Status enter_address(Inquiry *inquiry) {
    TRY(listen_for_hosts(&inquiry->info->key, inquiry->attempt->applicant, inquiry->placement));
    inquiry->entry.address = pump_engine(inquiry->placement->pump)->address;
    return ACL_SUCCESS;
}

static bool must_give_up(Inquiry *inquiry, Verdict *verdict) {
    const Applicant *applicant = inquiry->attempt->applicant;
    if (inquiry->call.verdict.kind != VERDICT_NONE) {
        verdict_receive(verdict, &inquiry->call.verdict);
        return true;
    }
    if (inquiry->call.has_several_hosts && inquiry->placement->pump == NULL &&
        enter_address(inquiry) != ACL_SUCCESS) {
        verdict_begin(verdict, VERDICT_MISMATCH);
        verdict_add(verdict, "%s", recent_text());
        return true;
    }
    bool is_missing[MAX_RANKS];
    for (int rank = 0; rank < applicant->size; rank++) {
        is_missing[rank] =
            rank != applicant->rank && (!inquiry->was_answered || inquiry->call.hosts[rank] < 0);
    }
    if (!attempt_is_over(inquiry->attempt, is_missing, verdict)) {
        return false;
    }
    if (verdict->kind == VERDICT_NOT_CONNECTED && !inquiry->was_answered) {
        verdict_begin(verdict, VERDICT_NOT_CONNECTED);
        verdict_add(verdict,
                    "EI0006: rank %d had no answer within %d s from %s, where rootInfo was made; "
                    "keep that process running, use a root info once, and check routes and "
                    "firewalls",
                    applicant->rank, inquiry->attempt->seconds,
                    address_text(&inquiry->info->registrar).text);
    }
    return true;
}

/* After a mismatch, the registrar itself ends once it expects no more ranks. */
static bool may_go(const Inquiry *inquiry) {
    return inquiry->socket != NULL
               ? inquiry->has_sent_verdict && !inquiry->is_asking
               : inquiry->call.is_known_to_all && inquiry->entry.verdict.kind != VERDICT_MISMATCH;
}

static Status part(Inquiry *inquiry) {
    int64_t end = clock_ns() + PARTING_NS, pause = 0;
    while (inquiry->was_answered && ask(inquiry) != REGISTRAR_IS_GONE && !may_go(inquiry) &&
           clock_ns() < end) {
        pause_before_asking(&pause);
    }
    return verdict_raise(&inquiry->entry.verdict);
}

static Status follow_roll(Inquiry *inquiry) {
    for (int64_t pause = 0;; pause_before_asking(&pause)) {
        if (ask(inquiry) == REGISTRAR_IS_GONE) {
            return inquiry->socket == NULL && !inquiry->call.needs_root
                       ? ACL_SUCCESS /* ranks on one host can meet without it */
                       : FAIL(HCCL_E_REMOTE,
                              "the process that made rootInfo (at %s) died or was cut off while "
                              "the ranks were joining; see why in its output",
                              address_text(&inquiry->info->registrar).text);
        }
        if (inquiry->call.is_complete && inquiry->call.verdict.kind == VERDICT_NONE) {
            break;
        }
        if (must_give_up(inquiry, &inquiry->entry.verdict)) {
            return part(inquiry);
        }
    }
    for (int rank = 0; rank < inquiry->entry.size && inquiry->placement->pump != NULL; rank++) {
        inquiry->placement->hosts[rank] = inquiry->call.hosts[rank];
        inquiry->placement->addresses[rank] = inquiry->call.addresses[rank];
    }
    return ACL_SUCCESS;
}

Status place_by_root_info(const RootInfo *info, const Attempt *attempt, Placement *placement) {
    Inquiry inquiry = {.info = info, .attempt = attempt, .placement = placement, .file = -1};
    Entry *entry = &inquiry.entry;
    TRY(host_id_read(&entry->host));
    bool is_roots_host = host_ids_match(&entry->host, &info->host);
    if (info->registrar.port == 0 && !is_roots_host) {
        return FAIL(
            HCCL_E_NOT_SUPPORT,
            "rootInfo was made on another host, or in another network namespace, where %.*s",
            (int)sizeof info->why_no_registrar, info->why_no_registrar);
    }
    if (info->registrar.port == 0) {
        return ACL_SUCCESS;
    }
    entry->key = info->key;
    entry->rank = attempt->applicant->rank;
    entry->size = attempt->applicant->size;
    entry->process = getpid();
    entry->ticket = unique_number();
    entry->party = applicant_party(attempt->applicant);
    if (!is_roots_host) {
        TRY(enter_address(&inquiry));
        TRY(engine_connect(pump_engine(placement->pump), QUESTION_AND_ANSWER, &info->registrar,
                           &inquiry.socket));
    }
    Status status = follow_roll(&inquiry);
    socket_close(inquiry.socket, false);
    descriptor_close(inquiry.file);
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
