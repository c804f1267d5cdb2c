#include "comm/slot_writer.h"

#include "base/thread.h"
#include "base/util.h"
#include "comm/combine.h"
#include "cpu/dispatch.h"

#include <string.h>

enum {
    LEAST_TIMED_BYTES = 16 << 10,
    /* In each period of so many writes, the last few are of the kind that is not in favour. */
    PERIOD = 256,
    TRIALS = 8,
};

void slot_write(SlotWriter *writer, char *slot, const char *from, int64_t bytes) {
    if (bytes < LEAST_TIMED_BYTES) {
        memcpy(slot, from, bytes);
        return;
    }
    /* Streaming must win clearly, since it makes the reader go to memory. */
    bool streams = 2 * (int64_t)writer->costs[false] > 3 * (int64_t)writer->costs[true];
    streams ^= writer->writes++ % PERIOD >= PERIOD - TRIALS;
    int64_t start = clock_ns();
    if (streams) {
        KERNELS(CombineKernels, combine_kernels)->copy_past_caches(slot, from, bytes);
    } else {
        memcpy(slot, from, bytes);
    }
    int64_t cost = (clock_ns() - start) * (1 << 20) / bytes, last = writer->costs[streams];
    /* A cost rises only slowly, since any one write may have been interrupted. */
    int64_t most = last == 0 ? INT32_MAX / 2 : min_i64(last + last / 8, INT32_MAX / 2);
    writer->costs[streams] = (int32_t)min_i64(cost, most);
}
