#include "runtime/queue.h"

#include "base/float_mode.h"
#include "base/thread.h"
#include "check/check.h"
#include "pool/pool.h"
#include "runtime/interrupt.h"
#include "runtime/invalid_bytes.h"
#include "runtime/stack.h"
#include "runtime/usage.h"
#include "tools/delay.h"
#include "tools/trace.h"

#include <string.h>

enum {
    /* Work up to this cost is over sooner than another thread would wake. */
    INLINE_COST = 1 << 20,
    LONG_QUEUE = 1024,
    MOST_STAGED_COST = 2 * (256 << 20),
    SECOND_NS = 1000 * 1000 * 1000,
    SECONDS_OUT_OF_SIGHT = 60,
};

static _Thread_local int open_scopes;
static _Thread_local Queue *served; /* on a stream's own thread */

void task_scope_enter(void) {
    open_scopes++;
}

void task_scope_leave(void) {
    open_scopes--;
}

bool task_scope_is_open(void) {
    return open_scopes > 0;
}

Queue *queue_served(void) {
    return served;
}

bool queue_running_is_dropped(void) {
    return served != NULL && served->dropping != DROP_NONE;
}

static void announce_progress(Queue *queue) {
    if (queue->wanted != 0) {
        queue->wanted = 0;
        signal_notify(&queue->progress);
    }
}

static void want(Queue *queue, Ticket ticket) {
    if (queue->wanted == 0 || ticket < queue->wanted) {
        queue->wanted = ticket;
    }
}

static void await_progress(Queue *queue, Ticket ticket) {
    want(queue, ticket);
    signal_wait(&queue->progress, NEVER, SPIN_FIRST);
}

static bool await_progress_interruptibly(Queue *queue, Ticket ticket, Deadline deadline) {
    want(queue, ticket);
    uint64_t self = (uint64_t)pthread_self();
    if (deadline == NEVER || (deadline - clock_ns()) / SECOND_NS >= SECONDS_OUT_OF_SIGHT) {
        queue->sleeper = self;
        queue->sleepers_ticket = ticket;
    }
    bool goes_on = signal_wait_interruptibly(&queue->progress, deadline, SPIN_FIRST);
    queue->sleeper = queue->sleeper == self ? 0 : queue->sleeper;
    if (!goes_on && interrupter_has_fired()) {
        queue->given_up = ticket;
    }
    return goes_on;
}

void queue_fail(Queue *queue, Status status, const char *message) {
    Failure *failure = failure_create(FAILURE_FAULT, status, message);
    failures_add(&queue->failures, failure);
    object_release(&failure->object);
}

/* With the message that is on this thread. Takes the reference to `cause`, which is null if the
 * task itself faulted. */
__attribute__((cold)) static void fail_task(Queue *queue, const Task *task, Status status,
                                            Failure *cause) {
    FailureKind kind = cause != NULL ? FAILURE_CONSEQUENCE : FAILURE_FAULT;
    Failure *failure = failure_create(kind, status, recent_message());
    failure->is_joint = task->is_joint;
    invalid_bytes_mark(task->uses, task->use_count, cause != NULL ? cause : failure, kind);
    if (cause != NULL) {
        object_release(&cause->object);
    }
    LOCK_RUNTIME();
    failures_add(&queue->failures, failure);
    object_release(&failure->object);
}

void queue_note_drop(Queue *queue) {
    static const char *const reasons[] = {
        [DROP_BY_FORCE] = "the awaited work never ran, since its stream was destroyed by force; "
                          "use aclrtDestroyStream to let it finish",
        [DROP_ON_INTERRUPT] = "it never ran, since the call that was destroying its stream was "
                              "interrupted",
        [DROP_AT_EXIT] =
            "it was dropped at exit, after an interrupt or behind a blocking callback, "
            "a collective or a custom operator that did not end, or a wait for an external event "
            "that nobody recorded; synchronise before the end",
        [DROP_UNANSWERED] = "it never ran, since its stream was destroyed while it waited for an "
                            "external event or a value; record the event once for each wait",
    };
    if (queue->drop == NULL) {
        queue->drop =
            failure_create(FAILURE_DROP, ACL_ERROR_RT_INVALID_HANDLE, reasons[queue->dropping]);
    }
    failures_add(&queue->failures, queue->drop);
}

