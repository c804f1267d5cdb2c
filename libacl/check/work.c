/* Judges one operator, copy or fill. */
#include "check/host/signals.h"
#include "check/memory/graph_blocks.h"
#include "check/memory/protection.h"
#include "check/memory/regions.h"
#include "check/memory/written.h"
#include "check/order/order.h"

#include <inttypes.h>

static bool writes(const Access *access) {
    return (access->uses & (USE_WRITE | USE_SCRATCH)) != 0;
}

static void judge_order(const Timeline *timeline, Touch touch, const Access *access,
                        const Footprint *bytes, const Region *region) {
    const Pending *other = order_find_conflict(timeline, bytes, writes(access));
    if (other == NULL) {
        return;
    }
    Finding finding = {
        MISSING_SYNC, touch, touch_of(other), pool_blocks_subject(region, bytes->address),
        .fix = "synchronise that stream first, or use the Async form of this call on it"};
    char where[32] = "";
    if (timeline != NULL) {
        finding.kind = STREAM_RACE;
        finding.fix = "record an event after the earlier work, and make this stream wait for it";
        snprintf(where, sizeof where, " on stream %d", touch.stream);
    } else if (access->uses & USE_IN_CALL) {
        finding.fix = "synchronise that stream first: ordinary host memory is read during the call";
    }
    if (timeline != NULL && order_overtakes(timeline, other)) {
        finding.fix = "empty the framework's launch queue first, or make this call through it";
        finding_report(&finding,
                       "%s%s can overtake %s, which %ss the same bytes from a launch queue",
                       touch.caller.call, where, other->caller.call, finding.earlier.action);
        return;
    }
    if (other->former.ended.call != NULL) {
        finding.former = &other->former;
        finding.fix = "the earlier work's block went back to its pool too soon: tell the pool of "
                      "that stream, with record_stream in PyTorch, or wait for it first";
    }
    finding_report(&finding, "%s%s %ss bytes that %s on stream %d %ss, with no %s between them",
                   touch.caller.call, where, touch.action, other->caller.call,
                   finding.earlier.stream, finding.earlier.action,
                   timeline != NULL ? "order" : "wait");
}

static void judge_values(const Region *region, Touch touch, const Footprint *bytes,
                         const char *does) {
    int64_t unwritten = region_is_device_memory(region) ? written_find(region, bytes, false) : -1;
    if (unwritten < 0 || region_is_shared(region, bytes->low, bytes->high)) {
        return;
    }
    uintptr_t address = region->subject.address + (uintptr_t)unwritten;
    const Subject *subject = pool_blocks_subject(region, address);
    touch.action = "read";
    finding_report(&(Finding){UNINITIALIZED_READ, touch, .subject = subject,
                              "copy to it, or clear it with aclrtMemset, first"},
                   "%s %s from %s, but nothing wrote byte %" PRId64 " of its %s", touch.caller.call,
                   does, touch.argument, (int64_t)(address - subject->address),
                   subject == &region->subject ? subject->what : "block");
}

/* When work is judged. Outside a graph, that is both at once. */
typedef enum When { AT_CALL = 1 << 0, AT_RUN = 1 << 1, LATE = 1 << 2 } When;

static void judge(const Timeline *timeline, Caller caller, const Access *access, unsigned when) {
    Footprint bytes = footprint_of(access->address, access->view);
    Region *region = region_around(bytes.low);
    timeline = access->uses & USE_IN_CALL ? NULL : timeline;
    Touch touch = {writes(access) ? "write" : "read", caller, access->argument,
                   order_stream_id(timeline)};
    /* Bytes that are not the program's to use give no other finding. */
    if (when & AT_CALL
            ? region != NULL && pool_blocks_judge(region, touch, &bytes, access->uses & USE_SCRATCH)
            : graph_block_is_lost(access)) {
        return;
    }
    if (when & (access->uses & USE_IN_CALL ? AT_CALL : AT_RUN)) {
        judge_order(timeline, touch, access, &bytes, region);
    }
    if (when & AT_RUN && !(when & LATE) && access->uses & USE_COMPUTE) {
        judge_values(region, touch, &bytes, "computes");
    }
}

