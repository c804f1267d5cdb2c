/* A moment in which no work touches an allocation, so that its pages can be replaced. */
#pragma once

#include "runtime/allocation.h"

/* Needs the runtime's lock, and gives it up while it waits for running work. Queued work is not
 * waited for. On success the caller keeps the lock until pause_end. */
Status pause_begin(const Allocation *allocation);
void pause_end(void);

/* Around the bytes that a call moves at once, outside any stream. Under no lock. */
void pause_forbid(void);
void pause_allow(void);
