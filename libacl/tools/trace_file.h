/* A JSON array in a file, one element a line, to which several processes add.
 *
 * Nothing is buffered, and the array is closed after each element, so it survives any end of the
 * process. One thread at a time may call these. */
#pragma once

#include "base/status.h"

/* An element fits in a page with its punctuation. */
enum { TRACE_EVENT_CAPACITY = 4000 };

/* Makes the file if there is none. Refuses one that holds anything but a trace. */
Status trace_file_open(const char *path);

/* The first failure is told on standard error, and ends this process's part of the trace. */
void trace_file_add(const char *event, size_t length);
