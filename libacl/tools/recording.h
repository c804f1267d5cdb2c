/* A stretch of the timeline for a framework's profiler: one process's, on that profiler's clock.
 *
 * It is a file of JSON objects, one a line, behind a buffer of a fixed size. One thread at a time
 * may call these, but any may call recording_now. */
#pragma once

#include "base/status.h"

#include <time.h>

/* Makes the file, which must not exist. */
Status recording_open(const char *path, clockid_t clock);
void recording_close(void);

/* In a forked child, which must not write its parent's lines. */
void recording_abandon(void);

/* In nanoseconds, or 0 if nothing is being recorded. */
int64_t recording_now(void);

/* Whether both times, from recording_now, lie in this recording. */
bool recording_covers(int64_t start, int64_t end);

/* The first failure is told on standard error, and ends the file. */
void recording_add(const char *line, size_t length);
