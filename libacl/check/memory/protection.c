#include "check/memory/protection.h"

#include "base/pages.h"
#include "check/memory/regions.h"
#include "check/order/order.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A pinned page's byte has its present level, and while it is refreshed the wanted one above it. */
enum { OPEN, READ_ONLY, CLOSED, LEVEL_BITS = 2, LEVEL_MASK = 3 };

static const int protections[] = {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};

static Region *first_dirty;

static bool protect(const Region *region, void *start, size_t size, int level) {
    return double_map_protect(&region->map, start, size, protections[level]);
}

static bool protect_all(const Region *region, int level) {
    return protect(region, region->map.program - page_size, region->map.size + 2 * page_size,
                   level);
}

static bool open_page(const Region *region, uintptr_t address) {
    return protect(region, (void *)page_floor(address), page_size, OPEN);
}

static bool open_inside(Region *region) {
    memset(region->pages, OPEN, region->map.size / page_size);
    return protect(region, region->map.program, region->map.size, OPEN);
}

/* With no mappings left, it is better to refuse new memory than to stop watching the old. */
bool protection_start(Region *region) {
    region->pages = calloc(region->map.size / page_size, 1);
    return region->pages != NULL &&
           mprotect(region->map.program, region->map.size, protections[OPEN]) == 0;
}

typedef struct PageRange {
    Region *region;
    int64_t first, end;
} PageRange;

static PageRange pages_of(Region *region, uintptr_t low, uintptr_t high) {
    uintptr_t start = region->subject.address;
    return (PageRange){region, (int64_t)((page_floor(low) - start) / page_size),
                       (int64_t)((page_ceiling(high) - start) / page_size)};
}

static void want_protection(const Pending *pending, void *context) {
    const PageRange *range = context;
    PageRange own = pages_of(range->region, pending->bytes.low, pending->bytes.high);
    int level = pending->writes ? CLOSED : READ_ONLY;
    for (int64_t i = max_i64(own.first, range->first); i < min_i64(own.end, range->end); i++) {
        uint8_t *page = &range->region->pages[i];
        *page = *page >> LEVEL_BITS < level ? (*page & LEVEL_MASK) | level << LEVEL_BITS : *page;
    }
}

static void apply_wanted(PageRange range) {
    Region *region = range.region;
    for (int64_t first = range.first, end = first; first < range.end; first = end) {
        int both = region->pages[first], wanted = both >> LEVEL_BITS;
        while (end < range.end && region->pages[end] == both) {
            region->pages[end++] = (uint8_t)wanted;
        }
        if (wanted != (both & LEVEL_MASK)) {
            protect(region, region->map.program + first * page_size, (end - first) * page_size,
                    wanted);
        }
    }
}

static void mark_dirty(Region *region, uintptr_t low, uintptr_t high) {
    if (!region->is_dirty) {
        region->is_dirty = true;
        region->next_dirty = first_dirty;
        first_dirty = region;
        region->dirty_low = region->dirty_high = low;
    }
    region->dirty_low = low < region->dirty_low ? low : region->dirty_low;
    region->dirty_high = high > region->dirty_high ? high : region->dirty_high;
}

void protection_add(const Pending *pending) {
    PageRange range = pages_of(pending->pinned, pending->bytes.low, pending->bytes.high);
    for (int64_t i = range.first; i < range.end; i++) {
        range.region->pages[i] |= range.region->pages[i] << LEVEL_BITS;
    }
    want_protection(pending, &range);
    apply_wanted(range);
}

static void refresh(Region *region) {
    PageRange range = pages_of(region, region->dirty_low, region->dirty_high);
    for (int64_t i = range.first; region->pinned_state != PINNED_OPEN && i < range.end; i++) {
        region->pages[i] |= CLOSED << LEVEL_BITS;
    }
    order_visit(page_floor(region->dirty_low), page_ceiling(region->dirty_high), want_protection,
                &range);
    apply_wanted(range);
}

void protection_review(Region *region) {
    mark_dirty(region, region->subject.address, region->subject.address + region->subject.size);
    protection_restore();
}

void protection_close(Region *region) {
    if (region->kind == REGION_RESERVED) {
        pages_vacate((void *)region->subject.address, region->subject.size);
    } else if (region->kind == REGION_PINNED || region->is_dirty) {
        protect_all(region, CLOSED);
    }
}

bool protection_lift_page(Region *region, uintptr_t address) {
    mark_dirty(region, address, address + 1);
    region->pages[pages_of(region, address, address).first] = OPEN;
    return open_page(region, address);
}

bool protection_lift(Region *region, uintptr_t address) {
    uintptr_t start = region->subject.address;
    mark_dirty(region, start, start + region->subject.size);
    region->is_lifted = true;
    if (region_is(region, REGION_PINNED)) {
        /* A guard page stays open: it has been reported, and holds nothing. */
        return address - start < region->map.size ? open_inside(region)
                                                  : open_page(region, address);
    }
    if (region->kind != REGION_RESERVED) {
        return protect_all(region, OPEN);
    }
    size_t offset = (address - region->subject.address) / PIECE_BYTES * PIECE_BYTES;
    char *piece = (char *)region->subject.address + offset;
    return !region_is_freed(region) && region->pieces[offset / PIECE_BYTES].state == MAPPED
               ? pages_alias(piece, region->data + offset, PIECE_BYTES)
               : mprotect(piece, PIECE_BYTES, protections[OPEN]) == 0;
}

void protection_restore(void) {
    for (Region *region; (region = first_dirty) != NULL; region->is_dirty = false) {
        first_dirty = region->next_dirty;
        region->is_lifted = false;
        if (region_is(region, REGION_PINNED)) {
            refresh(region);
        } else {
            protection_close(region);
        }
    }
}

void protection_end(Pending *ended) {
    for (const Pending *each = ended; each != NULL; each = each->next_ended) {
        if (each->pinned != NULL) {
            mark_dirty(each->pinned, each->bytes.low, each->bytes.high);
        }
    }
    order_free(ended);
    protection_restore();
}

void protection_forget(Region *region) {
    if (region->is_dirty) {
        protection_restore();
    }
}

void protection_lift_for_good(Region *region) {
    protection_forget(region);
    if (region->kind == REGION_PINNED) {
        protect_all(region, OPEN);
    }
}
