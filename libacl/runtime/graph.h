/* Graphs: captured tasks. capture.h fills them, and replay.h runs them. */
#pragma once

#include "acl/acl_graph.h"
#include "base/lock.h"
#include "runtime/callback.h"
#include "runtime/gate.h"
#include "runtime/sequence.h"
#include "runtime/task_group.h"

typedef enum NodeKind {
    NODE_WORK,
    NODE_RECORD,
    NODE_WAIT,
    NODE_GROUP,
    NODE_GATE,
    NODE_CALLBACK,
} NodeKind;

/* Nodes are in the order of capture, in which every wait follows its record. A replay therefore
 * runs the others in turn, and only the checker needs those two. The graph owns what they hold. */
typedef struct Node {
    NodeKind kind;
    int32_t stream_id; /* where it was captured */
    union {
        Task *task;
        size_t record; /* of a wait: that node's index */
        TaskGroup *group;
        GateCall *gate;
        CallbackCall *callback;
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
    bool has_parts;   /* groups, gates or callbacks, which each replay has its own state for */
    Sequence replays; /* only if it has parts */

    uint64_t valid_at; /* allocations_losses when its memory was last found whole */
    Lock running;      /* replays share its workspaces, so they take turns */
} Graph;

/* Takes the runtime's lock. */
Status graph_destroy(aclmdlRI handle);

/* These need it. */

Status graph_create(const Stream *origin, Graph **graph);
Status graph_find(aclmdlRI handle, Graph **graph);
Status graph_find_complete(aclmdlRI handle, Graph **graph);

/* After this the next append cannot fail. */
Status graph_make_room(Graph *graph);

/* On failure, what the node holds still belongs to the caller. */
Status graph_append(Graph *graph, Node node);

/* Ends the life of its handle, and of its groups'. */
void graph_discard(Graph *graph);
void graphs_discard_all(void);
