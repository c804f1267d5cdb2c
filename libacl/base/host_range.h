/* Ordinary host memory that a caller names. */
#pragma once

#include "base/status.h"

/* Refuses a range whose first or last byte the process has not mapped: a number that is no address,
 * a size far too large, or a large allocation that was freed. It costs a system call or two. */
Status host_range_require(const char *argument, const void *address, size_t size);
