/* Gives offsets to ranges that come and go, so that a range takes the room of those that went. Each
 * call takes constant time. The height is never more than the sum of the sizes. */
#pragma once

#include <stdint.h>

typedef struct PackedRange {
    int64_t offset, size;
    struct PackedRange *below, *above; /* its neighbours; `below` is null unless it is present */

    /* Its place in a list of holes, if there is one between it and `above`. */
    struct PackedRange *next_hole, **link;
} PackedRange;

typedef struct Packing {
    PackedRange floor, *top;
    PackedRange *holes[64]; /* by the logarithm of their size */
    int64_t height;         /* the greatest so far */
} Packing;

/* No range goes below `floor`. */
void packing_init(Packing *packing, int64_t floor);

/* Sets the offset of `range`, which stays where it is until it is removed. `size` is positive. */
void packing_add(Packing *packing, PackedRange *range, int64_t size);

/* `range` keeps its offset and size. */
void packing_remove(Packing *packing, PackedRange *range);
