/* Judges the updates of task groups, and the waits that should order them. */
#include "check/order/order.h"

/* A handle is no address, so it can stand for the group as one byte that nothing else touches. */
void check_task_group(Timeline *timeline, Caller caller, const void *handle, bool writes) {
    LOCK_CHECKER();
    if (timeline == NULL) {
        return;
    }
    timeline = order_acting(timeline);
    findings_next_occasion();
    Footprint group = footprint_of_bytes((uintptr_t)handle, 1);
    Touch touch = {writes ? "write" : "read", caller, "task group", order_stream_id(timeline)};
    const Pending *other = order_find_conflict(timeline, &group, writes);
    if (other != NULL) {
        Finding finding = {STREAM_RACE, touch, touch_of(other),
                           .fix = "make the graph wait for an external event before the group, and "
                                  "record that after each update; let a replay end before the "
                                  "next update"};
        finding_report(&finding,
                       "%s on stream %d %s a task group that %s on stream %d %s, with no order "
                       "between them",
                       caller.call, touch.stream, writes ? "updates" : "runs", other->caller.call,
                       finding.earlier.stream, other->writes ? "updates" : "runs");
    }
    order_advance(timeline);
    order_add(timeline, caller, touch.argument, &group, writes, NULL);
}

void check_never_answered(const Timeline *timeline, Caller wait) {
    LOCK_CHECKER();
    findings_next_occasion();
    Finding finding = {MISSING_SYNC,
                       {"use", wait, NULL, order_stream_id(timeline)},
                       .fix = "record the event once for each wait, and so for each replay"};
    finding_report(&finding,
                   "%s on stream %d waits for an external event or a value that nothing records or "
                   "writes",
                   wait.call, finding.now.stream);
}
