#include "check/cases.h"

#include "check/journal.h"
#include "check/memory/pool_blocks.h"
#include "check/memory/regions.h"
#include "check/memory/written.h"
#include "check/spares.h"
#include "tensor/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct Suspicion {
    struct Suspicion *next;
    Conflict conflict;
    char argument[32];
    Subject former;
    bool writes;
    Time time, since;
    Footprint bytes;
    History *history; /* null if all those bytes are touched */
} Suspicion;

/* An access, with what was true of its memory when it was queued. */
typedef struct Party {
    Footprint bytes;
    unsigned uses;
    Caller caller;
    char argument[64];
    int stream;
    Region *region; /* null unless it is device memory */
    bool is_known;  /* the region's record of written bytes speaks for it */
    bool is_excused, is_taken, is_in_block;
    Subject subject;
    Suspicion *suspicions;

    /* Of a named access: its reads, then its writes. */
    History *histories[2];
    Spans spans[2];
} Party;

struct Case {
    JournalEntry entry;
    Case *next_awaiting;
    Time time, over;
    Trail trail;
    bool is_copy;
    int join_axis; /* or -1 */
    int64_t count;
    Party parties[];
};

enum { FEW_PARTIES = 5 };
SPARES(small_cases, sizeof(Case) + FEW_PARTIES * sizeof(Party));

Case *case_open(const Accesses *accesses, bool is_late) {
    size_t size = sizeof(Case) + (size_t)accesses->count * sizeof(Party);
    Case *own = accesses->count <= FEW_PARTIES ? spares_take(&small_cases) : check_alloc(size);
    if (own == NULL) {
        return NULL;
    }
    memset(own, 0, size);
    own->is_copy = accesses->is_copy;
    own->join_axis = accesses->is_join ? accesses->join_axis : -1;
    own->count = accesses->count;
    for (int64_t i = 0; i < own->count; i++) {
        const Access *access = &accesses->items[i];
        Party *party = &own->parties[i];
        party->bytes = footprint_of(access->address, access->view);
        party->uses = access->uses;
        memccpy(party->argument, access->argument, '\0', sizeof party->argument - 1);
        Region *region = region_around(party->bytes.low);
        if (region_is_device_memory(region)) {
            party->region = region;
            const Subject *subject = pool_blocks_subject(region, access->address);
            party->subject = *subject;
            party->is_in_block = subject != &region->subject;
            party->is_known = !region_is_shared(region, party->bytes.low, party->bytes.high) &&
                              !(is_late && region->handed_over_at > accesses->handovers);
        }
    }
    return own;
}

void case_set_touch(Case *own, int64_t item, Touch touch) {
    if (own != NULL) {
        own->parties[item].caller = touch.caller;
        own->parties[item].stream = touch.stream;
    }
}

void case_set_history(Case *own, int64_t item, bool writes, History *history) {
    if (own != NULL) {
        own->parties[item].histories[writes] = history_retain(history);
    }
}

void case_excuse(Case *own, int64_t item) {
    if (own != NULL) {
        own->parties[item].is_excused = true;
    }
}

void case_take_value(Case *own, int64_t item) {
    if (own != NULL) {
        own->parties[item].uses |= USE_COMPUTE;
        own->parties[item].is_taken = true;
    }
}

void case_suspect(Case *own, int64_t item, const Conflict *conflict, const Pending *other,
                  Time since) {
    Suspicion *suspicion = own != NULL ? check_alloc(sizeof *suspicion) : NULL;
    if (suspicion != NULL) {
        Party *party = &own->parties[item];
        *suspicion = (Suspicion){.next = party->suspicions,
                                 .conflict = *conflict,
                                 .writes = other->writes,
                                 .time = other->time,
                                 .since = since,
                                 .bytes = other->bytes,
                                 .history = history_retain(other->history)};
        memccpy(suspicion->argument, other->argument, '\0', sizeof suspicion->argument - 1);
        suspicion->conflict.finding.earlier.argument = suspicion->argument;
        suspicion->conflict.finding.now.argument = party->argument;
        suspicion->conflict.finding.subject = party->region != NULL ? &party->subject : NULL;
        suspicion->former = other->former;
        suspicion->conflict.finding.former =
            conflict->finding.former != NULL ? &suspicion->former : NULL;
        party->suspicions = suspicion;
    }
}

/* Messages */

typedef struct ElementText {
    char text[128 + MAX_RANK * 24];
} ElementText;

