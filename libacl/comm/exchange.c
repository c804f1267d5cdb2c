#include "comm/exchange.h"

#include "base/thread.h"
#include "comm/schedule.h"
#include "cpu/dispatch.h"

#include <inttypes.h>
#include <string.h>

#define SECOND_NS INT64_C(1000000000)

enum {
    /* When ranks disagree, the rest get so long to come, so that the message can name them too. */
    SECONDS_FOR_LATECOMERS = 1,
    SECONDS_AFTER_DESTROY = 10,
};

_Static_assert(sizeof(RequestSlot) <= REQUEST_BYTES, "it must fit in a slot");

static CombineKernel *combine_kernel(DType dtype, Combiner combiner) {
    return KERNELS(CombineKernels, combine_kernels)->of[dtype][combiner];
}

bool exchange_can_reduce(DType dtype) {
    return combine_kernel(dtype, COMBINE_SUM) != NULL;
}

Status exchange_prepare(Exchange *exchange, Communicator *communicator, const Operation *operation,
                        Arena *arena) {
    *exchange = (Exchange){
        .communicator = communicator,
        .operation = *operation,
        .request = request_create(operation, communicator->rank, communicator->size),
        .combine = combine_kernel(operation->dtype, operation->combiner),
    };
    return schedule_flows(communicator, operation, arena, &exchange->flows);
}

void exchange_rewind(Exchange *exchange) {
    exchange->state = EXCHANGE_NEW;
    exchange->disagrees_since = 0;
    for (Flow *flow = exchange->flows; flow != NULL; flow = flow->next) {
        flow->done = 0;
    }
}

/* Requests. A rank is at most one operation ahead of another, so their lanes always have room. */

static int first_rank(const Exchange *exchange) {
    return operation_is_collective(exchange->operation.kind) ? 0 : exchange->operation.root;
}

