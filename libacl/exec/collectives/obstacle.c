#include "exec/collectives/obstacle.h"

#include "base/host_threads.h"
#include "base/thread.h"
#include "runtime/exit.h"

#include <string.h>

enum { SURVEY_LASTS_NS = 200 * 1000 * 1000 };

static HostThreads recent_threads(void) {
    static HostThreads threads;
    static int64_t taken_at;
    if (clock_ns() - taken_at >= SURVEY_LASTS_NS) {
        threads = host_threads_survey();
        taken_at = clock_ns();
    }
    return threads;
}

/* Then its maker may have handed it to another thread. */
static bool was_made_with_other_ranks(const Comm *comm) {
    for (Link *link = comms_list()->first; link != NULL; link = link->next) {
        const Comm *other = CONTAINER_OF(link, Comm, link);
        if (other != comm && other->maker == comm->maker &&
            memcmp(&other->communicator->key, &comm->communicator->key, sizeof(Key)) == 0) {
            return true;
        }
    }
    return false;
}

/* Whether the past suggests that `thread`, and no other, will queue the sequence's next work. */
static bool is_in_charge(uint64_t thread, const Comm *comm, const Sequence *sequence) {
    if (sequence->thread != 0) {
        return sequence->thread == thread;
    }
    bool has_used = false;
    for (size_t i = 0; i < comm_count_sequences(comm->communicator); i++) {
        if (comm->sequences[i].thread != 0 && comm->sequences[i].thread != thread) {
            return false;
        }
        has_used |= comm->sequences[i].thread == thread;
    }
    return was_made_with_other_ranks(comm) ? has_used : comm->maker == thread;
}

static bool holds_up_program(const Comm *comm, const Sequence *sequence) {
    for (Link *link = streams_list()->first; link != NULL; link = link->next) {
        const Queue *queue = &stream_at(link)->queue;
        if (queue->sleeper == 0 || queue->completed >= queue->sleepers_ticket ||
            queue_first_to_move(queue) != queue_served()) {
            continue;
        }
        HostThreads threads = recent_threads();
        if (threads.count == 1 ||
            (!threads.is_any_active && is_in_charge(queue->sleeper, comm, sequence))) {
            return true;
        }
    }
    return false;
}

Obstacle obstacle_to(const Comm *comm, const Sequence *sequence) {
    const Queue *next = sequence_next_queue(sequence);
    if (next != NULL) {
        return queue_first_to_move(next) == queue_served() ? OBSTACLE_QUEUE : OBSTACLE_NONE;
    }
    return exit_is_waiting()                  ? OBSTACLE_EXIT
           : holds_up_program(comm, sequence) ? OBSTACLE_PROGRAM
                                              : OBSTACLE_NONE;
}
