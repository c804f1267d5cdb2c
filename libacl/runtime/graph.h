/* Graphs: captured tasks, and their replay. capture.h fills them. */
#pragma once

#include "acl/acl_graph.h"
#include "base/lock.h"
#include "runtime/stream.h"

/* Nodes are in the order of capture, in which every wait follows its record. A replay therefore
 * just runs the tasks, and only the checker needs the other nodes. */
typedef struct Node {
    enum { NODE_WORK, NODE_RECORD, NODE_WAIT } kind;
    int32_t stream_id; /* where it was captured */
    union {
        Task *task;     /* of work; the graph disposes of it */
        Moment *moment; /* of a record, while the checker is told of a replay */
        size_t record;  /* of a wait: that node's index */
    };
} Node;

/* Changed under the runtime's lock. Its nodes are fixed once it is complete. */
typedef struct Graph {
    Object object;
    Link link;
    aclmdlRI handle;
    uint32_t id;
    int device;
    int32_t origin_id; /* the stream on which its capture began */
    bool is_complete;

    Node *nodes;
    size_t count, capacity;
    int64_t cost;
    bool may_block, has_joint_tasks;

    uint64_t valid_at; /* allocations_losses when its memory was last found whole */
    Lock running;      /* replays share its workspaces, so they take turns */
} Graph;

/* These take the runtime's lock. */

Status graph_replay(aclmdlRI handle, aclrtStream stream_handle);
Status graph_destroy(aclmdlRI handle);

/* These need it. */

Status graph_create(const Stream *origin, Graph **graph);
Status graph_find(aclmdlRI handle, Graph **graph);

/* On failure, a task still belongs to the caller. */
Status graph_append(Graph *graph, Node node);

/* Ends its handle's life. */
void graph_discard(Graph *graph);
void graphs_discard_all(void);
