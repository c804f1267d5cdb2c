/* A collective, a send or a receive, as the program gave it. */
#pragma once

#include "exec/collectives/comm.h"

typedef struct Buffer {
    const char *argument; /* null if this rank has no such buffer */
    uintptr_t address;
    int64_t count; /* of each part, unless these two have an entry for each rank: */
    const uint64_t *counts, *displacements;
} Buffer;

/* Its numbers have been checked, so that no offset in bytes overflows. */
typedef struct Call {
    Comm *comm;
    Operation operation; /* without its parts */
    Buffer sent, received;
    Caller caller; /* only while checking */
} Call;