/* Such as "page or row 7 of key, at [7, 3, 0]". */
static ElementText element_text(const char *argument, const Footprint *bytes, uintptr_t address) {
    const Tensor *view = &bytes->view;
    int64_t left = (int64_t)(address - bytes->low) / dtype_size(view->dtype), index[MAX_RANK] = {0};
    for (unsigned done = 0; done + 1 != 1U << view->rank;) {
        int axis = -1;
        for (int i = 0; i < view->rank; i++) {
            bool is_longer = axis < 0 || llabs(view->strides[i]) > llabs(view->strides[axis]);
            axis = !(done >> i & 1) && is_longer ? i : axis;
        }
        int64_t stride = llabs(view->strides[axis]), last = view->dims[axis] - 1;
        int64_t steps = stride > 0 ? min_i64(left / stride, last) : 0;
        index[axis] = view->strides[axis] < 0 ? last - steps : steps;
        left -= steps * stride;
        done |= 1U << axis;
    }
    ElementText result;
    if (view->rank > 1) {
        snprintf(result.text, sizeof result.text, "page or row %" PRId64 " of %s, at %.*s",
                 index[0], argument, MAX_RANK * 22, DIMS_TEXT(index, view->rank));
    } else {
        snprintf(result.text, sizeof result.text, "element %" PRId64 " of %s", index[0], argument);
    }
    return result;
}

void report_conflict(const Conflict *conflict, const char *place) {
    const Finding *finding = &conflict->finding;
    const Touch *now = &finding->now, *earlier = &finding->earlier;
    char stream[32] = "";
    if (now->stream != ON_HOST) {
        snprintf(stream, sizeof stream, " on stream %d", now->stream);
    }
    if (conflict->overtakes) {
        finding_report(finding,
                       "%s%s can overtake %s, which %ss the same bytes from a launch queue",
                       now->caller.call, stream, earlier->caller.call, earlier->action);
        return;
    }
    finding_report(finding, "%s%s %ss bytes that %s on stream %d %ss, with no %s between them%s%s",
                   now->caller.call, stream, now->action, earlier->caller.call, earlier->stream,
                   earlier->action, now->stream != ON_HOST ? "order" : "wait",
                   *place != '\0' ? ": " : "", place);
}

/* Written bytes */

static int64_t offset_in_region(const Party *party, int64_t offset) {
    return (int64_t)(party->bytes.address - party->region->subject.address) + offset;
}

static bool is_named(const Party *party) {
    return (party->uses & USE_NAMED) != 0;
}

/* A pool's blocks that were lately given unwritten bytes by a copy, with the block to blame. */
typedef struct Heir {
    uintptr_t address;
    CallSite made;
    Subject source;
} Heir;

static Heir *heir_place(const Subject *block) {
    static Heir heirs[251];
    return &heirs[block->address % COUNT_OF(heirs)];
}

static const Subject *unwritten_source(const Party *party) {
    const Subject *block = &party->subject;
    const Heir *heir = heir_place(block);
    return heir->address == block->address && heir->made == block->made.site ? &heir->source
                                                                             : block;
}

/* `source` has given it unwritten bytes. */
static void note_heir(const Party *party, const Party *source) {
    if (party->region->is_pool && source->is_in_block) {
        const Subject *block = &party->subject;
        *heir_place(block) = (Heir){block->address, block->made.site, *unwritten_source(source)};
    }
}

static void report_unwritten(const Party *party, const char *what, int64_t byte) {
    if (party->is_excused) {
        return;
    }
    finding_report(&(Finding){UNINITIALIZED_READ,
                              {"read", party->caller, party->argument, party->stream},
                              .subject = unwritten_source(party),
                              is_named(party)
                                  ? "correct the index or length that names it, or write it first"
                                  : "copy to it, or clear it with aclrtMemset, first"},
                   "%s %s from %s, but nothing wrote byte %" PRId64 " of its %s",
                   party->caller.call, party->is_taken ? "takes a value" : "computes", what,
                   byte - (int64_t)(party->subject.address - party->region->subject.address),
                   party->is_in_block ? "block" : party->subject.what);
}

static void judge_whole_input(const Party *party) {
    int64_t unwritten = party->uses & USE_COMPUTE && party->is_known && !is_named(party)
                            ? written_find(party->region, &party->bytes, false)
                            : -1;
    if (unwritten >= 0 && !(party->uses & USE_PADDED && party->is_in_block &&
                            written_find(party->region, &party->bytes, true) >= 0)) {
        report_unwritten(party, party->argument, unwritten);
    }
}

static void note_whole_output(const Party *party, const Party *source) {
    const Footprint *to = &party->bytes;
    if (source == NULL || !source->is_known || !party->is_known) {
        written_set(party->region, to, true);
        return;
    }
    if (written_find(source->region, &source->bytes, false) >= 0) {
        note_heir(party, source);
    }
    written_copy(party->region, to, source->region, &source->bytes);
}

