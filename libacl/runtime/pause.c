#include "runtime/pause.h"

#include "runtime/interrupt.h"
#include "runtime/stream.h"

static pthread_rwlock_t copies = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void pause_forbid(void) {
    pthread_rwlock_rdlock(&copies);
}

void pause_allow(void) {
    pthread_rwlock_unlock(&copies);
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
    pthread_rwlock_wrlock(&copies);
    return ACL_SUCCESS;
}

void pause_end(void) {
    pthread_rwlock_unlock(&copies);
}
