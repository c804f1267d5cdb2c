/* The one parallel-for. */
#pragma once

#include <stdint.h>

/* Does items [begin, end). No two calls that run at once for one loop share a `worker`, which is
 * below settings()->threads. */
typedef void ParallelBody(void *context, int64_t begin, int64_t end, int worker);

/* Runs `body` over [0, count) in pieces, mostly of `grain` items or more, and waits for them all.
 * The caller works too. How the range is cut depends on timing, so results must not depend on it.
 * It cannot fail: with no thread to be had, or inside another loop, the caller does everything. */
void parallel_for(int64_t count, int64_t grain, ParallelBody *body, void *context);

/* Between these the calling thread counts as busy with a core, in its loops and out of them. Busy
 * threads share the other cores evenly. Either call may be repeated, and neither nests. */
void pool_take_seat(void);
void pool_leave_seat(void);

/* So many processes compute on this host. Loops then use only their share of the threads, unless
 * the user chose how many. */
void pool_share_cores(int processes);

/* Joins the threads. The next parallel_for starts them again. */
void pool_stop(void);