/* A program that drops work by force knows what it left unwritten, but another stream does not. */
__attribute__((cold)) static void drop_task(Queue *queue, const Task *task) {
    LOCK_RUNTIME();
    queue_note_drop(queue);
    if (queue->dropping != DROP_BY_FORCE || queue->completed < queue->promised) {
        invalid_bytes_mark(task->uses, task->use_count, queue->drop, FAILURE_DROP);
    }
}

__attribute__((cold)) static Status run_traced(Queue *queue, Task *task) {
    Slice slice = trace_slice_begins(task->call, task->slice_kind, task);
    slice.ticket = queue->completed + 1;
    Status status = task->run(task);
    trace_slice(&queue->track, &slice);
    return status;
}

__attribute__((cold)) static void leave_out(Task *task, const char *reason) {
    if (task->is_joint) {
        ((JointTask *)task)->abandon((JointTask *)task, reason);
    }
}

static inline void run_or_drop(Queue *queue, Task *task) {
    if (queue->dropping != DROP_NONE && !task->orders_only && !task->is_compound) {
        leave_out(task, "its stream's work was dropped");
        drop_task(queue, task);
        return;
    }
    set_current_call(task->call);
    bool is_guarded = invalid_bytes_exist();
    Failure *cause = NULL;
    Status status =
        is_guarded ? invalid_bytes_admit(task->uses, task->use_count, &cause) : ACL_SUCCESS;
    if (status == ACL_SUCCESS) {
        status = tracing ? run_traced(queue, task) : task->run(task);
    } else {
        leave_out(task, recent_text());
    }
    if (status != ACL_SUCCESS) {
        fail_task(queue, task, status, cause);
    } else if (is_guarded) {
        invalid_bytes_clear(task->uses, task->use_count);
    }
}

static inline void perform(Queue *queue, Task *task) {
    run_or_drop(queue, task);
    if (task->accesses != NULL) {
        check_performed(task->accesses);
    }
}

void queue_perform(Queue *queue, Task *task) {
    perform(queue, task);
}

static int holds;
static Signal holds_ended;

void queues_hold_back(int change) {
    holds += change;
    if (holds == 0) {
        signal_notify(&holds_ended);
    }
}

/* Work that another task launches goes on, since the hold waits for that task. */
__attribute__((cold)) static void await_end_of_holds(Queue *queue, const Task *task) {
    queue->is_held_back = true;
    while (holds > 0 && !task->orders_only && !task_scope_is_open()) {
        signal_wait(&holds_ended, NEVER, SLEEP_AT_ONCE);
    }
    queue->is_held_back = false;
}

/* Runs the task whose ticket is `completed + 1`. */
static void run(Queue *queue, Task *task) {
    int64_t staged_cost = task->is_staged ? task->cost : 0;
    queue->running = true;
    queue->running_may_block = task->may_block;
    if (holds > 0) {
        await_end_of_holds(queue, task);
    }
    if (task->may_block) {
        queue->blocking_work = task->orders_only ? NULL : task;
        announce_progress(queue); /* backpressure ends here */
    }
    bool is_work = !task->orders_only;
    if (is_work) {
        usage_begin_work(queue->track.device);
    }
    runtime_unlock();
    if (delaying_streams && is_work && queue->dropping == DROP_NONE) {
        delay_work(&queue->track);
    }
    {
        const char *outer_call = current_call();
        IN_DEFAULT_FLOAT_MODE();
        task_scope_enter();
        perform(queue, task);
        task_scope_leave();
        set_current_call(outer_call);
    }
    if (queue->blocking_work != NULL) {
        LOCK_RUNTIME();
        queue->blocking_work = NULL;
    }
    task->dispose(task);
    runtime_lock();
    if (is_work) {
        usage_end_work(queue->track.device);
    }
    queue->running = queue->running_may_block = false;
    queue->staged_cost -= staged_cost;
    if (++queue->completed >= queue->wanted) {
        announce_progress(queue);
    }
}

static bool next_is_ready(const Queue *queue) {
    return queue->first != NULL && !queue->running;
}

