/* Data on its way through one rank, a piece at a time: from memory or channels, combined if there
 * are several sources, and on to memory and channels. Every operation is a few of these. */
#pragma once

#include "comm/channel.h"
#include "comm/combine.h"

typedef struct Flow Flow;

/* A source or a sink. */
typedef struct End {
    Channel *channel; /* or null, for memory */
    char *memory;
    const Flow *after; /* the one that must have finished with it first, or null */
} End;

struct Flow {
    int64_t bytes, done;
    End *sources, *sinks;
    int source_count, sink_count;
    Flow *next;
};

static inline bool flow_is_done(const Flow *flow) {
    return flow->done == flow->bytes;
}

static inline bool flow_is_own_data(const Flow *flow) {
    return flow->source_count == 1 && flow->sources[0].channel == NULL;
}

/* Moves the next piece if every end is ready for it, and says whether it did. */
bool flow_advance(Flow *flow, int32_t piece_bytes, CombineKernel *combine);

/* Whether it cannot finish unless `peer` does more. */
bool flow_needs(const Flow *flow, int peer);
