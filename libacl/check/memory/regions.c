#include "check/memory/regions.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>

static void *tree;
static Region *recents[32]; /* the last answers, by address */

static uintptr_t lowest(const Region *region) {
    return region->subject.address - (region->map.chunk != NULL ? page_size : 0);
}

static uintptr_t past_highest(const Region *region) {
    return region->subject.address +
           (region->map.chunk != NULL ? region->map.size + page_size : region->subject.size);
}

/* Ranges that overlap are equal. */
static int compare(const void *a, const void *b) {
    return past_highest(a) <= lowest(b) ? -1 : past_highest(b) <= lowest(a);
}

static Region *search(uintptr_t address) {
    Region key;
    key.subject = (Subject){.address = address, .size = 1};
    key.map.chunk = NULL;
    Region **found = address < UINTPTR_MAX ? tfind(&key, &tree, compare) : NULL;
    return found != NULL ? *found : NULL;
}

Region *region_around(uintptr_t address) {
    Region **recent = &recents[address / PIECE_BYTES % COUNT_OF(recents)];
    if (*recent == NULL || address < lowest(*recent) || address >= past_highest(*recent)) {
        *recent = search(address);
    }
    return *recent;
}

bool regions_add(Region *region) {
    return tsearch(region, &tree, compare) != NULL;
}

void regions_remove(const Region *region) {
    memset((void *)recents, 0, sizeof recents);
    tdelete(region, &tree, compare);
}

/* Guarded as the tree is. glibc 2.28 has no twalk_r, which would pass it along. */
static RegionVisitor *visitor;

static void visit_node(const void *node, VISIT when, int depth) {
    (void)depth;
    if (when == postorder || when == leaf) {
        visitor(*(Region *const *)node);
    }
}

void regions_visit(RegionVisitor *visit) {
    RegionVisitor *outer = visitor;
    visitor = visit;
    twalk(tree, visit_node);
    visitor = outer;
}

bool region_is_shared(const Region *region, uintptr_t low, uintptr_t high) {
    if (!region->is_shared || region->pieces == NULL) {
        return region->is_shared;
    }
    uintptr_t start = region->subject.address;
    for (size_t i = (low - start) / PIECE_BYTES; i * PIECE_BYTES < high - start; i++) {
        if (region->pieces[i].is_shared) {
            return true;
        }
    }
    return false;
}

/* Wrong addresses */

static const Piece *first_hole(const Region *region, int64_t first, int64_t end) {
    for (int64_t i = first / PIECE_BYTES; region->pieces != NULL && i * PIECE_BYTES < end; i++) {
        if (region->pieces[i].state != MAPPED) {
            return &region->pieces[i];
        }
    }
    return NULL;
}

bool region_report_stray(const Region *region, Touch touch, uintptr_t low, uintptr_t high) {
    Subject subject = region->subject;
    int64_t first = (int64_t)(low - subject.address), end = (int64_t)(high - subject.address);
    bool is_inside = first >= 0 && end <= (int64_t)subject.size && first < end;
    const Piece *hole = is_inside ? first_hole(region, first, end) : NULL;
    const char *who = touch.caller.call != NULL ? touch.caller.call : "host code";
    if (hole != NULL && !region_is_freed(region)) {
        subject.ended = hole->unmapped;
    }
    if (subject.ended.call != NULL) {
        finding_report(&(Finding){USE_AFTER_FREE,
                                  touch,
                                  {"free", subject.ended, NULL, ON_HOST},
                                  &subject,
                                  .fix = "keep the memory until its last use"},
                       "%s uses %s after %s took it away", who, subject.what, subject.ended.call);
    } else if (!is_inside || hole != NULL) {
        finding_report(&(Finding){OUT_OF_BOUNDS, touch, .subject = &subject,
                                  "allocate more, or correct the shape, strides, offset or size"},
                       "%s reaches bytes %" PRId64 " to %" PRId64 " of %s of %zu bytes%s", who,
                       first, end, subject.what, subject.size,
                       hole != NULL ? ", not all of which are mapped" : "");
    }
    return subject.ended.call != NULL || !is_inside || hole != NULL;
}
