#include "runtime/graph.h"

#include "base/alloc.h"
#include "base/util.h"
#include "runtime/allocation.h"

/* What running any task costs, in the bytes that would take as long. */
enum { TASK_COST = 512 };

static List graphs;
static uint32_t graphs_ever;

static void free_graph(Object *object) {
    Graph *graph = (Graph *)object;
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = &graph->nodes[i];
        if (node->kind == NODE_WORK) {
            node->task->dispose(node->task);
        } else if (node->kind == NODE_GROUP) {
            object_release(&node->group->object);
        } else if (node->kind == NODE_GATE) {
            object_release(&node->gate->object);
        } else if (node->kind == NODE_CALLBACK) {
            alloc_free(node->callback);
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

Status graph_find_complete(aclmdlRI handle, Graph **graph) {
    TRY(graph_find(handle, graph));
    if (!(*graph)->is_complete) {
        return FAIL(ACL_ERROR_RT_STREAM_CAPTURING,
                    "modelRI (%p) is still being captured; call aclmdlRICaptureEnd first", handle);
    }
    return ACL_SUCCESS;
}

Status graph_make_room(Graph *graph) {
    if (graph->count == graph->capacity) {
        size_t capacity = 2 * graph->capacity + 16;
        Node *nodes = alloc_resize(graph->nodes, capacity, sizeof *nodes);
        if (nodes == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        graph->nodes = nodes;
        graph->capacity = capacity;
    }
    return ACL_SUCCESS;
}

Status graph_append(Graph *graph, Node node) {
    TRY(graph_make_room(graph));
    graph->nodes[graph->count++] = node;
    if (node.kind == NODE_WORK) {
        graph->cost = saturating_add(graph->cost, saturating_add(node.task->cost, TASK_COST));
        graph->may_block |= node.task->may_block;
        graph->has_joint_tasks |= node.task->is_joint;
    } else if (node.kind != NODE_RECORD && node.kind != NODE_WAIT) {
        graph->has_parts = graph->may_block = true;
    }
    return ACL_SUCCESS;
}

void graph_discard(Graph *graph) {
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i].kind == NODE_GROUP) {
            handle_destroy(graph->nodes[i].group->handle, HANDLE_TASK_GROUP, "handle");
        }
    }
    sequence_close(&graph->replays);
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
        TRY(graph_find_complete(handle, &graph));
        object_retain(&graph->object);
        graph_discard(graph);
    }
    object_release(&graph->object); /* outside the lock, as it may free much */
    return ACL_SUCCESS;
}
