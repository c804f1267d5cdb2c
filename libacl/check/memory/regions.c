#include "check/memory/regions.h"

#include "base/pages.h"
#include "check/memory/pool_blocks.h"
#include "check/memory/protection.h"
#include "check/memory/written.h"
#include "check/order/order.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

/* How much freed memory is remembered. */
enum { REMEMBERED_REGIONS = 16384 };
#define REMEMBERED_BYTES ((size_t)32 << 30)

static const struct {
    const char *name, *how_to_free;
} kinds[] = {
    [REGION_DEVICE] = {"device memory", "call aclrtFree when its work is over"},
    [REGION_PINNED] = {"pinned memory", "call aclrtFreeHost when its work is over"},
    [REGION_RESERVED] = {"reserved memory", "call aclrtReleaseMemAddress when its work is over"},
    [REGION_PHYSICAL] = {"physical memory", "call aclrtFreePhysical when it is unmapped"},
};

static void *tree;
static Region *oldest_discarded, *newest_discarded;
static size_t discarded_count, discarded_bytes;

/* The table */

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

Region *region_around(uintptr_t address) {
    Region key;
    key.subject = (Subject){.address = address, .size = 1};
    key.map.chunk = NULL;
    Region **found = address < UINTPTR_MAX ? tfind(&key, &tree, compare) : NULL;
    return found != NULL ? *found : NULL;
}

static void destroy(Region *region) {
    protection_forget(region);
    if (region->map.chunk != NULL) {
        double_map_destroy(&region->map);
    } else if (region->kind == REGION_RESERVED && region->subject.address != 0) {
        pages_release((void *)region->subject.address, region->subject.size);
    }
    written_end(region);
    free(region->pages);
    free(region->pieces);
    free(region);
}

static bool place(Region *region) {
    size_t size = region->subject.size;
    if (region->kind == REGION_PHYSICAL) {
        region->subject.address = (uintptr_t)region->data;
        return true;
    }
    if (region->kind == REGION_RESERVED) {
        region->subject.address = (uintptr_t)pages_reserve(size);
        region->pieces = calloc(size / PIECE_BYTES, sizeof(Piece));
        return region->subject.address != 0 && region->pieces != NULL && written_start(region);
    }
    if (!double_map_create(&region->map, size)) {
        return false;
    }
    region->subject.address = (uintptr_t)region->map.program;
    region->data = region->map.library;
    return region->kind == REGION_PINNED ? protection_start(region) : written_start(region);
}

Region *check_adopt(RegionKind kind, size_t size, char *data, void **address) {
    Subject subject = {kinds[kind].name, .size = size, .made = caller_now()};
    Region *region = malloc(sizeof *region);
    if (region == NULL) {
        return NULL;
    }
    *region = (Region){.subject = subject, .kind = kind, .data = data};
    LOCK_CHECKER();
    if (!place(region) || tsearch(region, &tree, compare) == NULL) {
        destroy(region);
        return NULL;
    }
    totals->allocations++;
    *address = (void *)region->subject.address;
    return region;
}

Region *check_allocate(RegionKind kind, size_t size, void **address, char **data) {
    Region *region = check_adopt(kind, size, NULL, address);
    *data = region != NULL ? region->data : NULL;
    return region;
}

void check_discard(Region *region) {
    LOCK_CHECKER();
    pool_blocks_forget(region);
    written_end(region);
    /* Physical memory's addresses are the library's, and go at once. */
    if (region->kind == REGION_PHYSICAL || !region_is_freed(region)) {
        tdelete(region, &tree, compare);
        destroy(region);
        return;
    }
    if (region->map.chunk != NULL) {
        double_map_empty(&region->map);
    }
    while (oldest_discarded != NULL &&
           (discarded_count >= REMEMBERED_REGIONS || discarded_bytes > REMEMBERED_BYTES)) {
        Region *oldest = oldest_discarded;
        oldest_discarded = oldest->next_discarded;
        discarded_count--;
        discarded_bytes -= oldest->subject.size;
        tdelete(oldest, &tree, compare);
        destroy(oldest);
    }
    *(oldest_discarded != NULL ? &newest_discarded->next_discarded : &oldest_discarded) = region;
    newest_discarded = region;
    discarded_count++;
    discarded_bytes += region->subject.size;
}

