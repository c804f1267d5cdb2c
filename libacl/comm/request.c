#include "comm/request.h"

#include "comm/root_info.h"

#include <inttypes.h>

_Static_assert((int)MAX_RANKS <= PARTY_RANKS, "a party has a bit for each rank");

static uint64_t checksum(int from, int to, int64_t count) {
    return scramble(scramble((uint64_t)from * MAX_RANKS + (uint64_t)to) ^ (uint64_t)count);
}

Request request_create(const Operation *operation, int rank, int size) {
    Request request = {operation->kind, operation->dtype,          operation->combiner,
                       operation->root, .count = operation->count, .width = operation->width};
    for (int other = 0; operation_infos[operation->kind].counts_vary && other < size; other++) {
        request_address(&request, operation, other);
        request.balance +=
            checksum(rank, other, request.gives) - checksum(other, rank, request.expects);
    }
    return request;
}

void request_address(Request *request, const Operation *operation, int addressee) {
    if (operation_infos[operation->kind].counts_vary) {
        request->gives = operation_sent(operation, addressee)->count;
        request->expects = operation_received(operation, addressee)->count;
    }
}

bool requests_match(const Request *own, const Request *other) {
    bool is_counterpart = own->kind == SEND ? other->kind == RECEIVE
                          : own->kind == RECEIVE
                              ? other->kind == SEND
                              : own->kind == other->kind && own->root == other->root;
    return is_counterpart && own->dtype == other->dtype && own->combiner == other->combiner &&
           own->count == other->count && own->width == other->width;
}

bool requests_match_in_counts(const Request *own, const Request *other) {
    return own->gives == other->expects && own->expects == other->gives;
}

void request_describe(const Request *request, Verdict *verdict) {
    if (request->kind >= OPERATION_KINDS || request->dtype >= DT_COUNT ||
        request->combiner >= COMBINERS) {
        verdict_add(verdict, "something that is no operation");
        return;
    }
    const OperationInfo *info = &operation_infos[request->kind];
    verdict_add(verdict, "%s", info->name);
    if (info->counts_vary) {
        verdict_add(verdict, " of %s", dtype_name(request->dtype));
    } else if (request->kind != BARRIER) {
        verdict_add(verdict, " of %" PRId64 " %s", request->count, dtype_name(request->dtype));
    }
    if (info->reduces) {
        verdict_add(verdict, " by %s", combiner_names[request->combiner]);
    }
    if (request->width != 0) {
        verdict_add(verdict, " (an operator's rows of %" PRId64 ")", request->width);
    }
    if (info->has_root || !operation_is_collective(request->kind)) {
        const char *role = info->has_root          ? "with root"
                           : request->kind == SEND ? "to rank"
                                                   : "from rank";
        verdict_add(verdict, " %s %d", role, request->root);
    }
}

Party request_party(const RequestSlot *slot, int rank) {
    Verdict words;
    verdict_begin(&words, VERDICT_NONE);
    request_describe(&slot->request, &words);
    Party party = {.site = slot->site};
    party_add_rank(&party, rank);
    snprintf(party.request, sizeof party.request, "%.*s", (int)sizeof party.request - 1,
             words.text);
    return party;
}
