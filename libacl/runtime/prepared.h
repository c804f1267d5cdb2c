/* The device memory that holds weights which aclnnTransMatmulWeight has prepared.
 *
 * That call leaves a weight's bytes as plain rows, which products read fastest, and the program
 * then describes them as FRACTAL_NZ. This record tells them from bytes that are truly in that
 * format. It follows the calls as they are made, not as streams run them. */
#pragma once

#include "base/status.h"
#include "runtime/memory_use.h"

typedef struct AddressRange {
    uintptr_t first, end;
} AddressRange;

static inline AddressRange range_of(const MemoryUse *use) {
    return (AddressRange){use->address + (uintptr_t)use->first, use->address + (uintptr_t)use->end};
}

/* False for nearly every program, which then needs to note nothing. */
bool prepared_exist(void);

Status prepared_add(AddressRange weight);

/* Whether the range lies within one prepared weight. */
bool prepared_holds(AddressRange range);

/* Whether the range might hold a prepared weight of `bytes`: it meets one, or one of that size has
 * been copied to where it could not be followed. */
bool prepared_might_hold(AddressRange range, size_t bytes);

/* The range is read as plain bytes, which may end anywhere. */
void prepared_note_read(AddressRange range);

void prepared_note_write(AddressRange range);

/* A copy of consecutive bytes to device memory, which carries whole weights along. */
void prepared_note_copy(AddressRange to, AddressRange from);

/* Under allocations_lock: the range is freed. */
void prepared_forget(AddressRange range);
