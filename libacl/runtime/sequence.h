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
    bool is_closed;
};

/* Before pushing a task, or a replay that holds it: makes `stream` wait for its sequences. */
Status sequences_await(const JointTask *task, Stream *stream);

/* After that push, with the lock held throughout. */
void sequences_extend(const JointTask *task, Stream *stream);

/* The same two for one sequence, which is open. */
Status sequence_await(const Sequence *sequence, Stream *stream);
void sequence_extend(Sequence *sequence, Stream *stream);

/* The queue that has its earliest unfinished work, or null. */
const Queue *sequence_next_queue(const Sequence *sequence);

/* What is queued still runs in its order, and any more is refused. */
void sequence_close(Sequence *sequence);
