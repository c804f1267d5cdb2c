/* Judges one operator, copy or fill. */
#include "check/cases.h"
#include "check/host/signals.h"
#include "check/memory/graph_blocks.h"
#include "check/memory/in_turn.h"
#include "check/memory/pinned_blocks.h"
#include "check/memory/protection.h"
#include "check/memory/regions.h"
#include "check/order/causes.h"
#include "check/order/order.h"

/* One access, as it is judged. */
typedef struct Hearing {
    Case *own; /* null while capturing */
    int64_t item;
    const Access *access;
    const Timeline *timeline;
    Touch touch;
    const Region *region;
    const Pending *latest; /* of the conflicts that are certain */
} Hearing;

static Conflict conflict_with(const Hearing *hearing, const Pending *other) {
    const Timeline *timeline = hearing->timeline;
    Finding finding = {
        MISSING_SYNC, hearing->touch, touch_of(other),
        pool_blocks_subject(hearing->region, hearing->access->address),
        .fix = "synchronise that stream first, or use the Async form of this call on it"};
    if (timeline != NULL) {
        finding.kind = STREAM_RACE;
        finding.fix = "record an event after the earlier work, and make this stream wait for it";
    } else if (hearing->access->uses & USE_IN_CALL) {
        finding.fix = "synchronise that stream first: ordinary host memory is read during the call";
    }
    bool overtakes = timeline != NULL && order_overtakes(timeline, other);
    if (overtakes) {
        finding.fix = "empty the framework's launch queue first, or make this call through it";
    }
    if (other->former.ended.call != NULL && !overtakes) {
        /* The mistake is the same if the block's next use happens to be a blocking copy. */
        if (region_is_device_memory(hearing->region) && hearing->region->is_pool) {
            finding.kind = STREAM_RACE;
        }
        finding.former = &other->former;
        finding.fix = "the earlier work's block went back to its pool too soon: tell the pool of "
                      "that stream, with record_stream in PyTorch, or wait for it first";
    }
    return (Conflict){finding, .overtakes = overtakes};
}

static void weigh(const Pending *other, void *context) {
    Hearing *hearing = context;
    if (other->is_named || hearing->access->uses & USE_NAMED) {
        Conflict conflict = conflict_with(hearing, other);
        conflict.cause = cause_known_for(hearing->timeline, other);
        case_suspect(hearing->own, hearing->item, &conflict, other,
                     order_known_until(hearing->timeline, other->timeline));
    } else if (hearing->latest == NULL || other->time > hearing->latest->time) {
        hearing->latest = other;
    }
}

/* When work is judged. Outside a graph, that is both at once. */
typedef enum When { AT_CALL = 1 << 0, AT_RUN = 1 << 1, LATE = 1 << 2 } When;

static void judge(Case *own, int64_t item, const Timeline *timeline, Caller caller,
                  const Access *access, unsigned when) {
    Footprint bytes = footprint_of(access->address, access->view);
    Region *region = region_around(bytes.low);
    timeline = access->uses & USE_IN_CALL ? NULL : timeline;
    Touch touch = {uses_write(access->uses) ? "write" : "read", caller, access->argument,
                   order_stream_id(timeline)};
    case_set_touch(own, item, touch);
    /* Bytes that are not the program's to use give no other finding. */
    if (when & AT_CALL ? region != NULL && pool_blocks_judge(region, touch, &bytes, access)
                       : graph_block_is_lost(access)) {
        case_excuse(own, item);
        return;
    }
    if (when & (access->uses & USE_IN_CALL ? AT_CALL : AT_RUN)) {
        Hearing hearing = {own, item, access, timeline, touch, region, NULL};
        order_visit_conflicts(timeline, &bytes, uses_write(access->uses), weigh, &hearing);
        if (hearing.latest != NULL) {
            Conflict conflict = conflict_with(&hearing, hearing.latest);
            conflict.finding.cause = cause_of_conflict(timeline, hearing.latest);
            report_conflict(&conflict, "");
        }
    }
}

