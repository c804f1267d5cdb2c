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

Status __wrap_graph_append(Graph *graph, Node node) {
    return can_allocate() ? __real_graph_append(graph, node) : OUT_OF_HOST_MEMORY();
}

Status __wrap_queue_push(Queue *queue, Task *task) {
    return can_allocate() ? __real_queue_push(queue, task) : OUT_OF_HOST_MEMORY();
}
/* NOLINTEND(bugprone-reserved-identifier) */
