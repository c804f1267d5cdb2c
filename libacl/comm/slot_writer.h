/* Filling a channel's slot by whichever kind of store is quicker.
 *
 * Between cores that share a cache, ordinary stores are. Between cores that do not, as on AMD's
 * larger CPUs, each such store must first win its line back from the reader, and stores past the
 * caches move twice as much. Which case holds changes as threads move, so both are timed. */
#pragma once

#include <stdint.h>

/* Zeroed, it has timed nothing. */
typedef struct SlotWriter {
    uint32_t writes;
    int32_t costs[2]; /* recent best nanoseconds for a MiB: of ordinary and of streamed stores */
} SlotWriter;

/* `slot` begins a cache line. */
void slot_write(SlotWriter *writer, char *slot, const char *from, int64_t bytes);
