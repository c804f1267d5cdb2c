#include "comm/schedule.h"

#include "base/util.h"

#include <string.h>

/* A share of an all-reduce is a multiple of this, so that two ranks write no cache line in parts.
 */
enum { SHARE_BYTES = 256 };

typedef const Flow *LastUsers[LANES_IN_LINK - FIRST_DATA_LANE][2];

/* Flows that share a channel take turns in the order in which they were made. All ranks go through
 * the parts in the same order, so the earliest unfinished part can always move. */
typedef struct Builder {
    Communicator *communicator;
    const Operation *operation;
    Arena *arena;
    bool has_failed;
    Flow **tail;
    LastUsers *last_users; /* by peer */

    /* The flow that is being made */
    int source_count, sink_count;
    End sources[MAX_RANKS], sinks[MAX_RANKS];
} Builder;

static void from_memory(Builder *builder, char *memory) {
    builder->sources[builder->source_count++] = (End){.memory = memory};
}

static void to_memory(Builder *builder, char *memory) {
    builder->sinks[builder->sink_count++] = (End){.memory = memory};
}

static void from_rank(Builder *builder, int rank, Lane lane) {
    Channel *channel = &builder->communicator->peers[rank].from[lane];
    builder->sources[builder->source_count++] = (End){.channel = channel};
}

static void to_rank(Builder *builder, int rank, Lane lane) {
    Channel *channel = &builder->communicator->peers[rank].to[lane];
    builder->sinks[builder->sink_count++] = (End){.channel = channel};
}

static void take_turns(Builder *builder, const Flow *flow, End *ends, int count, bool are_sinks) {
    for (End *end = ends; end < ends + count; end++) {
        if (end->channel != NULL) {
            const Peer *peer = &builder->communicator->peers[end->channel->peer];
            int64_t lane = end->channel - (are_sinks ? peer->to : peer->from) - FIRST_DATA_LANE;
            const Flow **last = &builder->last_users[end->channel->peer][lane][are_sinks];
            end->after = *last;
            *last = flow;
        }
    }
}

/* Ends the flow that is being made. Null if it moves nothing. */
static const Flow *finish(Builder *builder, int64_t count) {
    int sources = builder->source_count, sinks = builder->sink_count;
    builder->source_count = builder->sink_count = 0;
    if (count == 0 || sinks == 0) {
        return NULL;
    }
    Flow *flow = arena_alloc(builder->arena, 1, sizeof *flow + (sources + sinks) * sizeof(End));
    if (flow == NULL) {
        builder->has_failed = true;
        return NULL;
    }
    End *ends = (End *)(flow + 1);
    *flow = (Flow){.bytes = count * dtype_size(builder->operation->dtype),
                   .sources = memcpy(ends, builder->sources, sources * sizeof *ends),
                   .sinks = memcpy(ends + sources, builder->sinks, sinks * sizeof *ends),
                   .source_count = sources,
                   .sink_count = sinks};
    take_turns(builder, flow, flow->sources, sources, false);
    take_turns(builder, flow, flow->sinks, sinks, true);
    *builder->tail = flow;
    builder->tail = &flow->next;
    return flow;
}

/* On the owner's host, that is the owner. */
static int delegate(const Communicator *communicator, const Host *host, int owner) {
    return host->ranks[communicator->peers[owner].member % host->count];
}

typedef void AddEnd(Builder *builder, int rank, Lane lane);

static void add_delegates(Builder *builder, AddEnd *add, Lane lane) {
    const Communicator *communicator = builder->communicator;
    const Host *own = communicator_host(communicator);
    for (const Host *host = communicator->hosts;
         host < communicator->hosts + communicator->host_count; host++) {
        if (host != own) {
            add(builder, delegate(communicator, host, communicator->rank), lane);
        }
    }
}

static void to_neighbours(Builder *builder, Lane lane) {
    const Host *host = communicator_host(builder->communicator);
    for (int member = 0; member < host->count; member++) {
        if (host->ranks[member] != builder->communicator->rank) {
            to_rank(builder, host->ranks[member], lane);
        }
    }
}

static void from_whole_host(Builder *builder, char *own) {
    const Host *host = communicator_host(builder->communicator);
    for (int member = 0; member < host->count; member++) {
        if (host->ranks[member] == builder->communicator->rank) {
            from_memory(builder, own);
        } else {
            from_rank(builder, host->ranks[member], LANE_CONTRIBUTION);
        }
    }
}

/* Brings every rank's `part` to the owner, where it leaves a flow that has only its sources. */
static void collect(Builder *builder, int owner, Part part) {
    const Communicator *communicator = builder->communicator;
    int collector = delegate(communicator, communicator_host(communicator), owner);
    if (communicator->rank == collector) {
        from_whole_host(builder, part.data);
    } else {
        from_memory(builder, part.data);
    }
    if (communicator->rank == owner) {
        add_delegates(builder, from_rank, LANE_CONTRIBUTION);
    } else {
        to_rank(builder, communicator->rank == collector ? owner : collector, LANE_CONTRIBUTION);
        finish(builder, part.count);
    }
}

/* Brings the owner's flow, which has only its sources, to every rank's `part`. */
static void spread(Builder *builder, int owner, Part part) {
    const Communicator *communicator = builder->communicator;
    int spreader = delegate(communicator, communicator_host(communicator), owner);
    to_memory(builder, part.data);
    if (communicator->rank == owner) {
        add_delegates(builder, to_rank, LANE_RESULT);
    } else {
        from_rank(builder, communicator->rank == spreader ? owner : spreader, LANE_RESULT);
    }
    if (communicator->rank == spreader) {
        to_neighbours(builder, LANE_RESULT);
    }
    finish(builder, part.count);
}

