/* The guards of pyacl.h, which a framework's adapter turns on. */
#pragma once

#include "base/status.h"

#include <stdatomic.h>

typedef struct Guard {
    atomic_bool is_on, is_said;
    char notice[MESSAGE_CAPACITY];
} Guard;

extern Guard mixed_devices_guard, peer_order_guard;

/* Writes its notice, the first time. */
void guard_say(Guard *guard);

/* This thread is about to be given its last error's message. */
void guards_note_message_read(void);

/* Fails once a watched thread has stopped launching. */
Status guards_require_launching(void);