/* The whole of `out` has just been marked as written. */
static void note_joined_parts(const Party *members, const Party *out, int axis) {
    const Tensor *whole = &out->bytes.view;
    int64_t start = 0;
    for (const Party *member = members; member < out; member++) {
        const Tensor *view = &member->bytes.view;
        if (tensor_count(view) == 0) {
            continue;
        }
        bool has_axis = view->rank == whole->rank;
        int64_t length = has_axis ? view->dims[axis] : 1;
        if (member->is_known && written_find(member->region, &member->bytes, false) >= 0) {
            Tensor part = has_axis ? view_slice(whole, axis, start, length, 1)
                                   : view_select(whole, axis, start);
            int64_t offset = part.place.offset - whole->place.offset;
            Footprint to = footprint_of(out->bytes.address + (uintptr_t)offset, &part);
            note_heir(out, member);
            written_copy(out->region, &to, member->region, &member->bytes);
        }
        start += length;
    }
}

static void judge_named_input(const Party *party, const Stretch *stretch) {
    int64_t first = offset_in_region(party, stretch->from_offset), end = first + stretch->bytes;
    int64_t unwritten = written_find_in_range(party->region, first, end, false);
    if (unwritten < end) {
        uintptr_t address = party->region->subject.address + (uintptr_t)unwritten;
        report_unwritten(party, element_text(party->argument, &party->bytes, address).text,
                         unwritten);
    }
}

static void add_span(Party *party, bool writes, int64_t offset, int64_t bytes) {
    if (party != NULL && is_named(party)) {
        uintptr_t low = party->bytes.address + (uintptr_t)offset;
        spans_add(&party->spans[writes], low, low + (uintptr_t)bytes);
    }
}

/* Bytes that go where no trail follows them are judged as they leave. */
static void follow_stretch(Case *own, const Stretch *stretch) {
    Party *from = stretch->from >= 0 ? &own->parties[stretch->from] : NULL;
    Party *to = stretch->to >= 0 ? &own->parties[stretch->to] : NULL;
    add_span(from, false, stretch->from_offset, stretch->bytes);
    add_span(to, true, stretch->to_offset, stretch->bytes);
    bool is_known = from != NULL && from->is_known;
    if (to == NULL || !is_named(to) || to->region == NULL) {
        if (is_known && (stretch->to == TRAIL_COMPUTES || from->uses & USE_COMPUTE)) {
            judge_named_input(from, stretch);
        }
        return;
    }
    int64_t first = offset_in_region(to, stretch->to_offset);
    if (!is_known || !to->is_known) {
        written_set_range(to->region, first, first + stretch->bytes, true);
    } else if (to != from || stretch->to_offset != stretch->from_offset) {
        int64_t start = offset_in_region(from, stretch->from_offset), end = start + stretch->bytes;
        if (written_find_in_range(from->region, start, end, false) < end) {
            note_heir(to, from);
        }
        written_copy_range(to->region, first, from->region, start, stretch->bytes);
    }
}

/* Without a trail, outputs count as written. A bad index may be why the operator failed, so tables
 * of indices are then judged as a whole. */
static void do_without_trail(Party *party, TrailState state) {
    DType dtype = party->bytes.view.dtype;
    bool may_be_cause =
        state == TRAIL_NONE && !uses_write(party->uses) && (dtype == DT_I32 || dtype == DT_I64);
    if (state == TRAIL_TOO_LONG || may_be_cause) {
        spans_add(&party->spans[uses_write(party->uses)], party->bytes.low, party->bytes.high);
        party->uses &= ~(unsigned)(USE_NAMED | (may_be_cause ? 0 : USE_COMPUTE));
    } else if (party->uses & USE_WRITE && party->region != NULL) {
        written_set(party->region, &party->bytes, true);
    }
}

static void judge_values(Case *own) {
    Party *end = own->parties + own->count;
    for (Party *party = own->parties; party < end; party++) {
        if (is_named(party) && own->trail.state != TRAIL_WHOLE) {
            do_without_trail(party, own->trail.state);
        }
        judge_whole_input(party);
    }
    for (const Party *party = own->parties; party < end; party++) {
        if (party->uses & USE_WRITE && party->region != NULL && !is_named(party)) {
            note_whole_output(party, own->is_copy ? &own->parties[1] : NULL);
            if (own->join_axis >= 0 && party->is_known && !(party->uses & USE_SCRATCH)) {
                note_joined_parts(own->parties, party, own->join_axis);
            }
        }
    }
    for (int64_t i = 0; own->trail.state == TRAIL_WHOLE && i < own->trail.count; i++) {
        follow_stretch(own, &own->trail.stretches[i]);
    }
}

