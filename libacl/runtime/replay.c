#include "runtime/replay.h"

#include "base/alloc.h"
#include "runtime/allocation.h"
#include "runtime/context.h"
#include "runtime/graph.h"
#include "runtime/invalid_bytes.h"
#include "runtime/notes.h"
#include "runtime/resolve.h"
#include "tools/trace.h"

/* What one replay has for one node. */
typedef struct Part {
    union {
        Task *task;      /* of a gate or a callback */
        TaskList *tasks; /* of a group */
        Moment *moment;  /* of a record, while checking */
    };
    Failure *loss; /* why a group cannot run */
} Part;

typedef struct Replay {
    Task task;
    AgendaStep step;
    Graph *graph;
    Stream *stream;
    Caller caller;
    uint64_t lost_blocks; /* before it was asked for */
    size_t settled;       /* nodes */
    size_t part_count;    /* one for each node, or none if it has nothing to settle */
    Part parts[];
} Replay;

/* Settling: see agenda.h */

static void tell_checker(const Replay *replay, Timeline *timeline, const Task *task) {
    if (checking && task->accesses != NULL) {
        check_replayed_blocks(task->accesses, replay->caller, replay->lost_blocks);
        check_replayed(timeline, task->accesses, replay->caller.site);
    }
}

/* Its memory is judged only now, since an update may replace tasks whose memory is gone. */
static void settle_group(const Replay *replay, TaskGroup *group, Part *part, Timeline *timeline) {
    part->tasks = group->tasks;
    object_retain(&part->tasks->object);
    Status status = task_list_require_memory(part->tasks);
    if (status != ACL_SUCCESS) {
        part->loss = failure_create(FAILURE_FAULT, status, recent_message());
    } else if (checking) {
        check_task_group(timeline, replay->caller, group->handle, false);
        for (const Task *task = part->tasks->first; task != NULL; task = task->next) {
            tell_checker(replay, timeline, task);
        }
    }
}

/* Each stream that joined the capture is a branch for the checker, so that races between them show.
 */
static bool settle(Replay *replay, const Node *node, Part *part) {
    Timeline *timeline = replay->stream->timeline;
    if (checking && node->stream_id != replay->graph->origin_id) {
        timeline = check_stream_branch(timeline, node->stream_id);
    }
    switch (node->kind) {
    case NODE_WORK:
        tell_checker(replay, timeline, node->task);
        break;
    case NODE_RECORD:
        part->moment = checking ? check_mark(timeline) : NULL;
        break;
    case NODE_WAIT:
        if (checking) {
            check_stream_waits(timeline, replay->parts[node->record].moment);
        }
        break;
    case NODE_GROUP:
        settle_group(replay, node->group, part, timeline);
        break;
    case NODE_GATE:
        return gate_task_settle(part->task, timeline);
    case NODE_CALLBACK:
        callback_task_settle(part->task, timeline);
        break;
    }
    return true;
}

static Headway take_nodes(AgendaStep *step) {
    Replay *replay = CONTAINER_OF(step, Replay, step);
    for (size_t first = replay->settled; replay->settled < replay->part_count; replay->settled++) {
        if (!settle(replay, &replay->graph->nodes[replay->settled],
                    &replay->parts[replay->settled])) {
            return replay->settled > first ? HEADWAY_SOME : HEADWAY_NONE;
        }
    }
    return HEADWAY_DONE;
}

/* Running */

static void run_group(Queue *queue, const Part *part) {
    for (Task *task = part->tasks->first; task != NULL; task = task->next) {
        if (part->loss == NULL) {
            queue_perform(queue, task);
        } else {
            invalid_bytes_mark(task->uses, task->use_count, part->loss, FAILURE_FAULT);
        }
    }
    if (part->loss != NULL) {
        LOCK_RUNTIME();
        failures_add(&queue->failures, part->loss);
    }
}

static Status run_replay(Task *task) {
    Replay *replay = (Replay *)task;
    Graph *graph = replay->graph;
    Queue *queue = &replay->stream->queue;
    lock_acquire(&graph->running);
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = &graph->nodes[i];
        if (node->kind == NODE_WORK) {
            queue_perform(queue, node->task);
        } else if (node->kind == NODE_GROUP) {
            run_group(queue, &replay->parts[i]);
        } else if (node->kind == NODE_GATE || node->kind == NODE_CALLBACK) {
            queue_perform(queue, replay->parts[i].task);
        }
    }
    lock_release(&graph->running);
    return ACL_SUCCESS;
}

static void release_part(const Node *node, const Part *part) {
    if (node->kind == NODE_RECORD && part->moment != NULL) {
        check_release(part->moment);
    } else if (node->kind == NODE_GROUP && part->tasks != NULL) {
        object_release(&part->tasks->object);
    } else if ((node->kind == NODE_GATE || node->kind == NODE_CALLBACK) && part->task != NULL) {
        part->task->dispose(part->task);
    }
    if (part->loss != NULL) {
        object_release(&part->loss->object);
    }
}

