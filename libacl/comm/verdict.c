#include "comm/verdict.h"

#include "comm/root_info.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    HcclResult result;
    Status fault;
} statuses[VERDICT_KINDS] = {
    [VERDICT_MISMATCH] = {HCCL_E_PARA, ACL_ERROR_RT_PARAM_INVALID},
    [VERDICT_LOST] = {HCCL_E_REMOTE, ACL_ERROR_RT_FFTS_PLUS_TIMEOUT},
    [VERDICT_TIMED_OUT] = {HCCL_E_TIMEOUT, ACL_ERROR_RT_FFTS_PLUS_TIMEOUT},
    [VERDICT_NOT_CONNECTED] = {HCCL_E_NOT_FOUND, ACL_ERROR_RT_FFTS_PLUS_TIMEOUT},
};

void verdict_begin(Verdict *verdict, VerdictKind kind) {
    *verdict = (Verdict){.kind = kind};
}

void verdict_add(Verdict *verdict, const char *format, ...) {
    size_t length = strlen(verdict->text), room = sizeof verdict->text - length;
    va_list arguments;
    va_start(arguments, format);
    if ((size_t)vsnprintf(verdict->text + length, room, format, arguments) >= room) {
        memcpy(verdict->text + sizeof verdict->text - sizeof "...", "...", sizeof "...");
    }
    va_end(arguments);
}

int verdict_add_ranks(Verdict *verdict, const bool *is_marked, int count) {
    int marked = 0;
    for (int rank = 0; rank < count; rank++) {
        marked += is_marked[rank];
    }
    const char *lead = marked == 1 ? "rank " : "ranks ";
    for (int first = 0, last = 0; first < count; first = ++last) {
        if (!is_marked[first]) {
            continue;
        }
        while (last + 1 < count && is_marked[last + 1]) {
            last++;
        }
        verdict_add(verdict, "%s%d", lead, first);
        if (last > first) {
            verdict_add(verdict, "%s%d", last == first + 1 ? ", " : "-", last);
        }
        lead = ", ";
    }
    return marked;
}

void verdict_add_party(Verdict *verdict, const Party *party) {
    Mistake *mistake = &verdict->mistake;
    if (mistake->party_count == 0) {
        mistake->identity = unique_number();
    }
    for (Party *known = mistake->parties; known < mistake->parties + mistake->party_count;
         known++) {
        if (strncmp(known->request, party->request, sizeof party->request) == 0 &&
            memcmp(&known->site, &party->site, sizeof party->site) == 0) {
            for (size_t i = 0; i < sizeof party->ranks; i++) {
                known->ranks[i] |= party->ranks[i];
            }
            return;
        }
    }
    if (mistake->party_count < MAX_PARTIES) {
        mistake->parties[mistake->party_count++] = *party;
    }
}

void verdict_receive(Verdict *verdict, const Verdict *foreign) {
    memcpy(verdict, foreign, sizeof *verdict);
    if (verdict->kind == VERDICT_NONE || verdict->kind >= VERDICT_KINDS) {
        verdict->kind = VERDICT_LOST;
    }
    verdict->text[sizeof verdict->text - 1] = '\0';
    for (char *at = verdict->text; *at != '\0'; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7F) {
            *at = '?';
        }
    }
}

static void tell_checker(const Verdict *verdict) {
    if (checking && verdict->kind == VERDICT_MISMATCH && verdict->mistake.party_count > 0) {
        check_mismatch(&verdict->mistake, verdict->text);
    }
}

HcclResult verdict_raise(const Verdict *verdict) {
    tell_checker(verdict);
    HcclResult result = statuses[verdict->kind].result;
    return FAIL(result, "%s", verdict->text);
}

Status verdict_raise_as_fault(const Verdict *verdict) {
    tell_checker(verdict);
    return FAIL(statuses[verdict->kind].fault, "%s", verdict->text);
}
