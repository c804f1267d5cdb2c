#include "runtime/pause.h"

#include "base/lock.h"
#include "base/thread.h"
#include "runtime/interrupt.h"
#include "runtime/stream.h"

enum { PAUSED = 1 << 30, POLL_NS = 200 * 1000 };

/* Those that are under way, and PAUSED. */
static atomic_uint copies;

void pause_forbid(void) {
    if (atomic_fetch_add(&copies, 1) & PAUSED) {
        copies--;
        LOCK_RUNTIME(); /* which a pause keeps to its end */
        copies++;
    }
}

void pause_allow(void) {
    copies--;
}

static bool may_touch(const Task *task, const Allocation *allocation) {
    for (uint32_t i = 0; i < task->use_count; i++) {
        const Allocation *used = task->uses[i].allocation;
        if (used == allocation || (used != NULL && used->maker == MADE_BY_RESERVE &&
                                   allocation->maker == MADE_BY_PHYSICAL)) {
            return true;
        }
    }
    return task->is_compound;
}

typedef enum Obstacle {
    NO_OBSTACLE,
    WORK_THAT_ENDS,
    WORK_THAT_MAY_BLOCK, /* perhaps on other streams, which must therefore go on */
} Obstacle;

static Obstacle find_obstacle(const Allocation *allocation) {
    Obstacle found = NO_OBSTACLE;
    for (Link *link = streams_list()->first; link != NULL; link = link->next) {
        const Queue *queue = &stream_at(link)->queue;
        if (queue->blocking_work != NULL && may_touch(queue->blocking_work, allocation)) {
            return WORK_THAT_MAY_BLOCK;
        }
        if (queue->running && !queue->running_may_block && !queue->is_held_back) {
            found = WORK_THAT_ENDS;
        }
    }
    return found;
}

/* A task starts only under the runtime's lock, so once none runs, that lock keeps it so. */
Status pause_begin(const Allocation *allocation) {
    if (task_scope_is_open()) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "an operator's kernel cannot wait for running work, which it is a part of; "
                    "make this call outside the operator");
    }
    for (Obstacle obstacle; (obstacle = find_obstacle(allocation)) != NO_OBSTACLE;) {
        int holds = obstacle == WORK_THAT_ENDS;
        queues_hold_back(holds);
        Status status = interruptible_nap();
        queues_hold_back(-holds);
        TRY(status);
    }
    copies |= PAUSED;
    for (unsigned seen; (seen = copies) != PAUSED;) {
        futex_wait(&copies, seen, clock_ns() + POLL_NS);
    }
    return ACL_SUCCESS;
}

void pause_end(void) {
    copies &= ~(unsigned)PAUSED;
}