/* Here and below: if a rank's two counts for itself differ, the ranks will not agree, but its flow
 * may have begun by then. So that takes the smaller. */
static void reduce_at(Builder *builder, int owner) {
    const Part *sent = operation_sent(builder->operation, owner);
    collect(builder, owner, *sent);
    if (builder->communicator->rank == owner) {
        to_memory(builder, builder->operation->received->data);
        finish(builder, min_i64(sent->count, builder->operation->received->count));
    }
}

static void spread_from(Builder *builder, int owner, const Part *to) {
    bool is_owner = builder->communicator->rank == owner;
    if (is_owner) {
        from_memory(builder, builder->operation->sent->data);
    }
    int64_t count = is_owner ? min_i64(to->count, builder->operation->sent->count) : to->count;
    spread(builder, owner, (Part){to->data, count});
}

/* Every rank gets all the contributions and reduces them alike, which saves a round of waiting. */
static void all_reduce_in_one_step(Builder *builder) {
    const Operation *operation = builder->operation;
    from_memory(builder, operation->sent->data);
    to_neighbours(builder, LANE_CONTRIBUTION);
    const Flow *sending = finish(builder, operation->count);
    from_whole_host(builder, operation->sent->data);
    to_memory(builder, operation->received->data);
    builder->sinks[0].after = sending; /* which may read the same memory */
    finish(builder, operation->count);
}

static void all_reduce(Builder *builder) {
    const Communicator *communicator = builder->communicator;
    const Operation *operation = builder->operation;
    int size = dtype_size(operation->dtype), ranks = communicator->size;
    if (communicator->host_count == 1 &&
        saturating_mul(operation->count * size, ranks - 1) <= communicator->segment.piece_bytes) {
        all_reduce_in_one_step(builder);
        return;
    }
    int64_t share = round_up(ceil_div(operation->count, ranks), SHARE_BYTES / size);
    for (int owner = 0; owner * share < operation->count; owner++) {
        int64_t first = owner * share, count = min_i64(share, operation->count - first);
        collect(builder, owner, (Part){operation->sent->data + first * size, count});
        spread(builder, owner, (Part){operation->received->data + first * size, count});
    }
}

static void send_to(Builder *builder, int rank, Lane lane) {
    const Part *part = operation_sent(builder->operation, rank);
    from_memory(builder, part->data);
    to_rank(builder, rank, lane);
    finish(builder, part->count);
}

static void receive_from(Builder *builder, int rank, Lane lane) {
    const Part *part = operation_received(builder->operation, rank);
    from_rank(builder, rank, lane);
    to_memory(builder, part->data);
    finish(builder, part->count);
}

/* Each part goes from one rank straight to one other. `sender` is -1 if all send. */
static void deal(Builder *builder, int sender) {
    const Operation *operation = builder->operation;
    int own = builder->communicator->rank;
    for (int rank = 0; rank < builder->communicator->size; rank++) {
        if (rank != own && operation->sent != NULL) {
            send_to(builder, rank, LANE_RESULT);
        }
        if (rank != own && (sender < 0 || rank == sender)) {
            receive_from(builder, rank, LANE_RESULT);
        }
    }
    if (operation->sent != NULL) {
        const Part *from = operation_sent(operation, own), *to = operation_received(operation, own);
        from_memory(builder, from->data);
        to_memory(builder, to->data);
        finish(builder, min_i64(from->count, to->count));
    }
}

static void build(Builder *builder) {
    const Operation *operation = builder->operation;
    int size = builder->communicator->size, root = operation->root;
    switch (operation->kind) {
    case ALL_REDUCE:
        all_reduce(builder);
        break;
    case REDUCE:
        reduce_at(builder, root);
        break;
    case REDUCE_SCATTER:
    case REDUCE_SCATTER_V:
        for (int owner = 0; owner < size; owner++) {
            reduce_at(builder, owner);
        }
        break;
    case BROADCAST:
        spread_from(builder, root,
                    builder->communicator->rank == root ? operation->sent : operation->received);
        break;
    case ALL_GATHER:
    case ALL_GATHER_V:
        for (int owner = 0; owner < size; owner++) {
            spread_from(builder, owner, &operation->received[owner]);
        }
        break;
    case SCATTER:
        deal(builder, root);
        break;
    case ALL_TO_ALL:
    case ALL_TO_ALL_V:
        deal(builder, -1);
        break;
    case SEND:
        send_to(builder, root, LANE_MESSAGE);
        break;
    case RECEIVE:
        receive_from(builder, root, LANE_MESSAGE);
        break;
    default:
        break;
    }
}

Status schedule_flows(Communicator *communicator, const Operation *operation, Arena *arena,
                      Flow **flows) {
    LastUsers last_users[MAX_RANKS];
    memset(last_users, 0, communicator->size * sizeof *last_users);
    Builder builder;
    builder.communicator = communicator;
    builder.operation = operation;
    builder.arena = arena;
    builder.has_failed = false;
    builder.tail = flows;
    builder.last_users = last_users;
    builder.source_count = builder.sink_count = 0;
    *flows = NULL;
    build(&builder);
    return builder.has_failed ? OUT_OF_HOST_MEMORY() : ACL_SUCCESS;
}