/* Conflicts */

/* A suspicion that holds. */
typedef struct Proof {
    const Suspicion *suspicion;
    Meeting meeting;
    Time time;
    bool writes;
} Proof;

static Meeting find_meeting(Party *party, bool writes, const Suspicion *suspicion) {
    History *history = suspicion->history;
    if (is_named(party)) {
        Spans *spans = &party->spans[writes];
        return history != NULL ? history_meet_spans(history, suspicion->since, spans)
                               : (Meeting){NULL, spans_find(spans, &suspicion->bytes)};
    }
    if (writes != uses_write(party->uses)) {
        return (Meeting){0};
    }
    return history != NULL
               ? history_meet_view(history, suspicion->since, &party->bytes)
               : (Meeting){NULL, party->bytes.low > suspicion->bytes.low ? party->bytes.low
                                                                         : suspicion->bytes.low};
}

static void judge_suspicions(Party *party) {
    Proof latest = {0};
    for (const Suspicion *each = party->suspicions; each != NULL; each = each->next) {
        for (int writes = 1; writes >= !each->writes; writes--) {
            Meeting meeting = find_meeting(party, writes, each);
            Time time = meeting.visit != NULL ? meeting.visit->time : each->time;
            if (meeting.address != 0 &&
                (latest.suspicion == NULL || time > latest.time ||
                 (time == latest.time && each->writes && !latest.suspicion->writes))) {
                latest = (Proof){each, meeting, time, writes};
            }
        }
    }
    if (latest.suspicion == NULL) {
        return;
    }
    Conflict conflict = latest.suspicion->conflict;
    conflict.finding.cause = conflict.cause.is_reported ? &conflict.cause : NULL;
    Touch *earlier = &conflict.finding.earlier;
    conflict.finding.now.action = latest.writes ? "write" : "read";
    if (latest.meeting.visit != NULL) {
        earlier->caller = latest.meeting.visit->caller;
        earlier->argument = latest.meeting.visit->argument;
    }
    ElementText place =
        is_named(party)
            ? element_text(party->argument, &party->bytes, latest.meeting.address)
            : element_text(earlier->argument, &latest.suspicion->bytes, latest.meeting.address);
    report_conflict(&conflict, place.text);
}

static void close_party(const Case *own, Party *party) {
    for (int writes = 0; writes < 2; writes++) {
        if (party->histories[writes] != NULL) {
            Visit visit = {.time = own->time, .caller = party->caller};
            memccpy(visit.argument, party->argument, '\0', sizeof visit.argument - 1);
            history_add(party->histories[writes], &visit, &party->spans[writes], own->over);
            history_release(party->histories[writes]);
        }
        free(party->spans[writes].items);
    }
    for (Suspicion *next; party->suspicions != NULL; party->suspicions = next) {
        next = party->suspicions->next;
        history_release(party->suspicions->history);
        free(party->suspicions);
    }
}

static void take_case(JournalEntry *entry) {
    Case *own = (Case *)entry;
    findings_next_occasion();
    judge_values(own);
    for (int64_t i = 0; i < own->count; i++) {
        judge_suspicions(&own->parties[i]);
        close_party(own, &own->parties[i]);
    }
    free(own->trail.stretches);
    own->count <= FEW_PARTIES ? spares_give(&small_cases, own) : free(own);
}

void case_file(Case *own, Accesses *accesses, Time time, Time over) {
    if (own == NULL) {
        return;
    }
    own->time = time;
    own->over = over;
    own->entry = (JournalEntry){.take = take_case, .waits = accesses->has_trail};
    if (accesses->has_trail) {
        *(accesses->first_awaiting != NULL ? &accesses->last_awaiting->next_awaiting
                                           : &accesses->first_awaiting) = own;
        accesses->last_awaiting = own;
    }
    journal_add(&own->entry);
}

/* False if no case was waiting. */
static bool answer(Accesses *accesses) {
    LOCK_CHECKER();
    Case *own = accesses->first_awaiting;
    Trail trail = accesses->trail;
    accesses->trail = (Trail){0};
    if (own == NULL) {
        free(trail.stretches);
        return false;
    }
    accesses->first_awaiting = own->next_awaiting;
    own->trail = trail;
    journal_release(&own->entry);
    return true;
}

void check_performed(Accesses *accesses) {
    if (accesses->has_trail) {
        answer(accesses);
    }
}

void check_disposed(Accesses *accesses) {
    while (accesses->has_trail && answer(accesses)) {
    }
}