/* The caller keeps its seat in the pool for the next task, and leaves it when there is none. */
static void run_next(Queue *queue) {
    Task *task = queue->first;
    queue->first = task->next;
    if (task->may_block) {
        pool_leave_seat();
    } else if (!task->orders_only) {
        pool_take_seat();
    }
    run(queue, task);
}

/* Whoever adds a task, or stops running them, calls this. */
static void hand_to_thread(Queue *queue) {
    if (next_is_ready(queue)) {
        signal_notify(&queue->work);
    }
}

static void *serve(void *argument) {
    Queue *queue = argument;
    served = queue;
    LOCK_RUNTIME();
    while (!queue->thread_should_exit) {
        if (next_is_ready(queue)) {
            run_next(queue);
        } else {
            pool_leave_seat();
            /* While a caller runs the tasks, spinning would only take a core from the pool. */
            signal_wait(&queue->work, NEVER, queue->running ? SLEEP_AT_ONCE : SPIN_FIRST);
        }
    }
    pool_leave_seat();
    return NULL;
}

static void count_in(Queue *queue, const Task *task) {
    if (queue->failures.count > 0) {
        failures_forget_told(&queue->failures);
    }
    queue->submitted++;
    if (__builtin_expect(tracing, 0)) {
        trace_queued(&queue->track, queue->submitted);
    }
    queue->staged_cost += task->is_staged ? task->cost : 0;
}

void queue_run_now(Queue *queue, Task *task) {
    count_in(queue, task);
    run(queue, task);
    hand_to_thread(queue);
}

static bool suits_this_thread(const Task *task) {
    return !task->may_block && (task->orders_only || stack_has_room_for_kernels());
}

Status queue_make_room(Queue *queue) {
    if (queue->submitted - queue->completed >= MAX_QUEUED_TASKS) {
        return FAIL(ACL_ERROR_RT_STREAM_TASK_FULL,
                    "stream already holds %d tasks behind an event or a callback; let that finish "
                    "before queueing more",
                    MAX_QUEUED_TASKS);
    }
    if (!queue->has_thread) {
        TRY(thread_start(&queue->thread, "pyacl-stream", serve, queue));
        queue->has_thread = true;
    }
    return ACL_SUCCESS;
}

Status queue_push(Queue *queue, Task *task) {
    if (queue_is_idle(queue) && task->cost <= INLINE_COST && suits_this_thread(task) &&
        !delaying_streams) {
        queue_run_now(queue, task);
        return ACL_SUCCESS;
    }
    TRY(queue_make_room(queue));
    task->next = NULL;
    *(queue->first != NULL ? &queue->last->next : &queue->first) = task;
    queue->last = task;
    count_in(queue, task);
    hand_to_thread(queue);
    return ACL_SUCCESS;
}

/* Then the queue may be waiting for something that the caller has yet to do. */
static bool head_may_block(const Queue *queue) {
    return queue->running ? queue->running_may_block
                          : queue->first != NULL && queue->first->may_block;
}

bool queue_is_long(const Queue *queue) {
    return (queue->submitted - queue->completed > LONG_QUEUE ||
            queue->staged_cost > MOST_STAGED_COST) &&
           !head_may_block(queue) && !task_scope_is_open();
}

void queue_throttle(Queue *queue) {
    Ticket ticket = queue->submitted - (queue->staged_cost > MOST_STAGED_COST ? 0 : LONG_QUEUE / 2);
    while (queue->completed < ticket && !head_may_block(queue) &&
           await_progress_interruptibly(queue, ticket, NEVER)) {
    }
}

Status queue_require_outside_task(const Queue *queue) {
    if (!queue_is_idle(queue) && task_scope_is_open()) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "an operator's kernel cannot wait for queued work, which may be waiting for "
                    "it; make this call outside the operator");
    }
    return ACL_SUCCESS;
}

const Queue *queue_first_to_move(const Queue *queue) {
    while (queue->awaited != NULL && queue->awaited->completed < queue->awaited_ticket &&
           queue->dropping == DROP_NONE) {
        queue = queue->awaited;
    }
    return queue;
}

static bool is_held_by_caller(const Queue *queue, Hold hold) {
    queue = queue_first_to_move(queue);
    return queue->hold == hold && thread_is_caller(queue->holder);
}

