/* One-way queues of fixed-size slots between two ranks, and waking the rank at the other end.
 *
 * The other end can write anything into the shared parts. So each end keeps its own position, and
 * no shared value becomes an address or a length. */
#pragma once

#include "base/lock.h"
#include "comm/slot_writer.h"

#include <limits.h>

enum { RING_SLOTS = 4 };

/* Shared. A rank has one, and any of its peers rings it after doing something for that rank. */
typedef struct Bell {
    _Alignas(64) atomic_uint rings;
    atomic_uint sleepers;
} Bell;

static inline void bell_ring(Bell *bell) {
    atomic_fetch_add(&bell->rings, 1);
    if (atomic_load(&bell->sleepers) != 0) {
        futex_wake_shared(&bell->rings, INT_MAX);
    }
}

/* Sleeps unless it has rung since `rings` was read. It may also return for no reason. */
static inline void bell_wait(Bell *bell, unsigned rings, int64_t deadline) {
    atomic_fetch_add(&bell->sleepers, 1);
    futex_wait_shared(&bell->rings, rings, deadline);
    atomic_fetch_sub(&bell->sleepers, 1);
}

/* Shared: how many slots have ever been filled, and emptied. */
typedef struct Ring {
    _Alignas(64) atomic_uint written;
    _Alignas(64) atomic_uint read;

    /* Only where the other end is on another host: see mirror.h. */
    atomic_uint arrived;
    int32_t lengths[RING_SLOTS];
} Ring;

/* One end, which one thread uses at a time. */
typedef struct Channel {
    Ring *ring;
    char *slots;
    Bell *bell; /* of the other end */
    int32_t slot_bytes;
    int peer;
    unsigned position;
    bool is_mirrored;
    SlotWriter writer;
} Channel;

/* The slot to fill or to read next. */
static inline char *channel_slot(const Channel *channel) {
    return channel->slots + (int64_t)(channel->position % RING_SLOTS) * channel->slot_bytes;
}

static inline bool channel_has_room(const Channel *channel) {
    return channel->position - atomic_load(&channel->ring->read) < RING_SLOTS;
}

static inline void channel_push(Channel *channel) {
    atomic_store_explicit(&channel->ring->written, ++channel->position, memory_order_release);
    bell_ring(channel->bell);
}

static inline void channel_push_piece(Channel *channel, int32_t bytes) {
    if (channel->is_mirrored) {
        channel->ring->lengths[channel->position % RING_SLOTS] = bytes;
    }
    channel_push(channel);
}

/* Whether some of what was pushed would be lost if this process ended now. */
static inline bool channel_is_in_transit(const Channel *channel) {
    return channel->is_mirrored && atomic_load(&channel->ring->arrived) != channel->position;
}

static inline bool channel_has_slot(const Channel *channel) {
    return atomic_load(&channel->ring->written) != channel->position;
}

static inline void channel_pop(Channel *channel) {
    atomic_store(&channel->ring->read, ++channel->position);
    if (channel->is_mirrored ||
        atomic_load(&channel->ring->written) - channel->position >= RING_SLOTS - 1) {
        bell_ring(channel->bell); /* the writer may see it as full, and be waiting */
    }
}