static int end_rank(const Exchange *exchange) {
    return operation_is_collective(exchange->operation.kind) ? exchange->communicator->size
                                                             : exchange->operation.root + 1;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declarator */
#define FOR_EACH_RANK(rank, exchange) \
    for (int rank = first_rank(exchange); (rank) < end_rank(exchange); (rank)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static Channel *outbox(const Exchange *exchange, int rank) {
    return &exchange->communicator->peers[rank].to[request_lane(exchange->operation.kind)];
}

static Channel *inbox(const Exchange *exchange, int rank) {
    OperationKind kind = exchange->operation.kind;
    return &exchange->communicator->peers[rank].from[kind == SEND      ? LANE_RECEIVE_REQUEST
                                                     : kind == RECEIVE ? LANE_SEND_REQUEST
                                                                       : LANE_COLLECTIVE_REQUEST];
}

static Request request_for(const Exchange *exchange, int rank) {
    Request request = exchange->request;
    request_address(&request, &exchange->operation, rank);
    return request;
}

/* False if it has not come. */
static bool request_from(const Exchange *exchange, int rank, Request *request) {
    const Channel *channel = inbox(exchange, rank);
    if (!channel_has_slot(channel)) {
        return false;
    }
    memcpy(request, channel_slot(channel), sizeof *request);
    return true;
}

static void ask(Exchange *exchange) {
    FOR_EACH_RANK(rank, exchange) {
        Request request = request_for(exchange, rank);
        memcpy(channel_slot(outbox(exchange, rank)), &request, sizeof request);
        if (exchange->site != NULL) {
            ((RequestSlot *)channel_slot(outbox(exchange, rank)))->site = *exchange->site;
        }
        channel_push(outbox(exchange, rank));
    }
    exchange->state = EXCHANGE_ASKED;
}

typedef struct Tally {
    bool is_complete;
    bool differs;       /* some rank asked for another operation */
    int disputing_rank; /* one whose varying counts are not what this rank has for it, or -1 */
    uint64_t balance;
} Tally;

static Tally tally_requests(const Exchange *exchange) {
    Tally tally = {.is_complete = true, .disputing_rank = -1};
    FOR_EACH_RANK(rank, exchange) {
        Request own = request_for(exchange, rank), other;
        if (!request_from(exchange, rank, &other)) {
            tally.is_complete = false;
            continue;
        }
        tally.differs |= !requests_match(&own, &other);
        tally.disputing_rank = requests_match_in_counts(&own, &other) ? tally.disputing_rank : rank;
        tally.balance += other.balance;
    }
    return tally;
}

static bool shows_disagreement(const Tally *tally) {
    return tally->differs || tally->disputing_rank >= 0 ||
           (tally->is_complete && tally->balance != 0);
}

static bool agree(Exchange *exchange) {
    Tally tally = tally_requests(exchange);
    if (!tally.is_complete || shows_disagreement(&tally)) {
        return false;
    }
    FOR_EACH_RANK(rank, exchange) {
        channel_pop(inbox(exchange, rank));
    }
    exchange->state = EXCHANGE_AGREED;
    return true;
}

/* Whether the exchange waits for `rank`'s host to say that all has arrived. It is not done before,
 * since the program may then end. A rank that is lost may have got it all and gone. */
static bool awaits_receipt(const Exchange *exchange, int rank) {
    Communicator *communicator = exchange->communicator;
    const Channel *to = communicator->peers[rank].to;
    OperationKind kind = exchange->operation.kind;
    bool is_in_transit =
        channel_is_in_transit(outbox(exchange, rank)) ||
        (kind == SEND && channel_is_in_transit(&to[LANE_MESSAGE])) ||
        (operation_is_collective(kind) && (channel_is_in_transit(&to[LANE_CONTRIBUTION]) ||
                                           channel_is_in_transit(&to[LANE_RESULT])));
    return is_in_transit && !pump_has_lost(communicator->pump, rank, NULL) &&
           communicator_verdict(communicator) == NULL;
}

static bool awaits_receipts(const Exchange *exchange) {
    FOR_EACH_RANK(rank, exchange) {
        if (awaits_receipt(exchange, rank)) {
            return true;
        }
    }
    return false;
}

bool exchange_advance(Exchange *exchange) {
    bool has_moved = exchange->state == EXCHANGE_NEW;
    if (exchange->state == EXCHANGE_NEW) {
        if (communicator_verdict(exchange->communicator) != NULL) {
            return false; /* its channels may be in any state */
        }
        ask(exchange);
    }
    has_moved |= exchange->state == EXCHANGE_ASKED && agree(exchange);
    bool is_agreed = exchange->state == EXCHANGE_AGREED, is_done = is_agreed;
    for (Flow *flow = exchange->flows; flow != NULL; flow = flow->next) {
        if (is_agreed || flow_is_own_data(flow)) {
            has_moved |=
                flow_advance(flow, exchange->communicator->segment.piece_bytes, exchange->combine);
        }
        is_done &= flow_is_done(flow);
    }
    if (is_done && (exchange->communicator->pump == NULL || !awaits_receipts(exchange))) {
        exchange->state = EXCHANGE_DONE;
        has_moved = true;
    }
    return has_moved;
}

bool exchange_needs(const Exchange *exchange, int rank) {
    if (rank < first_rank(exchange) || rank >= end_rank(exchange)) {
        return false;
    }
    if (exchange->state != EXCHANGE_AGREED) {
        return exchange->state == EXCHANGE_ASKED && !channel_has_slot(inbox(exchange, rank));
    }
    for (const Flow *flow = exchange->flows; flow != NULL; flow = flow->next) {
        if (flow_needs(flow, rank)) {
            return true;
        }
    }
    return false;
}

/* Explaining */

static void add_needed_ranks(const Exchange *exchange, Verdict *verdict) {
    bool is_needed[MAX_RANKS] = {false};
    FOR_EACH_RANK(rank, exchange) {
        is_needed[rank] = exchange_needs(exchange, rank);
    }
    if (verdict_add_ranks(verdict, is_needed, exchange->communicator->size) == 0) {
        verdict_add(verdict, "the other ranks");
    }
}

static void explain_requests(const Exchange *exchange, const Tally *tally, Verdict *verdict) {
    verdict_add(verdict, "the ranks disagree: ");
    if (!operation_is_collective(exchange->operation.kind)) {
        verdict_add(verdict, "rank %d asked for ", exchange->communicator->rank);
        request_describe(&exchange->request, verdict);
        verdict_add(verdict, "; ");
    }
    bool is_named[MAX_RANKS] = {false};
    FOR_EACH_RANK(first, exchange) {
        Request request, other;
        if (is_named[first] || !request_from(exchange, first, &request)) {
            continue;
        }
        bool is_alike[MAX_RANKS] = {false};
        FOR_EACH_RANK(rank, exchange) {
            is_alike[rank] = rank == first || (request_from(exchange, rank, &other) &&
                                               requests_match(&request, &other));
            is_named[rank] |= is_alike[rank];
        }
        verdict_add_ranks(verdict, is_alike, exchange->communicator->size);
        verdict_add(verdict, " asked for ");
        request_describe(&request, verdict);
        verdict_add(verdict, "; ");
    }
    if (!tally->is_complete) {
        add_needed_ranks(exchange, verdict);
        verdict_add(verdict, " had not come yet; ");
    }
    verdict_add(verdict, operation_is_collective(exchange->operation.kind)
                             ? "make the same calls on every rank, in the same order"
                             : "give a send and its receive the same count and type");
}

static void explain_counts(const Exchange *exchange, int rank, Verdict *verdict) {
    verdict_add(verdict, "the ranks disagree on the counts of ");
    request_describe(&exchange->request, verdict);
    Request other;
    if (rank >= 0 && request_from(exchange, rank, &other)) {
        Request own = request_for(exchange, rank);
        bool is_giver = own.gives != other.expects;
        int self = exchange->communicator->rank;
        verdict_add(verdict,
                    ": rank %d has %" PRId64 " elements for rank %d, which expects %" PRId64,
                    is_giver ? self : rank, is_giver ? own.gives : other.gives,
                    is_giver ? rank : self, is_giver ? other.expects : own.expects);
    }
    verdict_add(verdict, "; make each rank expect what the other sends");
}

Party exchange_party(const Exchange *exchange) {
    RequestSlot own = {.request = exchange->request};
    if (exchange->site != NULL) {
        own.site = *exchange->site;
    }
    return request_party(&own, exchange->communicator->rank);
}

/* A request that differs from this rank's comes early, in case there is no room for all. */
static void add_parties(const Exchange *exchange, Verdict *verdict) {
    Party party = exchange_party(exchange);
    verdict_add_party(verdict, &party);
    for (int takes_all = 0; takes_all <= 1; takes_all++) {
        FOR_EACH_RANK(rank, exchange) {
            if (!channel_has_slot(inbox(exchange, rank))) {
                continue;
            }
            RequestSlot other;
            memcpy(&other, channel_slot(inbox(exchange, rank)), sizeof other);
            Request own = request_for(exchange, rank);
            if (takes_all || !requests_match(&own, &other.request) ||
                !requests_match_in_counts(&own, &other.request)) {
                party = request_party(&other, rank);
                verdict_add_party(verdict, &party);
            }
        }
    }
}

static bool finds_mismatch(Exchange *exchange, Verdict *verdict) {
    Tally tally = tally_requests(exchange);
    if (!shows_disagreement(&tally)) {
        return false;
    }
    int64_t now = clock_ns();
    exchange->disagrees_since = exchange->disagrees_since != 0 ? exchange->disagrees_since : now;
    bool knows_enough = tally.differs ? tally.is_complete : tally.disputing_rank >= 0;
    if (!knows_enough && now - exchange->disagrees_since < SECONDS_FOR_LATECOMERS * SECOND_NS) {
        return false;
    }
    verdict_begin(verdict, VERDICT_MISMATCH);
    add_parties(exchange, verdict);
    if (tally.differs) {
        explain_requests(exchange, &tally, verdict);
    } else {
        explain_counts(exchange, tally.disputing_rank, verdict);
    }
    return true;
}

static bool finds_loss(const Exchange *exchange, bool probes, Verdict *verdict) {
    FOR_EACH_RANK(rank, exchange) {
        /* In this order, since a rank may do its whole share and then go. */
        if (communicator_has_lost(exchange->communicator, rank, probes, verdict) &&
            exchange_needs(exchange, rank)) {
            verdict_add(verdict, " while rank %d needed it for ", exchange->communicator->rank);
            request_describe(&exchange->request, verdict);
            verdict_add(verdict, " (EI0002); see why in that rank's output");
            return true;
        }
    }
    return false;
}

static bool finds_timeout(const Exchange *exchange, int64_t stalled_ns, Verdict *verdict) {
    const Communicator *communicator = exchange->communicator;
    int seconds = communicator->timeouts.execute_seconds;
    bool is_cut_short = communicator->is_closing && SECONDS_AFTER_DESTROY < seconds;
    seconds = is_cut_short ? SECONDS_AFTER_DESTROY : seconds;
    if (stalled_ns < seconds * SECOND_NS) {
        return false;
    }
    verdict_begin(verdict, VERDICT_TIMED_OUT);
    verdict_add(verdict, "EI0002: rank %d waited %d s for ", communicator->rank, seconds);
    add_needed_ranks(exchange, verdict);
    verdict_add(verdict, " in ");
    request_describe(&exchange->request, verdict);
    verdict_add(verdict, is_cut_short
                             ? ", and has destroyed its communicator; synchronise before that"
                             : "; make every rank reach that call, or raise HCCL_EXEC_TIMEOUT");
    return true;
}

const Verdict *exchange_examine(Exchange *exchange, int64_t stalled_ns, bool probes) {
    const Verdict *standing = communicator_verdict(exchange->communicator);
    if (standing != NULL) {
        return standing;
    }
    Verdict verdict;
    bool has_failed = (exchange->state == EXCHANGE_ASKED && finds_mismatch(exchange, &verdict)) ||
                      finds_loss(exchange, probes, &verdict) ||
                      finds_timeout(exchange, stalled_ns, &verdict);
    return has_failed ? communicator_break(exchange->communicator, &verdict) : NULL;
}

const Verdict *exchange_abandon(const Exchange *exchange, const char *reason) {
    Verdict verdict;
    verdict_begin(&verdict, VERDICT_LOST);
    verdict_add(&verdict, "rank %d did not finish its ", exchange->communicator->rank);
    request_describe(&exchange->request, &verdict);
    verdict_add(&verdict, ", since %s", reason);
    return communicator_break(exchange->communicator, &verdict);
}
