/* The bytes behind device and pinned allocations. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Aligned to 512 bytes at least; null on failure. It may exceed RAM, as a device may. */
void *pages_acquire(size_t size);

/* The same, but within what the host can promise. Whole pages start at a page: clients count on it
 * when they register them. */
void *pages_acquire_pinned(size_t size);

void pages_release(void *memory, size_t size);

/* Whether memory of this size shares its pages with the rest of the heap. */
bool pages_are_on_heap(size_t size);

/* The rest take multiples of 2 MiB. What they give is also ended by pages_release. */

/* Addresses with nothing behind them, at a multiple of 2 MiB; or null. */
void *pages_reserve(size_t size);

/* Memory that pages_alias can show at other addresses too; or null. */
void *pages_shared(size_t size);

/* Each replaces what is at reserved addresses: with shared memory, or with nothing. */
bool pages_alias(void *at, void *shared, size_t size);
bool pages_vacate(void *at, size_t size);
