/* The table of allocations, for the files that fill it. */
#pragma once

#include "check/check.h"
#include "runtime/list.h"
#include "runtime/memory.h"
#include "runtime/spoilage.h"

/* The call that made it. */
typedef enum Maker { MADE_BY_MALLOC, MADE_BY_MALLOC_HOST, MADE_BY_RESERVE, MADE_BY_PHYSICAL } Maker;

enum { GRANULE = 2 << 20 };

typedef enum Granule { GRANULE_UNMAPPED, GRANULE_FIRST, GRANULE_LATER } Granule;

struct Allocation {
    Object object;     /* its destroy call knows how the bytes were got */
    uintptr_t address; /* where the program sees the bytes; physical memory's handle */
    size_t size;
    char *data; /* where the library reaches them, which need not be `address` */
    Maker maker;
    int device;
    _Atomic uint64_t
        mapped_devices; /* of a reservation: a bit for each that it has had memory of */
    aclrtContext owner;
    Spoilage spoilage;
    Link link;
    Region *region;     /* the checker's record, or null */
    uint8_t granules[]; /* of a reservation: each one's place in its mapping */
};

/* Refuses a size that the device has no room for. */
Status allocation_require_room(Maker maker, size_t size, int device);

static inline Status allocation_refuse_for_host(size_t size) {
    return FAIL(ACL_ERROR_RT_MEMORY_ALLOCATION,
                "out of memory: size is %zu bytes, which the host cannot supply; free some", size);
}

/* Gives the caller's reference to the table, or on failure drops it. */
Status allocation_publish(Allocation *made);

/* Ends the life of the allocation that starts at `address`, which `maker` must have made. */
Status allocation_free(Maker maker, void *address, const char *argument);

void allocations_lock(void);
void allocations_unlock(void);

/* Under that lock: some memory can no longer be used. */
void allocations_note_loss(void);

/* Under that lock: the live allocation around `address`, or null. */
Allocation *allocation_find(uintptr_t address);
