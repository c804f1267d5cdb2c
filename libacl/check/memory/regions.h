/* The checker's record of each allocation, which outlasts the free call so that a late use is
 * recognised. */
#pragma once

#include "check/findings.h"
#include "check/journal.h"
#include "check/memory/double_map.h"

typedef enum MappingState { NEVER_MAPPED, MAPPED, UNMAPPED } MappingState;

/* A reservation's unit of mapping. */
typedef struct Piece {
    MappingState state;
    Caller unmapped;
    bool is_shared;
} Piece;

/* Of pinned memory that is one block of a pool: see pinned_blocks.h. */
typedef enum PinnedState { PINNED_OPEN, PINNED_UNWRITTEN, PINNED_RETURNED } PinnedState;

enum { PIECE_BYTES = 2 << 20 };

struct Region {
    Subject subject; /* `ended` is set once it is freed */
    RegionKind kind;
    char *data;
    DoubleMap map;   /* of device and pinned memory */
    bool is_excused; /* no leak: a pool's, or the parent process's */
    bool was_mapped; /* physical memory, which may then hold values */
    bool is_shared;  /* of a reservation: some piece is, or was */
    bool is_imported;
    bool is_pool;       /* of a pool that tells of all its blocks */
    bool is_for_graphs; /* see graph_blocks.h */
    bool is_dirty;      /* its protection is lifted or outdated, until protection_restore */
    bool is_lifted;     /* all of it, after a finding */
    uintptr_t dirty_low, dirty_high; /* the part of pinned memory that this concerns */
    uint8_t *pages;    /* a state for each: see written.c, or for pinned memory protection.c */
    uint64_t **bits;   /* see written.c */
    Piece *pieces;     /* of a reservation */
    void *pool_blocks; /* see pool_blocks.c */
    uint64_t handed_over_at; /* see in_turn.h, as for the next */
    JournalEntry all_written;
    PinnedState pinned_state;
    bool is_divided; /* pinned memory that has had several blocks */
    Region *next_dirty, *next_discarded;
};

/* False if memory is out. */
bool regions_add(Region *region);
void regions_remove(const Region *region);

typedef void RegionVisitor(Region *region);

/* In the order of their addresses. */
void regions_visit(RegionVisitor *visit);

/* The region that has `address` in it or in its guard pages, freed or not; or null. */
Region *region_around(uintptr_t address);

static inline bool region_is_freed(const Region *region) {
    return region->subject.ended.call != NULL;
}

/* Live, and of this kind. */
static inline bool region_is(const Region *region, RegionKind kind) {
    return region != NULL && region->kind == kind && !region_is_freed(region);
}

static inline bool region_is_device_memory(const Region *region) {
    return region_is(region, REGION_DEVICE) || region_is(region, REGION_RESERVED);
}

/* Whether another process may write to some of [low, high), which lies in the region. */
bool region_is_shared(const Region *region, uintptr_t low, uintptr_t high);

/* Reports `touch` of [low, high) if those bytes are not all the region's to use now. */
bool region_report_stray(const Region *region, Touch touch, uintptr_t low, uintptr_t high);
