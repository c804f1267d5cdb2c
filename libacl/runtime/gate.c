#include "runtime/gate.h"

#include "base/alloc.h"
#include "base/thread.h"
#include "runtime/resolve.h"
#include "tools/trace.h"

enum {
    BUCKETS = 1024,
    /* How often an unanswered wait looks at its word, which any work may change, and at its stream.
     */
    POLL_NS = 20 * 1000 * 1000,
    /* How long it holds up the destruction of its stream. */
    GRACE_NS = 2000 * 1000 * 1000,
};

/* One run of a call. A write lasts for as long as waits may need it. */
typedef struct Passage {
    Object object;
    Task task;
    AgendaStep step;
    GateCall *call; /* until the task is disposed of */
    Stream *stream;
    bool is_settled;

    struct Passage *answer; /* of a wait; null if it needs no write, or got none */

    /* Of a write. The last three are valid once it is done. */
    uint64_t number;
    Moment *moment;
    bool is_done;
    Failures failures;
    Track track;
    int64_t time;
} Passage;

/* `value` is what the settled writes leave. The word follows as they run. */
struct Gate {
    Object object;
    uint64_t value;
    Passage *latest;
    uint64_t settled, stored; /* the numbers of the latest writes */
    uintptr_t address;
    Gate *next;
};

static Gate *words[BUCKETS];
static Signal changes;

static void release_passage(Passage *passage) {
    if (passage != NULL) {
        object_release(&passage->object);
    }
}

/* Gates */

static void free_gate(Object *object) {
    release_passage(((Gate *)object)->latest);
    alloc_free(object);
}

Status gate_create(Gate **gate) {
    *gate = alloc_zeroed(1, sizeof **gate);
    if (*gate == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&(*gate)->object, free_gate);
    return ACL_SUCCESS;
}

static Status gate_at(uintptr_t address, Gate **gate) {
    Gate **place = &words[(address * UINT64_C(0x9e3779b97f4a7c15) >> 32) % BUCKETS];
    while (*place != NULL && (*place)->address != address) {
        place = &(*place)->next;
    }
    if (*place == NULL) {
        TRY(gate_create(place));
        (*place)->address = address;
    }
    *gate = *place;
    return ACL_SUCCESS;
}

void gates_forget_words(void) {
    for (Gate **bucket = words; bucket < words + BUCKETS; bucket++) {
        while (*bucket != NULL) {
            Gate *gate = *bucket;
            *bucket = gate->next;
            object_release(&gate->object);
        }
    }
}

/* Calls */

static void free_call(Object *object) {
    GateCall *call = (GateCall *)object;
    memory_release(&call->word, 1);
    object_release(&call->gate->object);
    alloc_free(call);
}

