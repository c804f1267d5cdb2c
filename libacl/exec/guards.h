/* The guards of pyacl.h, which a framework's adapter turns on. */
#pragma once

#include "base/status.h"
#include "pyacl/pyacl.h"

#include <stdatomic.h>

typedef struct Guard {
    atomic_bool is_on, is_said;
    char notice[MESSAGE_CAPACITY];
} Guard;

extern Guard mixed_devices_guard, peer_order_guard;

/* A null notice turns it off. */
void guard_set(Guard *guard, const char *notice);

/* As pyaclGuardLaunchThreads and pyaclSetLaunchFailureHandler. */
void guards_watch_threads(const char *thread_name, const char *notice);
void guards_set_failure_handler(pyaclFailureHandler handler);

/* Writes its notice, the first time. */
void guard_say(Guard *guard);

/* A launch has failed on this thread, or it asks for a failure's message. A framework may ask only
 * after its waiters have gone on, so launches do not wait for that. */
void guards_note_failure(void);

/* What an operator's refused launch returns: `status`, unless the handler takes the failure. */
Status guards_offer_failure(Status status);

/* Fails once a watched thread has stopped launching. */
Status guards_require_launching(void);
