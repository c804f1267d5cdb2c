#include "runtime/graph.h"

#include "base/alloc.h"
#include "base/util.h"
#include "runtime/allocation.h"
#include "runtime/context.h"
#include "runtime/resolve.h"
#include "runtime/sequence.h"
#include "tools/trace.h"

/* What running any task costs, in the bytes that would take as long. */
enum { TASK_COST = 512 };

static List graphs;
static uint32_t graphs_ever;

static void free_graph(Object *object) {
    Graph *graph = (Graph *)object;
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i].kind == NODE_WORK) {
            graph->nodes[i].task->dispose(graph->nodes[i].task);
        }
    }
    alloc_free(graph->nodes);
    alloc_free(graph);
}

Status graph_create(const Stream *origin, Graph **graph) {
    Graph *made = alloc_zeroed(1, sizeof *made);
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&made->object, free_graph);
    made->id = graphs_ever++;
    made->device = origin->device;
    made->origin_id = origin->id;
    made->valid_at = allocations_losses();
    TRY(handle_publish(&made->object, HANDLE_GRAPH, &made->handle));
    list_add(&graphs, &made->link);
    *graph = made;
    return ACL_SUCCESS;
}

Status graph_find(aclmdlRI handle, Graph **graph) {
    Object *object = NULL;
    TRY(runtime_find(handle, HANDLE_GRAPH, "modelRI", &object));
    *graph = (Graph *)object;
    return ACL_SUCCESS;
}

static Status find_complete(aclmdlRI handle, Graph **graph) {
    TRY(graph_find(handle, graph));
    if (!(*graph)->is_complete) {
        return FAIL(ACL_ERROR_RT_STREAM_CAPTURING,
                    "modelRI (%p) is still being captured; call aclmdlRICaptureEnd first", handle);
    }
    return ACL_SUCCESS;
}

Status graph_append(Graph *graph, Node node) {
    if (graph->count == graph->capacity) {
        size_t capacity = 2 * graph->capacity + 16;
        Node *nodes = alloc_resize(graph->nodes, capacity, sizeof *nodes);
        if (nodes == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        graph->nodes = nodes;
        graph->capacity = capacity;
    }
    graph->nodes[graph->count++] = node;
    if (node.kind == NODE_WORK) {
        graph->cost = saturating_add(graph->cost, saturating_add(node.task->cost, TASK_COST));
        graph->may_block |= node.task->may_block;
        graph->has_joint_tasks |= node.task->is_joint;
    }
    return ACL_SUCCESS;
}

void graph_discard(Graph *graph) {
    list_remove(&graphs, &graph->link);
    handle_destroy(graph->handle, HANDLE_GRAPH, "modelRI");
}

void graphs_discard_all(void) {
    while (graphs.first != NULL) {
        graph_discard(CONTAINER_OF(graphs.first, Graph, link));
    }
}

Status graph_destroy(aclmdlRI handle) {
    Graph *graph = NULL;
    {
        LOCK_RUNTIME();
        TRY(find_complete(handle, &graph));
        object_retain(&graph->object);
        graph_discard(graph);
    }
    object_release(&graph->object); /* outside the lock, as it may free much */
    return ACL_SUCCESS;
}

/* Replaying */

typedef struct Replay {
    Task task;
    Graph *graph;
    Queue *queue;
} Replay;

static Status run_replay(Task *task) {
    const Replay *replay = (Replay *)task;
    Graph *graph = replay->graph;
    lock_acquire(&graph->running);
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i].kind == NODE_WORK) {
            queue_perform(replay->queue, graph->nodes[i].task);
        }
    }
    lock_release(&graph->running);
    return ACL_SUCCESS;
}

static void dispose_replay(Task *task) {
    object_release(&((Replay *)task)->graph->object);
    alloc_free(task);
}

static void describe_slice(const void *replay) {
    trace_detail_number("graph", ((const Replay *)replay)->graph->id);
}

static const SliceKind replay_slice = {"graph", describe_slice};

static Status require_memory(Graph *graph) {
    uint64_t losses = allocations_losses();
    for (size_t i = 0; graph->valid_at != losses && i < graph->count; i++) {
        if (graph->nodes[i].kind == NODE_WORK) {
            const Task *task = graph->nodes[i].task;
            TRY(memory_require_kept(task->uses, task->use_count, task->call));
        }
    }
    graph->valid_at = losses;
    return ACL_SUCCESS;
}

/* Each stream that joined the capture is a branch of `timeline`, so that races between them show.
 */
static void tell_checker(Graph *graph, Timeline *timeline) {
    Node *end = graph->nodes + graph->count;
    for (Node *node = graph->nodes; node < end; node++) {
        Timeline *own = node->stream_id == graph->origin_id
                            ? timeline
                            : check_stream_branch(timeline, node->stream_id);
        if (node->kind == NODE_RECORD) {
            node->moment = check_mark(own);
        } else if (node->kind == NODE_WAIT) {
            check_stream_waits(own, graph->nodes[node->record].moment);
        } else if (node->task->accesses != NULL) {
            check_replayed(own, node->task->accesses);
        }
    }
    for (Node *node = graph->nodes; node < end; node++) {
        if (node->kind == NODE_RECORD) {
            check_release(node->moment);
        }
    }
}

static const JointTask *joint_task_of(const Node *node) {
    return node->kind == NODE_WORK && node->task->is_joint ? (const JointTask *)node->task : NULL;
}

/* The whole replay takes the place of its joint tasks in their sequences. */
static Status push_joint(Stream *stream, Replay *replay) {
    const Node *nodes = replay->graph->nodes, *end = nodes + replay->graph->count;
    for (const Node *node = nodes; node < end; node++) {
        TRY(joint_task_of(node) != NULL ? sequences_await(joint_task_of(node), stream)
                                        : ACL_SUCCESS);
    }
    TRY(queue_push(&stream->queue, &replay->task));
    for (const Node *node = nodes; node < end; node++) {
        if (joint_task_of(node) != NULL) {
            sequences_extend(joint_task_of(node), stream);
        }
    }
    return ACL_SUCCESS;
}

Status graph_replay(aclmdlRI handle, aclrtStream stream_handle) {
    TRACE_CALL();
    LOCK_RUNTIME();
    Graph *graph = NULL;
    Stream *stream = NULL;
    TRY(find_complete(handle, &graph));
    TRY(stream_find_own(stream_handle, &stream));
    TRY(stream_require_not_capturing(stream));
    if (stream->device != graph->device) {
        return FAIL(ACL_ERROR_RT_STREAM_CONTEXT,
                    "modelRI (%p) was captured on device %d, but stream is on device %d; replay it "
                    "on its own device",
                    handle, graph->device, stream->device);
    }
    TRY(require_memory(graph));
    Replay *replay = alloc_bytes(sizeof *replay);
    if (replay == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *replay = (Replay){.task = {.run = run_replay,
                                .dispose = dispose_replay,
                                .call = current_call(),
                                .cost = graph->cost,
                                .may_block = graph->may_block,
                                .is_compound = true,
                                .slice_kind = &replay_slice},
                       .graph = graph,
                       .queue = &stream->queue};
    object_retain(&graph->object);
    if (checking && graph->count > 0) {
        tell_checker(graph, stream->timeline);
    }
    Status status =
        graph->has_joint_tasks ? push_joint(stream, replay) : stream_push(stream, &replay->task);
    if (status != ACL_SUCCESS) {
        dispose_replay(&replay->task);
    }
    return status;
}