/* Under no lock. */
static void dispose_replay(Task *task) {
    Replay *replay = (Replay *)task;
    for (size_t i = 0; i < replay->part_count; i++) {
        release_part(&replay->graph->nodes[i], &replay->parts[i]);
    }
    object_release(&replay->graph->object);
    alloc_free(replay);
}

static void describe_slice(const void *replay) {
    trace_detail_number("graph", ((const Replay *)replay)->graph->id);
}

static const SliceKind replay_slice = {"graph", describe_slice};

/* Queueing */

static Status require_memory(Graph *graph) {
    uint64_t losses = allocations_losses();
    for (size_t i = 0; graph->valid_at != losses && i < graph->count; i++) {
        const Node *node = &graph->nodes[i];
        if (node->kind == NODE_WORK) {
            TRY(memory_require_kept(node->task->uses, node->task->use_count, node->task->call));
        } else if (node->kind == NODE_GATE) {
            TRY(memory_require_kept(&node->gate->word, 1, node->gate->caller.call));
        }
    }
    graph->valid_at = losses;
    return ACL_SUCCESS;
}

static Status create(Graph *graph, Stream *stream, Replay **made) {
    size_t part_count = checking || graph->has_parts ? graph->count : 0;
    Replay *replay = *made = alloc_zeroed(1, sizeof *replay + part_count * sizeof(Part));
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
                       .step = {.take = take_nodes},
                       .graph = graph,
                       .stream = stream,
                       .part_count = part_count};
    object_retain(&graph->object);
    if (checking) {
        replay->caller = caller_now();
        replay->lost_blocks = check_lost_blocks();
    }
    for (size_t i = 0; i < part_count; i++) {
        const Node *node = &graph->nodes[i];
        if (node->kind == NODE_GATE) {
            TRY(gate_task_create(node->gate, stream, &replay->parts[i].task));
        } else if (node->kind == NODE_CALLBACK) {
            TRY(callback_task_create(node->callback, stream, &replay->parts[i].task));
        }
    }
    return ACL_SUCCESS;
}

static const JointTask *joint_task_of(const Node *node) {
    return node->kind == NODE_WORK && node->task->is_joint ? (const JointTask *)node->task : NULL;
}

/* The whole replay takes the place of its joint tasks in their sequences. If it has parts, it also
 * follows the graph's last replay, whose turn it might otherwise take and then wait. */
static Status push_in_sequences(Stream *stream, Replay *replay) {
    Graph *graph = replay->graph;
    const Node *end = graph->nodes + (graph->has_joint_tasks ? graph->count : 0);
    for (const Node *node = graph->nodes; node < end; node++) {
        TRY(joint_task_of(node) != NULL ? sequences_await(joint_task_of(node), stream)
                                        : ACL_SUCCESS);
    }
    if (graph->replays.stream != NULL) {
        TRY(sequence_await(&graph->replays, stream));
        TRY(note_wait(stream, graph->replays.stream, graph->replays.ticket, NULL));
    }
    if (replay->part_count > 0) {
        TRY(queue_make_room(&stream->queue));
        agenda_add(&stream->agenda, &stream->queue, &replay->step);
    }
    if (!graph->has_joint_tasks && !graph->has_parts) {
        return stream_push(stream, &replay->task);
    }
    TRY(queue_push(&stream->queue, &replay->task));
    for (const Node *node = graph->nodes; node < end; node++) {
        if (joint_task_of(node) != NULL) {
            sequences_extend(joint_task_of(node), stream);
        }
    }
    if (graph->has_parts) {
        sequence_extend(&graph->replays, stream);
    }
    return ACL_SUCCESS;
}

/* A failure may leave a replay to dispose of. */
static Status queue_replay(aclmdlRI handle, aclrtStream stream_handle, Replay **replay) {
    LOCK_RUNTIME();
    Graph *graph = NULL;
    Stream *stream = NULL;
    TRY(graph_find_complete(handle, &graph));
    TRY(stream_find_own(stream_handle, &stream));
    TRY(stream_require_not_capturing(stream));
    TRY(draft_require_none(stream));
    if (stream->device != graph->device) {
        return FAIL(ACL_ERROR_RT_STREAM_CONTEXT,
                    "modelRI (%p) was captured on device %d, but stream is on device %d; replay it "
                    "on its own device",
                    handle, graph->device, stream->device);
    }
    TRY(require_memory(graph));
    TRY(create(graph, stream, replay));
    return push_in_sequences(stream, *replay);
}

Status graph_replay(aclmdlRI handle, aclrtStream stream_handle) {
    TRACE_CALL();
    Replay *replay = NULL;
    Status status = queue_replay(handle, stream_handle, &replay);
    if (status != ACL_SUCCESS && replay != NULL) {
        dispose_replay(&replay->task);
    }
    return status;
}
