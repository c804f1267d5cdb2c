#include "comm/roll.h"

#include "comm/network/silence.h"

#include <string.h>
#include <unistd.h>

void roll_begin(Roll *roll, const HostId *root_host) {
    memset(roll, 0, sizeof *roll);
    memset(roll->call.hosts, -1, sizeof roll->call.hosts);
    roll->root_host = *root_host;
}

static bool has_come(const Roll *roll, int rank) {
    return roll->call.hosts[rank] >= 0;
}

static bool is_open(const Roll *roll) {
    return !roll->call.is_complete && roll->call.verdict.kind == VERDICT_NONE;
}

static bool refuses(const Roll *roll, const Entry *entry, Verdict *verdict) {
    verdict_begin(verdict, VERDICT_MISMATCH);
    if (entry->size > MAX_RANKS || entry->rank < 0 || entry->rank >= entry->size) {
        verdict_add(verdict, "process %d joined as rank %d of %d, which cannot be", entry->process,
                    entry->rank, entry->size);
    } else if (roll->count > 0 && entry->size != roll->size) {
        verdict_add(verdict,
                    "rank %d says that there are %d ranks, but rank %d says %d; give all the same "
                    "nRanks",
                    roll->first_rank, roll->size, entry->rank, entry->size);
        verdict_add_party(verdict, &roll->seats[roll->first_rank].party);
        verdict_add_party(verdict, &entry->party);
    } else if (has_come(roll, entry->rank) && roll->seats[entry->rank].ticket != entry->ticket) {
        verdict_add(verdict, "processes %d and %d both joined as rank %d; give each its own",
                    roll->seats[entry->rank].process, entry->process, entry->rank);
        verdict_add_party(verdict, &roll->seats[entry->rank].party);
        verdict_add_party(verdict, &entry->party);
    }
    return verdict->text[0] != '\0';
}

static void seat(Roll *roll, const Entry *entry) {
    if (roll->count++ == 0) {
        roll->size = entry->size;
        roll->first_rank = entry->rank;
    }
    int host = entry->rank;
    for (int rank = 0; rank < roll->size; rank++) {
        if (has_come(roll, rank) && host_ids_match(&roll->seats[rank].host, &entry->host)) {
            host = roll->call.hosts[rank];
        }
    }
    roll->seats[entry->rank] = (Seat){.host = entry->host,
                                      .ticket = entry->ticket,
                                      .process = entry->process,
                                      .party = entry->party};
    roll->call.hosts[entry->rank] = (int16_t)host;
    roll->call.has_several_hosts |= host != roll->call.hosts[roll->first_rank];
    roll->call.needs_root |=
        !host_ids_match(&entry->host, &roll->root_host) || entry->process == getpid();
}

static bool has_all(const Roll *roll) {
    for (int rank = 0; rank < roll->size && roll->call.has_several_hosts; rank++) {
        if (roll->call.addresses[rank].port == 0) {
            return false;
        }
    }
    return roll->count == roll->size;
}

void roll_enter(Roll *roll, const Entry *entry, int64_t now) {
    roll->largest_size = (int)max_i64(roll->largest_size, entry->size);
    Verdict refusal;
    if (refuses(roll, entry, &refusal)) {
        if (roll->call.verdict.kind == VERDICT_NONE) {
            roll->call.verdict = refusal;
        }
        return;
    }
    if (!has_come(roll, entry->rank)) {
        seat(roll, entry);
    }
    if (is_open(roll) && entry->verdict.kind != VERDICT_NONE) {
        verdict_receive(&roll->call.verdict, &entry->verdict);
    } else if (is_open(roll)) {
        roll->call.addresses[entry->rank] = entry->address;
        roll->call.is_complete = has_all(roll);
    }
    roll->seats[entry->rank].heard_at = now;
    roll->seats[entry->rank].knows_outcome =
        roll->call.is_complete || entry->verdict.kind != VERDICT_NONE;
    roll_review(roll, now);
}

void roll_review(Roll *roll, int64_t now) {
    bool is_known_to_all = true;
    for (int rank = 0; rank < roll->size; rank++) {
        const Seat *seat = &roll->seats[rank];
        if (!has_come(roll, rank) || seat->knows_outcome) {
            continue;
        }
        if (!is_long_silence(now - seat->heard_at)) {
            is_known_to_all = false;
        } else if (is_open(roll)) {
            verdict_begin(&roll->call.verdict, VERDICT_LOST);
            verdict_add(&roll->call.verdict,
                        "rank %d (process %d) died or was cut off while the ranks were joining",
                        rank, seat->process);
        }
    }
    roll->call.is_known_to_all = is_known_to_all && !is_open(roll);
}