/* Ends of lives */

static void report_leak(const Region *region) {
    if (!region->is_excused) {
        finding_report_leak(&region->subject, kinds[region->kind].how_to_free);
    }
}

static void end_use(const Region *region, Caller caller, uintptr_t address, size_t size) {
    Footprint bytes = footprint_of_bytes(address, size);
    const Pending *pending = order_find_conflict(NULL, &bytes, true);
    if (pending != NULL) {
        findings_next_occasion();
        finding_report(&(Finding){USE_AFTER_FREE,
                                  {"free", caller, NULL, ON_HOST},
                                  touch_of(pending),
                                  &region->subject,
                                  "synchronise the stream, or an event after that work, first"},
                       "%s takes away %s that %s, queued on stream %d, still uses", caller.call,
                       region->subject.what, pending->caller.call,
                       order_stream_id(pending->timeline));
    }
    order_forget(bytes.low, bytes.high);
}

void check_freed(Region *region, bool by_program) {
    Caller caller = caller_now();
    LOCK_CHECKER();
    end_use(region, caller, region->subject.address, region->subject.size);
    if (!by_program) {
        report_leak(region);
    }
    region->subject.ended = caller;
    protection_close(region);
}

void check_mapped(Region *reservation, size_t offset, size_t size, Region *physical) {
    LOCK_CHECKER();
    for (size_t at = offset; at < offset + size; at += PIECE_BYTES) {
        reservation->pieces[at / PIECE_BYTES].state = MAPPED;
    }
    Footprint bytes = footprint_of_bytes(reservation->subject.address + offset, size);
    written_set(reservation, &bytes, physical->was_mapped);
    physical->was_mapped = true;
    protection_restore();
}

void check_unmapped(Region *reservation, size_t offset, size_t size) {
    Caller caller = caller_now();
    LOCK_CHECKER();
    end_use(reservation, caller, reservation->subject.address + offset, size);
    for (size_t at = offset; at < offset + size; at += PIECE_BYTES) {
        reservation->pieces[at / PIECE_BYTES] = (Piece){UNMAPPED, caller};
    }
    protection_restore();
}

static void visit_for_leaks(const void *node, VISIT visit, void *reports) {
    Region *region = *(Region *const *)node;
    if (visit == postorder || visit == leaf) {
        if (reports != NULL && !region_is_freed(region)) {
            report_leak(region);
        }
        region->is_excused = true;
    }
}

void regions_report_leaks(void) {
    twalk_r(tree, visit_for_leaks, &(bool){true});
}

void regions_forget_leaks(void) {
    twalk_r(tree, visit_for_leaks, NULL);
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
                                  "keep the memory until its last use"},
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

bool check_stray(const char *argument, uintptr_t address, int64_t first, int64_t end) {
    LOCK_CHECKER();
    Region *region = region_around(address);
    if (region == NULL || region->kind == REGION_PHYSICAL) {
        return false;
    }
    findings_next_occasion();
    /* A copy takes it for ordinary memory, and may go ahead. */
    if (region_is_freed(region)) {
        protection_lift_for_good(region);
    }
    return region_report_stray(region, (Touch){"use", caller_now(), argument, ON_HOST},
                               address + (uintptr_t)first, address + (uintptr_t)end);
}

void check_bad_free(uintptr_t address) {
    Touch touch = {"free", caller_now(), NULL, ON_HOST}, earlier = {0};
    LOCK_CHECKER();
    const Region *region = region_around(address);
    if (region != NULL && region_is_freed(region)) {
        earlier = (Touch){"free", region->subject.ended, NULL, ON_HOST};
    }
    findings_next_occasion();
    finding_report(&(Finding){INVALID_FREE, touch, earlier,
                              region != NULL ? &region->subject : NULL,
                              "free each allocation once, by its start, with the call that pairs "
                              "with the one that made it"},
                   "%s", recent_message());
}

void check_bad_view(void) {
    Touch touch = {"use", caller_now(), NULL, ON_HOST};
    LOCK_CHECKER();
    findings_next_occasion();
    finding_report(
        &(Finding){OUT_OF_BOUNDS, touch, .fix = "give a larger buffer, or describe less of it"},
        "%s", recent_message());
}
