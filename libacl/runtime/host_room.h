/* A chosen chip may have more memory than the host. That costs nothing until it is written, so work
 * that would write more than the host has left must fail, before the system kills the process. */
#pragma once

#include "base/status.h"
#include "runtime/memory_use.h"

/* For work that is about to write at most `bytes` among its resolved `uses`. Call it only if
 * settings()->has_chip_memory. Ask as the work is queued, when a refusal spoils nothing, and again
 * as it starts, since earlier work may have taken the room. */
Status host_room_admit(const MemoryUse *uses, size_t count, int64_t bytes);
