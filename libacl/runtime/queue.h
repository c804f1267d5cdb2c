/* A stream's tasks, the thread that runs them, and waiting for them.
 *
 * Tasks are numbered from 1 in the order of submission, and a task's number is its ticket. Any
 * thread may run the next task, but only one runs at a time. Every call here needs the runtime's
 * lock, and those that wait or run a task give it up meanwhile. */
#pragma once

#include "runtime/failure.h"
#include "runtime/state.h"
#include "runtime/task.h"
#include "tools/track.h"

#include <pthread.h>

typedef uint64_t Ticket;

enum { MAX_QUEUED_TASKS = (1 << 20) + 4096 };

/* How a blocking callback stands. */
typedef enum Hold { HOLD_NONE, HOLD_DUE, HOLD_RUNNING } Hold;

/* Why work that has not started never will. */
typedef enum Drop {
    DROP_NONE,
    DROP_BY_FORCE,
    DROP_ON_INTERRUPT,
    DROP_AT_EXIT,
    DROP_UNANSWERED
} Drop;

/* A zeroed Queue is empty. */
typedef struct Queue {
    Task *first, *last; /* not started yet */
    Ticket submitted, completed;
    int64_t staged_cost; /* of the unfinished tasks that are staged */
    bool running, running_may_block;
    bool is_held_back;         /* the running task has yet to begin */
    const Task *blocking_work; /* the running task, if it may block and touch memory */
    _Atomic Drop dropping;
    Failure *drop;   /* made when the first work is dropped */
    Ticket promised; /* the last ticket that another queue was made to wait for */
    Ticket given_up; /* the last one whose wait was interrupted */

    bool has_thread, thread_should_exit;
    pthread_t thread;
    Signal work; /* wakes that thread */

    Signal progress;
    Ticket wanted;         /* the first ticket that anyone waits for, or 0 */
    struct Queue *awaited; /* the queue that the running task waits for */
    Ticket awaited_ticket;
    uint64_t sleeper; /* the latest thread to wait for it with no time-out in sight, or 0 */
    Ticket sleepers_ticket;
    bool only_awaits_ranks; /* the running task waits for slow ranks, with a time-out of its own */
    bool awaits_program;    /* the running task waits for a record that has yet to be queued */

    Hold hold;
    uint64_t holder; /* the thread that the callback is for */

    /* Of its finished tasks, and of those that they waited for. One stays until the queue's own
     * synchronise, or until the program has been told of it elsewhere and queues more. */
    Failures failures;

    Track track;
} Queue;

static inline bool queue_is_idle(const Queue *queue) {
    return queue->completed == queue->submitted;
}

/* Inside a scope, this thread is doing a part of some task, which any unfinished work may be
 * waiting for. These three need no lock. */
void task_scope_enter(void);
void task_scope_leave(void);
bool task_scope_is_open(void);

/* For a task that may block, to ask now and then: whether its stream's work is being dropped. It
 * needs no lock. */
bool queue_running_is_dropped(void);

/* On a stream's own thread its queue, and elsewhere null. It needs no lock. */
Queue *queue_served(void);

/* Gives `task` the ticket `submitted + 1`, and runs it now if it is small and the queue is idle. */
Status queue_push(Queue *queue, Task *task);

/* After this the next push cannot fail, if the lock is kept. */
Status queue_make_room(Queue *queue);

/* Runs `task` on this thread whatever it costs. The queue must be idle. */
void queue_run_now(Queue *queue, Task *task);

/* For a compound task, under no lock: runs one of its parts, or drops it, and keeps its failure. */
void queue_perform(Queue *queue, Task *task);

/* Adds to a count. While that is above zero, no queue begins work that touches memory. */
void queues_hold_back(int change);

/* Backpressure: a caller that finds the queue long waits in queue_throttle until it is shorter. */
bool queue_is_long(const Queue *queue);
void queue_throttle(Queue *queue);

/* Waits for `ticket` on behalf of the program. Fails with `timeout_status`, also if it is
 * interrupted, or if only the caller itself could end the wait. */
Status queue_wait(Queue *queue, Ticket ticket, Deadline deadline, Status timeout_status);

/* Only waits. False if the deadline or an interrupt came first. */
bool queue_await(Queue *queue, Ticket ticket, Deadline deadline);

/* For the running task of `waiter`: waits for a ticket of `queue`, or until `waiter` is dropped. */
void queue_wait_as_task(Queue *waiter, Queue *queue, Ticket ticket);

/* Keeps a failure that no task's status carries. */
void queue_fail(Queue *queue, Status status, const char *message);

/* For the queue's own synchronise: reports its failures, and forgets them. */
Status queue_take_failures(Queue *queue);

void queue_set_hold(Queue *queue, Hold hold, uint64_t holder);

/* Follows waits for events to the queue that must move first. */
const Queue *queue_first_to_move(const Queue *queue);

/* Fails if the queue has work, and this thread is running a task of any queue. */
Status queue_require_outside_task(const Queue *queue);

/* The same, and fails if this thread is inside a blocking callback that holds the queue. */
Status queue_require_outside_callback(const Queue *queue);

void queue_drop_work(Queue *queue, Drop why);

/* Makes the dropping a failure of the queue now, without waiting for a task to meet it. */
void queue_note_drop(Queue *queue);

/* Ends the dropping. */
void queue_resume(Queue *queue);

/* Waits for every task. False if it was interrupted first. */
bool queue_drain(Queue *queue);

/* Waits for every task and ends the thread. Nothing may be pushed after it. Several threads may
 * call it at once. */
void queue_close(Queue *queue);
