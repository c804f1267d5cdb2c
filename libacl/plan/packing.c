#include "plan/packing.h"

#include "base/util.h"

#include <stddef.h>

/* Holes of about the right size that are tried before a larger one is split. */
enum { CLOSE_TRIES = 8 };

static int size_class(int64_t size) {
    return 63 - __builtin_clzll((uint64_t)size);
}

static int64_t end_of(const PackedRange *range) {
    return range->offset + range->size;
}

static int64_t hole_above(const PackedRange *range) {
    return range->above != NULL ? range->above->offset - end_of(range) : 0;
}

static void unlist_hole(PackedRange *range) {
    if (range->link != NULL) {
        *range->link = range->next_hole;
        if (range->next_hole != NULL) {
            range->next_hole->link = range->link;
        }
        range->link = NULL;
    }
}

/* `above` is null if `range` is now the highest. */
static void set_above(Packing *packing, PackedRange *range, PackedRange *above) {
    unlist_hole(range);
    range->above = above;
    *(above != NULL ? &above->below : &packing->top) = range;
    if (hole_above(range) > 0) {
        range->link = &packing->holes[size_class(hole_above(range))];
        range->next_hole = *range->link;
        *range->link = range;
        if (range->next_hole != NULL) {
            range->next_hole->link = &range->next_hole;
        }
    }
}

/* A range with room for `size` above it. */
static PackedRange *find_room(const Packing *packing, int64_t size) {
    for (size_t i = (size_t)size_class(size); i < COUNT_OF(packing->holes); i++) {
        PackedRange *range = packing->holes[i];
        for (int tries = 0; range != NULL && tries < CLOSE_TRIES; tries++) {
            if (hole_above(range) >= size) {
                return range;
            }
            range = range->next_hole;
        }
    }
    return packing->top;
}

void packing_init(Packing *packing, int64_t floor) {
    *packing = (Packing){.floor.size = floor, .top = &packing->floor, .height = floor};
}

void packing_add(Packing *packing, PackedRange *range, int64_t size) {
    PackedRange *below = find_room(packing, size);
    *range = (PackedRange){.offset = end_of(below), .size = size};
    set_above(packing, range, below->above);
    set_above(packing, below, range);
    packing->height = max_i64(packing->height, end_of(range));
}

void packing_remove(Packing *packing, PackedRange *range) {
    unlist_hole(range);
    set_above(packing, range->below, range->above);
    range->below = NULL;
}
