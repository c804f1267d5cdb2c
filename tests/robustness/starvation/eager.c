/* Some calls allocate only now and then, when a table or an arena is full, so most of their callers
 * would never see them fail. Linked around them, these make each one allocate every time. */
#include "base/alloc.h"
#include "base/arena.h"
#include "base/handles.h"
#include "runtime/graph.h"
#include "runtime/queue.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(arena_grow) __real_arena_grow, __wrap_arena_grow;
__typeof__(handle_publish) __real_handle_publish, __wrap_handle_publish;
__typeof__(graph_append) __real_graph_append, __wrap_graph_append;
__typeof__(queue_push) __real_queue_push, __wrap_queue_push;
__typeof__(graph_make_room) __real_graph_make_room, __wrap_graph_make_room;
__typeof__(queue_make_room) __real_queue_make_room, __wrap_queue_make_room;

/* The graph or queue that has promised not to fail next time. Under the runtime's lock. */
static const void *has_room;

static bool can_allocate(void) {
    void *probe = alloc_bytes(1);
    bool can = probe != NULL;
    alloc_free(probe);
    return can;
}

bool __wrap_arena_grow(Arena *arena, size_t bytes) {
    arena->next_block_size = 0;
    return __real_arena_grow(arena, bytes);
}

Status __wrap_handle_publish(Object *object, HandleKind kind, void **handle) {
    if (kind != HANDLE_CALL && !can_allocate()) { /* calls have spare slots */
        object_release(object);
        return OUT_OF_HOST_MEMORY();
    }
    return __real_handle_publish(object, kind, handle);
}

static bool can_make_room(const void *container) {
    has_room = can_allocate() ? container : NULL;
    return has_room != NULL;
}

static bool can_add(const void *container) {
    bool can = has_room == container || can_allocate();
    has_room = NULL;
    return can;
}

Status __wrap_graph_make_room(Graph *graph) {
    return can_make_room(graph) ? __real_graph_make_room(graph) : OUT_OF_HOST_MEMORY();
}

Status __wrap_graph_append(Graph *graph, Node node) {
    return can_add(graph) ? __real_graph_append(graph, node) : OUT_OF_HOST_MEMORY();
}

Status __wrap_queue_make_room(Queue *queue) {
    return can_make_room(queue) ? __real_queue_make_room(queue) : OUT_OF_HOST_MEMORY();
}

Status __wrap_queue_push(Queue *queue, Task *task) {
    return can_add(queue) ? __real_queue_push(queue, task) : OUT_OF_HOST_MEMORY();
}
/* NOLINTEND(bugprone-reserved-identifier) */
