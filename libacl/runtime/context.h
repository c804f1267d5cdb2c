/* Devices, their contexts, and each thread's choice among those. */
#pragma once

#include "runtime/stream.h"

/* Retained and released under the runtime's lock. */
typedef struct Context {
    Object object;
    Link link;
    aclrtContext handle;
    int device;
    bool is_default;
    enum { CONTEXT_OPEN, CONTEXT_CLOSING, CONTEXT_CLOSED } state;
    Stream *default_stream; /* valid while the context is open */
} Context;

enum { NO_DEVICE = -1 };

/* While the runtime is down, reads the devices' variables again: a program may ask how many devices
 * there are, and then choose among them. The two calls below do this too. */
Status devices_refresh(void);

/* Fails if ASCEND_RT_VISIBLE_DEVICES leaves no device. */
Status device_require_any(void);
Status device_require(int32_t device, const char *argument);

/* The handle that this thread chose last. It may be null or stale. */
aclrtContext context_chosen(void);

/* Goes back to such a handle. */
void context_restore(aclrtContext handle);

/* These take the runtime's lock. */

bool default_device_is_named(void);
bool device_has_default_context(int32_t device);
Status device_set(int32_t device);

/* Whether operators on `device` may use the memory of `peer`. The last reset withdraws it. */
void device_set_peer_access(int device, int peer, bool is_enabled);
bool device_reaches(int device, int peer);

/* The device of this thread's context. */
Status device_current(int *device);

Status context_create(int32_t device, aclrtContext *handle);
Status context_choose(aclrtContext handle);

Status stream_create(aclrtStream *handle);

/* These need the runtime's lock. */

/* A thread that needs a context and has none will set this device, unless it is NO_DEVICE. */
void device_set_default(int device);

Status context_current(Context **context);

/* Also refuses a context that is being destroyed. */
Status context_current_open(Context **context);

/* A stream stays valid while the lock is held. Null is the default stream of this thread's context.
 */
Status stream_find(aclrtStream handle, Stream **stream);

/* The same, but the stream must belong to this thread's context. */
Status stream_find_own(aclrtStream handle, Stream **stream);

/* For teardown.h. */

/* The first of the contexts that are not closed. */
Link *contexts_first(void);

/* Undoes one device_set. If that was the last, gives the default context, to be closed. */
Context *device_unset(int32_t device);

/* Before its streams are closed, and after. The second frees the memory that goes with it. */
void context_begin_closing(Context *context);
void context_finish_closing(Context *context);
