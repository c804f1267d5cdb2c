/* Gates: values that one stream writes and another waits for. Unlike a wait for an ordinary event,
 * that wait may be queued first, and a graph can hold either side. An external event is a gate, and
 * so is a word of device memory. These need the runtime's lock, unless they say otherwise. */
#pragma once

#include "runtime/memory_use.h"
#include "runtime/stream.h"

typedef struct Gate Gate;

/* A gate that holds 0, in no memory of the program's. Released as an Object, under any lock. */
Status gate_create(Gate **gate);

/* One call's wait or write. It never changes, and is released under any lock. */
typedef struct GateCall {
    Object object;
    Gate *gate;
    bool is_wait;
    uint64_t value;
    MemoryUse word; /* with no allocation for an event */
    Caller caller;
} GateCall;

Status gate_call_on_event(Gate *gate, bool is_wait, uint64_t value, GateCall **call);
Status gate_call_on_word(void *address, bool is_wait, uint64_t value, GateCall **call);

/* Queues the call on a stream that is not capturing. */
Status gate_push(GateCall *call, Stream *stream);

/* The same in parts, for a replay. The task runs after it has been settled, which is false while a
 * wait has no answer. It is disposed of under any lock. */
Status gate_task_create(GateCall *call, Stream *stream, Task **task);
bool gate_task_settle(Task *task, Timeline *timeline);

void gates_forget_words(void);
