#include "check/memory/allocations.h"

#include "base/pages.h"
#include "check/memory/in_turn.h"
#include "check/memory/pool_blocks.h"
#include "check/memory/protection.h"
#include "check/memory/regions.h"
#include "check/memory/written.h"
#include "check/order/order.h"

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

static Region *oldest_discarded, *newest_discarded;
static size_t discarded_count, discarded_bytes;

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
    if (!place(region) || !regions_add(region)) {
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
    in_turn_call(written_end, region);
    /* Physical memory's addresses are the library's, and go at once. */
    if (region->kind == REGION_PHYSICAL || !region_is_freed(region)) {
        regions_remove(region);
        in_turn_call(destroy, region);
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
        regions_remove(oldest);
        in_turn_call(destroy, oldest);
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
    protection_end(order_forget_known(~0U, bytes.low, bytes.high, 0));
    const Pending *pending = order_find_conflict(NULL, &bytes, true);
    if (pending != NULL) {
        findings_next_occasion();
        finding_report(
            &(Finding){USE_AFTER_FREE,
                       {"free", caller, NULL, ON_HOST},
                       touch_of(pending),
                       &region->subject,
                       .fix = "synchronise the stream, or an event after that work, first"},
            "%s takes away %s that %s, queued on stream %d, still uses", caller.call,
            region->subject.what, pending->caller.call, order_stream_id(pending->timeline));
    }
    protection_end(order_forget(bytes.low, bytes.high));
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
        reservation->pieces[at / PIECE_BYTES].is_shared = physical->is_shared;
    }
    reservation->is_shared |= physical->is_shared;
    reservation->is_excused |= physical->is_imported;
    Footprint bytes = footprint_of_bytes(reservation->subject.address + offset, size);
    in_turn_hand_over(reservation, &bytes, physical->was_mapped);
    physical->was_mapped = true;
    protection_restore();
}

void check_unmapped(Region *reservation, size_t offset, size_t size) {
    Caller caller = caller_now();
    LOCK_CHECKER();
    end_use(reservation, caller, reservation->subject.address + offset, size);
    for (size_t at = offset; at < offset + size; at += PIECE_BYTES) {
        reservation->pieces[at / PIECE_BYTES] = (Piece){UNMAPPED, .unmapped = caller};
    }
    protection_restore();
}

void check_shared(Region *region, size_t offset) {
    LOCK_CHECKER();
    region->is_shared = true;
    if (region->pieces != NULL) {
        region->pieces[offset / PIECE_BYTES].is_shared = true;
    }
    protection_restore(); /* an opened piece shows the old pages */
}

void check_imported(Region *region) {
    LOCK_CHECKER();
    region->is_shared = region->is_imported = region->is_excused = true;
}

bool check_back_with_file(Region *region, int descriptor, size_t offset) {
    LOCK_CHECKER();
    region->is_shared = true;
    return double_map_back_with_file(&region->map, descriptor, offset);
}

static void excuse(Region *region) {
    region->is_excused = true;
}

static void report_if_live(Region *region) {
    if (!region_is_freed(region)) {
        report_leak(region);
    }
    excuse(region);
}

void allocations_report_leaks(void) {
    regions_visit(report_if_live);
}

void allocations_forget_leaks(void) {
    regions_visit(excuse);
}
