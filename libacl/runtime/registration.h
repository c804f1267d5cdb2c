/* Host memory that the program has registered. It counts as pinned, and operators may use it if it
 * is mapped. Ordinary memory gets an Allocation that stays out of the table of allocations, since
 * the program may free it without a word, and an allocation may then get its addresses. */
#pragma once

#include "runtime/allocation.h"

Status registration_begin(void *address, size_t size, bool is_mapped);

/* Waits for queued work if some uses ordinary memory, which the program may free next. */
Status registration_end(void *address);

typedef struct Registration {
    uintptr_t address;
    size_t size;
    bool is_mapped, is_ordinary;
    Allocation *memory; /* held: the pinned allocation around it, or its own */
} Registration;

/* Under the allocations' lock: the one that has all the bytes of `use`, or null. */
const Registration *registration_around(const MemoryUse *use);

/* Under that lock: ends all that touch these addresses. */
void registrations_forget(uintptr_t address, size_t size);
