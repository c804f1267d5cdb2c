/* The table of live allocations. */
#pragma once

#include "check/check.h"
#include "runtime/failure.h"
#include "runtime/list.h"
#include "runtime/memory_use.h"

/* The call that made it. */
typedef enum Maker {
    MADE_BY_MALLOC,
    MADE_BY_MALLOC_HOST,
    MADE_BY_IMPORT,
    MADE_BY_RESERVE,
    MADE_BY_PHYSICAL,
} Maker;

enum { GRANULE = 2 << 20 };

typedef enum Granule { GRANULE_UNMAPPED, GRANULE_FIRST, GRANULE_LATER } Granule;

/* See invalid_bytes.h. Zeroed, it has none. */
typedef struct InvalidBytes {
    Failure *cause;     /* the latest, or null */
    int64_t first, end; /* all are among these */
    uint64_t *bits;     /* one a byte; if there was no memory for them, all of those count */
} InvalidBytes;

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
    InvalidBytes invalid;
    Link link;
    Region *region;              /* the checker's record, or null */
    struct SharedFile *exported; /* set under both the runtime's lock and the allocations' */
    int exports_under_way;       /* under the runtime's lock */
    bool is_imported;            /* so it takes none of the device's memory */
    union {
        struct {
            uint64_t token;
            int64_t count;
        } import;
        /* Each granule of physical memory has a number that is never used again. */
        uint64_t first_frame;
        uint64_t *frames; /* of a reservation: what is behind each granule, or 0 */
    };
    uint8_t granules[]; /* of a reservation: each one's place in its mapping */
};

/* The bytes that the device has left. */
size_t allocations_room(int device);

/* The bytes that this process has of the device, and the most that it ever had. */
void allocations_usage(int device, uint64_t *now, uint64_t *most);

/* Counts frees and unmappings: while it stays the same, so does what memory_require_kept says. */
uint64_t allocations_losses(void);

/* Refuses a size that the device has no room for. */
Status allocation_require_room(Maker maker, size_t size, int device);

static inline Status allocation_refuse_for_host(size_t size) {
    return FAIL(ACL_ERROR_RT_MEMORY_ALLOCATION,
                "out of memory: size is %zu bytes, which the host cannot supply; free some", size);
}

/* Gives the caller's reference to the table, or on failure drops it. */
Status allocation_publish(Allocation *made);

void allocations_lock(void);
void allocations_unlock(void);

/* Under that lock: some memory can no longer be used. */
void allocations_note_loss(void);

/* Under that lock: the live allocation around `address`, or null. */
Allocation *allocation_find(uintptr_t address);

/* Under that lock: fails if it has been freed. */
Status allocation_require_live(const Allocation *allocation);

/* Under that lock: takes it out of the table, whose reference the caller gets. */
void allocation_remove(Allocation *allocation);

/* Under that lock: the first of the live ones' links. */
Link *allocations_first(void);
