/* From the program's addresses to the allocations that hold them. */
#pragma once

#include "base/status.h"
#include "runtime/memory_use.h"

/* The one way from device addresses to memory. Checks that each range lies inside one live device
 * allocation, and holds those until memory_release. A refusal has the status `refusal` and holds
 * nothing. */
Status memory_resolve(MemoryUse *uses, size_t count, Status refusal);
void memory_release(MemoryUse *uses, size_t count);

/* The same check, holding nothing. */
Status memory_check(const MemoryUse *uses, size_t count, Status refusal);

/* The same for a range that a call of the runtime was given. */
Status memory_require_range(const void *address, size_t size, const char *argument);

/* From `address` to the end of its allocation, or 0 if it is in none. */
int64_t memory_bytes_from(uintptr_t address);

/* Fails if any of the ranges that the captured `call` holds has been freed, or is not mapped. */
Status memory_require_kept(const MemoryUse *uses, size_t count, const char *call);

bool memory_is_live(uintptr_t address);

/* As memory_resolve, for one range that may be of any kind. Ordinary memory has no allocation. */
Status memory_resolve_any(MemoryUse *use, MemoryKind *kind);

/* The checker's record of what a resolved range lies in, or null. */
struct Region *memory_region(const MemoryUse *use);

/* The device that a resolved range is on; -1 if it is empty, or on no one device. */
int memory_device(const MemoryUse *use);

/* Whether a resolved range is in pinned or registered memory. */
bool memory_is_on_host(const MemoryUse *use);