static void note_values(const Accesses *accesses, const Access *access, unsigned when) {
    Footprint to = footprint_of(access->address, access->view);
    Region *region = region_around(to.low);
    if (!region_is_device_memory(region)) {
        return;
    }
    const Access *source = accesses->is_copy && !(when & LATE) ? &accesses->items[1] : NULL;
    const Region *from_region = source != NULL ? region_around(source->address) : NULL;
    if (!region_is_device_memory(from_region)) {
        written_set(region, &to, true);
        return;
    }
    Footprint from = footprint_of(source->address, source->view);
    if (region_is_shared(from_region, from.low, from.high)) {
        written_set(region, &to, true);
    } else if (dtype_size(from.view.dtype) == dtype_size(to.view.dtype)) {
        written_copy(region, &to, from_region, &from);
    } else {
        written_set(region, &to, written_find(from_region, &from, true) >= 0);
    }
}

static void note_pending(Timeline *timeline, Caller caller, const Access *access) {
    Footprint bytes = footprint_of(access->address, access->view);
    Region *region = region_around(bytes.low);
    Region *pinned = region_is(region, REGION_PINNED) ? region : NULL;
    const Pending *added =
        order_add(timeline, caller, access->argument, &bytes, writes(access), pinned);
    if (added != NULL && pinned != NULL) {
        protection_add(added);
    }
}

static Caller caller_of(const Accesses *accesses, int64_t item) {
    return accesses->callers != NULL ? accesses->callers[item] : accesses->caller;
}

/* A null timeline is the host. */
static void judge_all(Timeline *timeline, const Accesses *accesses, unsigned when) {
    LOCK_CHECKER();
    timeline = order_acting(timeline);
    findings_next_occasion();
    protection_restore();
    for (int64_t i = 0; i < accesses->count; i++) {
        judge(timeline, caller_of(accesses, i), &accesses->items[i], when);
    }
    if (!(when & AT_RUN)) {
        return;
    }
    *(accesses->is_operator ? &totals->operators : &totals->copies) += 1;
    if (timeline != NULL) {
        order_advance(timeline);
    }
    for (int64_t i = 0; i < accesses->count; i++) {
        const Access *access = &accesses->items[i];
        if (access->uses & USE_WRITE) {
            note_values(accesses, access, when);
        }
        if (timeline != NULL && !(access->uses & USE_IN_CALL)) {
            note_pending(timeline, caller_of(accesses, i), access);
        }
    }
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

void check_captured(const Accesses *accesses) {
    judge_all(NULL, accesses, AT_CALL);
}

void check_replayed(Timeline *timeline, Accesses *accesses) {
    judge_queued(timeline, accesses, AT_RUN);
}

void check_late(Timeline *timeline, Accesses *accesses) {
    judge_queued(timeline, accesses, AT_RUN | LATE);
}

/* A framework's `item()` copies one value to a variable on the stack. Other downloads may only be
 * moving the bytes, as when a model goes to the host before its weights are loaded. */
static void judge_download_of_value(const Accesses *accesses) {
    enum { LARGEST_VALUE = 16, NEAR_ON_STACK = 1 << 16 };
    const Access *to = &accesses->items[0], *from = &accesses->items[1];
    if (to->address - (uintptr_t)__builtin_frame_address(0) > NEAR_ON_STACK) {
        return;
    }
    Footprint bytes = footprint_of(from->address, from->view);
    LOCK_CHECKER();
    const Region *region = region_around(bytes.low);
    const Block *block = pool_block_at(region, bytes.low);
    if (block != NULL && block->subject.ended.call == NULL && region->is_pool &&
        bytes.high - bytes.low <= LARGEST_VALUE &&
        bytes.high <= block->subject.address + block->subject.size) {
        judge_values(region, (Touch){"read", accesses->caller, from->argument, ON_HOST}, &bytes,
                     "takes a value");
    }
}

void check_blocking(const Accesses *accesses) {
    judge_all(NULL, accesses, AT_CALL | AT_RUN);
    if (accesses->is_copy) {
        judge_download_of_value(accesses);
    }
}
