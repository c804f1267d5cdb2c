#include "runtime/exit.h"

#include "base/output.h"
#include "base/thread.h"
#include "runtime/interrupt.h"
#include "runtime/stream.h"
#include "runtime/subscription.h"

#include <sched.h>
#include <stdlib.h>

enum {
    SECOND_NS = 1000 * 1000 * 1000,
    /* The user's code may be waiting for a program that has ended. */
    SECONDS_FOR_USER_CODE = 10,
};

/* Taken from the streams, so that a framework's own last synchronise does not swallow them. */
static Failures left_over;

static int waiting_exits;
static atomic_bool program_has_failed;

bool exit_is_waiting(void) {
    return waiting_exits > 0 && !program_has_failed;
}

void exit_note_failure(void) {
    program_has_failed = true;
}

static bool any_wait_was_given_up(void) {
    bool found = false;
    FOR_EACH_STREAM(stream) {
        found |= stream->queue.completed < stream->queue.given_up;
    }
    return found;
}

/* False if the wait is interrupted, or the work is behind the user's code and that does not end. A
 * callback that no thread takes gets a second, as does a wait for a record that nobody makes. Slow
 * ranks get their operation's own time-out, but not from a program that failed, for whose next step
 * they may be waiting. */
static bool finish(Queue *queue) {
    Ticket ticket = queue->submitted;
    for (int stuck_for = 0; stuck_for < SECONDS_FOR_USER_CODE && !interrupter_has_fired();) {
        const Queue *first = queue_first_to_move(queue);
        Ticket completed = first->completed;
        if (queue_await(queue, ticket, clock_ns() + SECOND_NS)) {
            return true;
        }
        bool is_stuck = queue_first_to_move(queue) == first && first->completed == completed &&
                        first->running_may_block &&
                        (!first->only_awaits_ranks || program_has_failed);
        if (is_stuck && (first->hold == HOLD_DUE || first->awaits_program)) {
            return false;
        }
        stuck_for = is_stuck ? stuck_for + 1 : 0;
    }
    return false;
}

static void drop_unfinished_work(void) {
    FOR_EACH_STREAM(stream) {
        if (!queue_is_idle(&stream->queue)) {
            stream_drop_work(stream, DROP_AT_EXIT);
            subscriptions_begin_closing(stream);
        }
    }
    Deadline deadline = clock_ns() + SECOND_NS;
    Interrupter interrupter = interrupter_suspend();
    FOR_EACH_STREAM(stream) {
        Queue *queue = &stream->queue;
        if (queue->dropping != DROP_AT_EXIT) {
            continue;
        }
        if (!queue_await(queue, queue->submitted, deadline)) {
            queue_note_drop(queue);
        } else if (stream->state == STREAM_OPEN) {
            queue_resume(queue); /* for later exit handlers */
        }
    }
    interrupter_resume(&interrupter);
}

static void gather_failures(void) {
    FOR_EACH_STREAM(stream) {
        if (stream->state == STREAM_OPEN) {
            failures_merge(&left_over, &stream->queue.failures, ANY_DEVICE);
            failures_clear(&stream->queue.failures);
        }
    }
}

/* Whoever interrupts a program means its work to stop, so that is no failure of the program. */
static void excuse_drops(void) {
    bool has_dropped = false;
    FOR_EACH_STREAM(stream) {
        const Failures *set = &stream->queue.failures;
        for (int i = 0; i < set->count; i++) {
            if (set->items[i]->kind == FAILURE_DROP && set->items[i]->told == 0) {
                failure_tell(set->items[i], stream->device);
                has_dropped = true;
            }
        }
    }
    if (has_dropped) {
        output_tell("pyacl: the program was interrupted, so its queued work is dropped at exit\n");
    }
}

Status exit_finish_work(bool drops) {
    LOCK_RUNTIME();
    bool is_interrupted = drops || any_wait_was_given_up(), is_finished = !is_interrupted;
    waiting_exits++;
    FOR_EACH_STREAM(stream) {
        if (!is_interrupted && stream->queue.dropping == DROP_NONE) {
            is_finished &= finish(&stream->queue);
        }
    }
    waiting_exits--;
    if (!is_finished) {
        drop_unfinished_work();
    }
    if (is_interrupted || interrupter_has_fired()) {
        excuse_drops();
    }
    gather_failures();
    return failures_peek(&left_over);
}

/* The exit may come from a signal's handler, on a thread that has the lock. */
static bool lock_if_possible(void) {
    for (Deadline deadline = clock_ns() + SECOND_NS; clock_ns() < deadline; sched_yield()) {
        if (runtime_try_lock()) {
            return true;
        }
    }
    return false;
}

static void report_left_over(int status, void *unused) {
    (void)unused;
    if (!failures_exist() || runtime_phase == PHASE_FORKED || !lock_if_possible()) {
        return;
    }
    gather_failures();
    set_current_call("at exit");
    bool has_failed = failures_peek(&left_over) != ACL_SUCCESS;
    runtime_unlock();
    if (has_failed) {
        output_tell("pyacl: %s\n", recent_message());
        if (status == 0) {
            exit(EXIT_FAILURE); /* glibc goes on with the remaining handlers */
        }
    }
}

/* This early, so that it runs after the program's own handlers, which may yet synchronise. */
__attribute__((constructor)) static void watch_for_exit(void) {
    on_exit(report_left_over, NULL);
}