Status gate_call_on_event(Gate *gate, bool is_wait, uint64_t value, GateCall **call) {
    *call = alloc_bytes(sizeof **call);
    if (*call == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    **call = (GateCall){.gate = gate,
                        .is_wait = is_wait,
                        .value = value,
                        .caller = checking ? caller_now() : (Caller){.call = current_call()}};
    object_init(&(*call)->object, free_call);
    object_retain(&gate->object);
    return ACL_SUCCESS;
}

Status gate_call_on_word(void *address, bool is_wait, uint64_t value, GateCall **call) {
    MemoryUse word = {"devAddr", (uintptr_t)address, .end = sizeof value};
    TRY(memory_resolve(&word, 1, ACL_ERROR_RT_PARAM_INVALID));
    Gate *gate = NULL;
    Status status = word.address % sizeof value == 0
                        ? gate_at(word.address, &gate)
                        : FAIL(ACL_ERROR_RT_PARAM_INVALID,
                               "devAddr is %p; pass an address that is a multiple of 8", address);
    if (status == ACL_SUCCESS) {
        status = gate_call_on_event(gate, is_wait, value, call);
    }
    if (status == ACL_SUCCESS) {
        (*call)->word = word;
    } else {
        memory_release(&word, 1);
    }
    return status;
}

static _Atomic uint64_t *word_of(const GateCall *call) {
    return (_Atomic uint64_t *)call->word.data;
}

/* Settling */

/* With no write under way, a word that differs was changed by other means. */
static void notice_other_writers(const GateCall *call) {
    Gate *gate = call->gate;
    uint64_t value =
        word_of(call) != NULL && gate->stored == gate->settled ? *word_of(call) : gate->value;
    if (value != gate->value) {
        gate->value = value;
        release_passage(gate->latest);
        gate->latest = NULL;
    }
}

static bool settle_wait(Passage *wait, Timeline *timeline) {
    const GateCall *call = wait->call;
    notice_other_writers(call);
    if (call->gate->value != call->value) {
        if (wait->stream->queue.dropping == DROP_NONE) {
            return false;
        }
        if (checking) {
            check_never_answered(timeline, call->caller);
        }
    } else if (call->gate->latest != NULL) {
        wait->answer = call->gate->latest;
        object_retain(&wait->answer->object);
        if (!wait->answer->is_done && wait->answer->stream != wait->stream) {
            Queue *writer = &wait->answer->stream->queue;
            writer->promised = writer->submitted + 1; /* its task may be the next to be pushed */
        }
        if (checking) {
            check_stream_waits(timeline, wait->answer->moment);
        }
    }
    signal_notify(&changes);
    return true;
}

static bool settle_write(Passage *write, Timeline *timeline) {
    Gate *gate = write->call->gate;
    write->number = ++gate->settled;
    write->moment = checking ? check_mark(timeline) : NULL;
    gate->value = write->call->value;
    release_passage(gate->latest);
    gate->latest = write;
    object_retain(&write->object);
    return true;
}

bool gate_task_settle(Task *task, Timeline *timeline) {
    Passage *passage = CONTAINER_OF(task, Passage, task);
    passage->is_settled =
        passage->call->is_wait ? settle_wait(passage, timeline) : settle_write(passage, timeline);
    return passage->is_settled;
}

/* Running */

static void await_answer(const Passage *wait) {
    Stream *stream = wait->stream;
    Deadline give_up_at = NEVER;
    stream->queue.awaits_program = true;
    while (!wait->is_settled) {
        int64_t now = clock_ns();
        if (stream->state != STREAM_OPEN && give_up_at == NEVER) {
            give_up_at = now + GRACE_NS;
        }
        if (now >= give_up_at) {
            stream_drop_work(stream, DROP_UNANSWERED);
        } else {
            signal_wait(&changes, now + POLL_NS, SPIN_FIRST);
            agendas_advance();
        }
    }
    stream->queue.awaits_program = false;
}

static Status run_wait(Task *task) {
    const Passage *wait = CONTAINER_OF(task, Passage, task);
    Queue *queue = &wait->stream->queue;
    LOCK_RUNTIME();
    await_answer(wait);
    const Passage *write = wait->answer;
    while (write != NULL && !write->is_done && queue->dropping == DROP_NONE) {
        signal_wait(&changes, clock_ns() + POLL_NS, SPIN_FIRST);
    }
    if (write != NULL && write->is_done) {
        failures_merge(&queue->failures, &write->failures, 0);
        if (tracing) {
            trace_arrow(&write->track, write->time, &queue->track);
        }
    } else if (queue->dropping != DROP_NONE) {
        queue_note_drop(queue);
    }
    return ACL_SUCCESS;
}

/* Streams may run their writes in another order than was settled, and the word must end the same.
 */
static Status run_write(Task *task) {
    Passage *write = CONTAINER_OF(task, Passage, task);
    const GateCall *call = write->call;
    LOCK_RUNTIME();
    if (write->number > call->gate->stored) {
        call->gate->stored = write->number;
        if (word_of(call) != NULL) {
            *word_of(call) = call->value;
        }
    }
    failures_merge(&write->failures, &write->stream->queue.failures, 0);
    write->track = write->stream->queue.track;
    write->time = tracing ? clock_ns() : 0;
    write->is_done = true;
    signal_notify(&changes);
    return ACL_SUCCESS;
}

/* Tasks */

static void free_passage(Object *object) {
    Passage *passage = (Passage *)object;
    if (passage->moment != NULL) {
        check_release(passage->moment);
    }
    release_passage(passage->answer);
    failures_clear(&passage->failures);
    alloc_free(passage);
}

static void dispose_passage(Task *task) {
    Passage *passage = CONTAINER_OF(task, Passage, task);
    object_release(&passage->call->object);
    release_passage(passage);
}

Status gate_task_create(GateCall *call, Stream *stream, Task **task) {
    Passage *passage = alloc_bytes(sizeof *passage);
    if (passage == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *passage = (Passage){.task = {.run = call->is_wait ? run_wait : run_write,
                                  .dispose = dispose_passage,
                                  .call = call->caller.call,
                                  .may_block = call->is_wait,
                                  .orders_only = true},
                         .call = call,
                         .stream = stream};
    object_init(&passage->object, free_passage);
    object_retain(&call->object);
    *task = &passage->task;
    return ACL_SUCCESS;
}

static Headway take_passage(AgendaStep *step) {
    Passage *passage = CONTAINER_OF(step, Passage, step);
    return gate_task_settle(&passage->task, passage->stream->timeline) ? HEADWAY_DONE
                                                                       : HEADWAY_NONE;
}

Status gate_push(GateCall *call, Stream *stream) {
    Task *task = NULL;
    TRY(queue_make_room(&stream->queue));
    TRY(gate_task_create(call, stream, &task));
    AgendaStep *step = &CONTAINER_OF(task, Passage, task)->step;
    step->take = take_passage;
    agenda_add(&stream->agenda, &stream->queue, step);
    return stream_push(stream, task);
}
