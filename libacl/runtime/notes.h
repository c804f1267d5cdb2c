/* Tells the checker and the agendas of a stream's ordinary calls, at once or, if the stream is
 * stalled, in their turn. All of these need the runtime's lock. Each comes just before the push of
 * its task, and if it succeeds for a stalled stream, so does that push. */
#pragma once

#include "runtime/stream.h"

/* While checking. The accesses are those of the task. */
Status note_work(Stream *stream, Accesses *accesses);

/* `stream` waits for a ticket of `other`. The checker's moment for that may be null. */
Status note_wait(Stream *stream, Stream *other, Ticket ticket, Moment *moment);
