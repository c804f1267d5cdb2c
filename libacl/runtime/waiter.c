#include "runtime/waiter.h"

#include "base/thread.h"
#include "runtime/interrupt.h"

static _Atomic(WaiterFinder) present_finder;

void waiter_set_finder(WaiterFinder finder) {
    present_finder = finder;
}

Waiter waiter_now(void) {
    WaiterFinder finder = checking ? present_finder : NULL;
    return finder != NULL ? finder() : WAITER_PROGRAM;
}

/* A wait may use half of the patience that is left, and keeps it unless it gives up. Patience comes
 * back at a twentieth of the clock's pace, which bounds the share of a run that is lost. */
#define FULL_PATIENCE_NS INT64_C(4000000000)
enum { RECOVERY = 20, SLICE_NS = 5000000 };

/* Work that needs nobody else ends by itself, so it tries the patience far less. */
enum { COMPUTING_DISCOUNT = 32 };

static int64_t recovered_at;

static int64_t patience_left(void) {
    return FULL_PATIENCE_NS - max_i64(recovered_at - clock_ns(), 0) / RECOVERY;
}

static bool needs_others(const Queue *queue) {
    queue = queue_first_to_move(queue);
    return queue->running_may_block || queue->hold != HOLD_NONE;
}

void waiter_await_for_pool(Queue *queue, Ticket ticket) {
    if (queue->completed >= ticket || task_scope_is_open()) {
        return;
    }
    Interrupter interrupter = interrupter_suspend(); /* the pool holds its lock */
    int64_t allowed = max_i64(patience_left() / 2, 0), used = 0;
    while (queue->completed < ticket && used < allowed) {
        int64_t start = clock_ns();
        queue_await(queue, ticket, start + min_i64(SLICE_NS, allowed - used));
        used += (clock_ns() - start) / (needs_others(queue) ? 1 : COMPUTING_DISCOUNT);
    }
    if (queue->completed < ticket) {
        recovered_at = max_i64(recovered_at, clock_ns()) + min_i64(used, 2 * allowed) * RECOVERY;
    }
    interrupter_resume(&interrupter);
}
