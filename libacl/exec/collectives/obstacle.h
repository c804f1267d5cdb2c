/* Whether an operation that another rank waits for is behind the work that this stream's thread is
 * running. It needs the runtime's lock. */
#pragma once

#include "exec/collectives/comm.h"

typedef enum Obstacle {
    OBSTACLE_NONE,
    OBSTACLE_QUEUE,   /* the operation runs after that work, whenever it is queued */
    OBSTACLE_EXIT,    /* it was not queued, and the process is exiting */
    OBSTACLE_PROGRAM, /* it was not queued, and the thread that would do so waits for that work */
} Obstacle;

/* For an operation of `sequence` that has not begun, and is no part of that work. */
Obstacle obstacle_to(const Comm *comm, const Sequence *sequence);