Status queue_require_outside_callback(const Queue *queue) {
    TRY(queue_require_outside_task(queue));
    if (is_held_by_caller(queue, HOLD_RUNNING)) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "a blocking callback cannot wait for a stream that is waiting for it; "
                    "make this call outside the callback");
    }
    return ACL_SUCCESS;
}

static bool may_run_next(const Queue *queue) {
    return next_is_ready(queue) && suits_this_thread(queue->first) &&
           interrupter_has_time_for(queue->first->cost);
}

Status queue_wait(Queue *queue, Ticket ticket, Deadline deadline, Status timeout_status) {
    while (queue->completed < ticket) {
        TRY(queue_require_outside_task(queue));
        if (deadline == NEVER && may_run_next(queue)) {
            do {
                run_next(queue);
            } while (queue->completed < ticket && may_run_next(queue));
            pool_leave_seat();
            continue;
        }
        hand_to_thread(queue);
        TRY(queue_require_outside_callback(queue));
        if (deadline == NEVER && is_held_by_caller(queue, HOLD_DUE)) {
            return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                        "the stream is waiting for this very thread to run a blocking callback; "
                        "call aclrtProcessReport first, or subscribe another thread");
        }
        if (!await_progress_interruptibly(queue, ticket, deadline)) {
            return interrupter_has_fired() ? INTERRUPTED(timeout_status)
                                           : FAIL(timeout_status,
                                                  "timed out with %llu of the awaited tasks "
                                                  "unfinished; wait again, or pass "
                                                  "a longer timeout",
                                                  (unsigned long long)(ticket - queue->completed));
        }
    }
    hand_to_thread(queue);
    return ACL_SUCCESS;
}

bool queue_await(Queue *queue, Ticket ticket, Deadline deadline) {
    while (queue->completed < ticket && await_progress_interruptibly(queue, ticket, deadline)) {
    }
    return queue->completed >= ticket;
}

void queue_wait_as_task(Queue *waiter, Queue *queue, Ticket ticket) {
    waiter->awaited = queue;
    waiter->awaited_ticket = ticket;
    while (queue->completed < ticket && waiter->dropping == DROP_NONE) {
        if (queue_first_to_move(queue)->hold != HOLD_NONE) {
            announce_progress(waiter); /* the holder may be among its waiters */
        }
        await_progress(queue, ticket);
    }
    waiter->awaited = NULL;
    if (queue->completed < ticket) {
        queue_note_drop(waiter); /* its later records do not stand for that work */
    }
}

Status queue_take_failures(Queue *queue) {
    if (queue->failures.count == 0) {
        return ACL_SUCCESS;
    }
    Status status = failures_report(&queue->failures, queue->track.device);
    if (queue->dropping == DROP_NONE) { /* or else every waiter must learn of it */
        failures_clear(&queue->failures);
    }
    return status;
}

void queue_set_hold(Queue *queue, Hold hold, uint64_t holder) {
    queue->hold = hold;
    queue->holder = holder;
    if (hold == HOLD_DUE) {
        announce_progress(queue); /* the holder may be among the waiters */
    }
}

void queue_drop_work(Queue *queue, Drop why) {
    if (queue->dropping == DROP_NONE) {
        queue->dropping = why;
    }
    if (queue->awaited != NULL) {
        announce_progress(queue->awaited);
    }
}

void queue_resume(Queue *queue) {
    queue->dropping = DROP_NONE;
    if (queue->drop != NULL) {
        object_release(&queue->drop->object);
        queue->drop = NULL;
    }
}

bool queue_drain(Queue *queue) {
    return queue_await(queue, queue->submitted, NEVER);
}

void queue_close(Queue *queue) {
    while (!queue_is_idle(queue)) {
        await_progress(queue, queue->submitted);
    }
    if (queue->has_thread && !queue->thread_should_exit) {
        queue->thread_should_exit = true;
        signal_notify(&queue->work);
        runtime_unlock();
        thread_join(queue->thread);
        runtime_lock();
        queue->has_thread = false;
        signal_notify(&queue->progress);
    }
    while (queue->has_thread) {
        signal_wait(&queue->progress, NEVER, SLEEP_AT_ONCE);
    }
}
