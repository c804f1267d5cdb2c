/* Work that runs in the order of the program's calls, on whichever streams it is queued. The
 * checker is not told of that order, since a program may not rely on it. All of these need the
 * runtime's lock. */
#pragma once

#include "runtime/stream.h"

/* Its latest work. Zeroed, it has none. */
struct Sequence {
    Stream *stream;
    Ticket ticket;
    uint64_t thread; /* that queued it */
};

/* Before pushing a task, or a replay that holds it: makes `stream` wait for its sequences. */
Status sequences_await(const JointTask *task, Stream *stream);

/* After that push, with the lock held throughout. */
void sequences_extend(const JointTask *task, Stream *stream);

/* The queue that has its earliest unfinished work, or null. */
const Queue *sequence_next_queue(const Sequence *sequence);

void sequence_end(Sequence *sequence);
