/* The program learns that work is over, so the pages that it used are opened. */
#include "check/memory/protection.h"
#include "check/order/order.h"

void check_stream_closed(Timeline *timeline) {
    LOCK_CHECKER();
    protection_end(order_close(timeline));
}

void check_host_knows(const Moment *moment) {
    LOCK_CHECKER();
    protection_end(order_settle(moment));
}

void check_waited(Waiter waiter, const Moment *moment) {
    if (waiter == WAITER_PROGRAM) {
        check_host_knows(moment);
        return;
    }
    LOCK_CHECKER();
    order_note_known(waiter, moment);
}

void check_callback_begins(const Moment *launched, bool blocks) {
    check_host_knows(launched);
    order_hold(blocks ? launched : NULL);
}

void check_callback_ends(void) {
    LOCK_CHECKER();
    order_hold(NULL);
    protection_restore();
}
