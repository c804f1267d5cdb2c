#include "comm/flow.h"

#include "base/util.h"

#include <string.h>

static bool are_ready(const End *ends, int count, bool (*is_ready)(const Channel *)) {
    for (const End *end = ends; end < ends + count; end++) {
        if ((end->after != NULL && !flow_is_done(end->after)) ||
            (end->channel != NULL && !is_ready(end->channel))) {
            return false;
        }
    }
    return true;
}

static char *piece_at(const Flow *flow, const End *end) {
    return end->channel != NULL ? channel_slot(end->channel) : end->memory + flow->done;
}

/* Into the first sink. */
static const char *combine_piece(const Flow *flow, int64_t bytes, CombineKernel *combine) {
    const char *sources[MAX_RANKS];
    for (int i = 0; i < flow->source_count; i++) {
        sources[i] = piece_at(flow, &flow->sources[i]);
    }
    char *result = piece_at(flow, &flow->sinks[0]);
    combine(result, sources, flow->source_count, bytes);
    return result;
}

bool flow_advance(Flow *flow, int32_t piece_bytes, CombineKernel *combine) {
    if (flow_is_done(flow) || !are_ready(flow->sources, flow->source_count, channel_has_slot) ||
        !are_ready(flow->sinks, flow->sink_count, channel_has_room)) {
        return false;
    }
    int64_t bytes = min_i64(piece_bytes, flow->bytes - flow->done);
    const char *piece = flow->source_count > 1 ? combine_piece(flow, bytes, combine)
                                               : piece_at(flow, &flow->sources[0]);
    for (const End *sink = flow->sinks; sink < flow->sinks + flow->sink_count; sink++) {
        char *to = piece_at(flow, sink);
        if (to != piece && sink->channel != NULL) {
            slot_write(&sink->channel->writer, to, piece, bytes);
        } else if (to != piece) {
            memcpy(to, piece, bytes);
        }
        if (sink->channel != NULL) {
            channel_push_piece(sink->channel, (int32_t)bytes);
        }
    }
    for (const End *source = flow->sources; source < flow->sources + flow->source_count; source++) {
        if (source->channel != NULL) {
            channel_pop(source->channel);
        }
    }
    flow->done += bytes;
    return true;
}

static bool any_waits_for(const End *ends, int count, int peer, bool (*is_ready)(const Channel *)) {
    for (const End *end = ends; end < ends + count; end++) {
        if (end->channel != NULL && end->channel->peer == peer && !is_ready(end->channel)) {
            return true;
        }
    }
    return false;
}

bool flow_needs(const Flow *flow, int peer) {
    return !flow_is_done(flow) &&
           (any_waits_for(flow->sources, flow->source_count, peer, channel_has_slot) ||
            any_waits_for(flow->sinks, flow->sink_count, peer, channel_has_room));
}
