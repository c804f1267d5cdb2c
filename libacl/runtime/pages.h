/* The bytes behind device and pinned allocations. */
#pragma once

#include <stddef.h>

/* Aligned to 512 bytes at least; null on failure. */
void *pages_acquire(size_t size);
void pages_release(void *memory, size_t size);
