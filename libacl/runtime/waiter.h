/* On whose behalf a wait or a query is made: see pyacl_private_find_waiters. */
#pragma once

#include "check/check.h"
#include "runtime/queue.h"

void waiter_set_finder(WaiterFinder finder);

/* Of this thread's call. Without the checker it is always the program. Under no lock. */
Waiter waiter_now(void);

/* Comes before the answer to a pool's query, so that the block which the pool gives out next does
 * not depend on timing. The work may be waiting for something that the program has yet to do, so
 * this gives up in the end. Needs the runtime's lock, and gives it up meanwhile. */
void waiter_await_for_pool(Queue *queue, Ticket ticket);
