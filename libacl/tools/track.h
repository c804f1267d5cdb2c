/* What the tools know of a stream. Only the thread that is running its task changes it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Track {
    int device;
    int32_t stream_id;
    bool is_named;      /* in the trace */
    uint64_t work_done; /* counted only while delaying */
} Track;
