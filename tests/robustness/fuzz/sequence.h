/* What the steps of a call sequence share: the input, and the latest few objects of each kind.
 * Nothing is forgotten when it is destroyed, so stale handles come up by themselves. */
#pragma once

#include "acl/acl.h"
#include "target.h"

/* The next byte of the input, modulo `limit`. */
int take(int limit);

/* Mostly a small size; sometimes a large or an impossible one. */
size_t take_size(void);

typedef enum Pool {
    CONTEXTS,
    STREAMS,
    EVENTS,
    GRAPHS,
    TASK_GROUPS,
    COMMS,
    MEMORY, /* allocated or reserved device addresses */
    RESERVED,
    PHYSICAL,
    TENSORS,
    LISTS,
    EXECUTORS,
    DESCRIPTORS,
    BUFFERS,
    ATTRIBUTES,
    OP_HANDLES,
    POOL_COUNT
} Pool;

/* Does nothing with null. */
void keep(Pool pool, void *object);

/* Mostly one of this pool; sometimes null, or a handle of another kind. */
void *pick(Pool pool);

/* Makes a call that gives an object through `&made`, and keeps that. */
#define MAKE(pool, call)    \
    do {                    \
        void *made = NULL;  \
        NOTE(call);         \
        keep((pool), made); \
    } while (0)

/* Makes a call that may fail. With FUZZ_VERBOSE, prints it and its result. */
#define NOTE(call) note(#call, (intptr_t)CALL(call))
intptr_t note(const char *call, intptr_t result);

/* Each takes its choices from the input, and makes a call or a few. */
void memory_step(void);
void operator_step(void);
void collective_step(void);

/* Pinned memory went with the runtime. */
void forget_pinned(void);

/* The objects that aclFinalize does not free. */
void destroy_object(Pool pool, void *object);
