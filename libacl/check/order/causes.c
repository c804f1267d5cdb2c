#include "check/order/causes.h"

#include "check/order/timeline.h"

/* The latest ones. A loop makes each anew in every round. */
enum { KEPT = 64 };

typedef struct MissingWait {
    Edge edge;
    bool is_early_read; /* by the host, which is another mistake than an early refill */
    SharedCause cause;
} MissingWait;

static MissingWait waits[KEPT];
static size_t made, forgotten;

static bool is_early_read(const Timeline *timeline, const Pending *other) {
    return timeline == NULL && other->writes;
}

static MissingWait *find(const Timeline *timeline, const Pending *other) {
    for (size_t i = made - forgotten > KEPT ? made - KEPT : forgotten; i < made; i++) {
        MissingWait *wait = &waits[i % KEPT];
        if (wait->is_early_read == is_early_read(timeline, other) &&
            order_edge_orders(&wait->edge, timeline, other)) {
            return wait;
        }
    }
    return NULL;
}

SharedCause *cause_of_conflict(const Timeline *timeline, const Pending *other) {
    MissingWait *wait = find(timeline, other);
    if (wait == NULL) {
        wait = &waits[made++ % KEPT];
        order_edge_set(&wait->edge, timeline, other->timeline);
        wait->is_early_read = is_early_read(timeline, other);
        wait->cause = (SharedCause){0};
    }
    return &wait->cause;
}

SharedCause cause_known_for(const Timeline *timeline, const Pending *other) {
    const MissingWait *wait = find(timeline, other);
    return wait != NULL ? wait->cause : (SharedCause){0};
}

void causes_forget(void) {
    for (size_t i = 0; i < KEPT; i++) {
        moment_release(waits[i].edge.after);
        waits[i].edge.after = NULL;
    }
    forgotten = made;
}