static void note_pending(Case *own, int64_t item, Timeline *timeline, Caller caller,
                         const Access *access) {
    Footprint bytes = footprint_of(access->address, access->view);
    if (access->uses & USE_NAMED) {
        for (int writes = 0; writes <= uses_write(access->uses); writes++) {
            case_set_history(own, item, writes,
                             order_add_named(timeline, caller, access->argument, &bytes, writes));
        }
        return;
    }
    Region *region = region_around(bytes.low);
    Region *pinned = region_is(region, REGION_PINNED) ? region : NULL;
    const Pending *added =
        order_add(timeline, caller, access->argument, &bytes, uses_write(access->uses), pinned);
    if (added != NULL && pinned != NULL) {
        protection_add(added);
    }
}

/* The replay whose work this thread is judging. */
static _Thread_local CallSite replaying;

static Caller caller_of(const Accesses *accesses, int64_t item) {
    Caller caller = accesses->callers != NULL ? accesses->callers[item] : accesses->caller;
    return replaying != 0 ? (Caller){caller.call, site_replayed(caller.site, replaying)} : caller;
}

/* A framework's `item()` copies one value to a variable on the stack. Other downloads may only be
 * moving the bytes, as when a model goes to the host before its weights are loaded. */
static bool downloads_value(const Accesses *accesses) {
    enum { LARGEST_VALUE = 16, NEAR_ON_STACK = 1 << 16 };
    const Access *to = &accesses->items[0], *from = &accesses->items[1];
    if (!accesses->is_copy || to->address - (uintptr_t)__builtin_frame_address(0) > NEAR_ON_STACK) {
        return false;
    }
    Footprint bytes = footprint_of(from->address, from->view);
    const Region *region = region_around(bytes.low);
    const Block *block = pool_block_at(region, bytes.low);
    return block != NULL && block->subject.ended.call == NULL && region->is_pool &&
           bytes.high - bytes.low <= LARGEST_VALUE &&
           bytes.high <= block->subject.address + block->subject.size;
}

/* A null timeline is the host. */
static void judge_all(Timeline *timeline, Accesses *accesses, unsigned when) {
    LOCK_CHECKER();
    timeline = order_acting(timeline);
    findings_next_occasion();
    protection_restore();
    Case *own = when & AT_RUN ? case_open(accesses, when & LATE) : NULL;
    for (int64_t i = 0; i < accesses->count; i++) {
        judge(own, i, timeline, caller_of(accesses, i), &accesses->items[i], when);
    }
    if (!(when & AT_RUN)) {
        accesses->handovers = handovers_so_far();
        return;
    }
    if (timeline == NULL && downloads_value(accesses)) {
        case_take_value(own, 1);
    }
    *(accesses->is_operator ? &totals->operators : &totals->copies) += 1;
    Time time = timeline != NULL ? order_advance(timeline) : 0;
    for (int64_t i = 0; timeline != NULL && i < accesses->count; i++) {
        if (!(accesses->items[i].uses & USE_IN_CALL)) {
            note_pending(own, i, timeline, caller_of(accesses, i), &accesses->items[i]);
        }
    }
    case_file(own, accesses, time, timeline != NULL ? order_known_until(NULL, timeline) : 0);
    pinned_blocks_note_work(accesses, when & LATE);
}

static _Atomic bool operators_reach_host;

void check_host_mapped(void) {
    operators_reach_host = true;
}

static void judge_queued(Timeline *timeline, Accesses *accesses, unsigned when) {
    if (!accesses->is_operator || operators_reach_host) {
        signals_keep(); /* a copy may close pages that a correct program goes on using */
    }
    accesses->stream = order_stream_id(timeline);
    judge_all(timeline, accesses, when);
}

void check_queued(Timeline *timeline, Accesses *accesses) {
    judge_queued(timeline, accesses, AT_CALL | AT_RUN);
}

void check_captured(Accesses *accesses) {
    judge_all(NULL, accesses, AT_CALL);
}

void check_replayed(Timeline *timeline, Accesses *accesses, CallSite replay) {
    replaying = replay;
    judge_queued(timeline, accesses, AT_RUN);
    replaying = 0;
}

void check_late(Timeline *timeline, Accesses *accesses) {
    judge_queued(timeline, accesses, AT_RUN | LATE);
}

void check_blocking(Accesses *accesses) {
    judge_all(NULL, accesses, AT_CALL | AT_RUN);
}
