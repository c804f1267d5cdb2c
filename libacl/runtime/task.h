/* Work for a stream. The runtime orders tasks and knows nothing of what they do. */
#pragma once

#include "base/status.h"

typedef struct Task Task;

struct Task {
    /* Does the work, on any thread and under no lock. A failure becomes the stream's fault, with
     * the message that it leaves on that thread, and invalidates the outputs among `uses`. It is
     * not called if an input is invalid. A graph calls it once in each replay. */
    Status (*run)(Task *task);

    /* Frees the task and what it holds. Called exactly once for each task that was accepted,
     * whether it ran or was cancelled, and before any wait for it returns. */
    void (*dispose)(Task *task);

    /* The public call that queued it, for messages. Must outlive the task. */
    const char *call;

    /* An estimate of the work, in bytes of memory traffic or their equivalent in time. */
    int64_t cost;

    /* What it reads and writes, for the checker; or null. */
    struct Accesses *accesses;

    /* If no graph can have it: the reason and the fix. */
    const char *why_not_captured;

    /* How a trace describes it, with the task as the subject; or null. */
    const struct SliceKind *slice_kind;

    /* The memory that it holds, which a replay checks again. */
    const struct MemoryUse *uses;
    uint32_t use_count;

    /* It waits for something or runs the user's code, so only the stream's own thread runs it. */
    bool may_block;

    /* It begins a JointTask, and may block. */
    bool is_joint;

    /* The runtime's own. */
    bool is_compound : 1; /* it hands other tasks to queue_perform, even to be dropped */
    bool is_staged : 1;   /* it holds a copy of its source, which is as large as half its cost */
    bool orders_only; /* an event or a callback, which happens even when work is being dropped */
    Task *next;
};

_Static_assert(sizeof(Task) <= 80, "GCC clears a larger one with `rep stos`, which slows a launch");

typedef struct Sequence Sequence;

/* A task that other devices take part in. */
typedef struct JointTask {
    Task task;

    /* It runs after the earlier work of each of these: see sequence.h. */
    Sequence **sequences;
    size_t sequence_count;

    /* Called under no lock, in the place of a `run` that is left out, to tell the others. */
    void (*abandon)(struct JointTask *task, const char *reason);
} JointTask;
