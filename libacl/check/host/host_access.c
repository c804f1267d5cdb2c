#include "check/host/host_access.h"

#include "check/memory/in_turn.h"
#include "check/memory/pinned_blocks.h"
#include "check/memory/protection.h"
#include "check/memory/regions.h"
#include "check/order/causes.h"
#include "check/order/order.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

/* A NaN in every floating type, so that reading it shows too. */
enum { CANARY = 0xFF };

static KernelWatch *watches;

/* Users' kernels, which work at the library's addresses */

static void protect_guards(const Region *region, int protection) {
    double_map_protect(&region->map, region->data - page_size, page_size, protection);
    double_map_protect(&region->map, region->data + region->map.size, page_size, protection);
}

static void report_overrun(const KernelWatch *watch, const char *address, bool writes) {
    Touch touch = {writes ? "write" : "read", watch->caller, watch->argument, watch->stream};
    findings_next_occasion();
    finding_report(&(Finding){OUT_OF_BOUNDS, touch, .subject = &watch->region->subject,
                              "keep the kernel's loops within each argument's count"},
                   "the kernel of %s %ss byte %" PRId64 " of the %zu bytes allocated for %s",
                   watch->caller.call, touch.action, (int64_t)(address - watch->region->data),
                   watch->region->subject.size, watch->argument);
}

void check_watch(KernelWatch *watch) {
    LOCK_CHECKER();
    const Region *region = watch->region;
    if (region->kind == REGION_DEVICE) {
        watch->next = watches;
        watches = watch;
        memset(region->data + region->subject.size, CANARY,
               region->map.size - region->subject.size);
        protect_guards(region, PROT_NONE);
    }
}

void check_unwatch(KernelWatch *watch) {
    LOCK_CHECKER();
    const Region *region = watch->region;
    if (region->kind != REGION_DEVICE) {
        return;
    }
    KernelWatch **link = &watches;
    while (*link != watch) {
        link = &(*link)->next;
    }
    *link = watch->next;
    protect_guards(region, PROT_READ | PROT_WRITE);
    for (size_t at = region->subject.size; at < region->map.size; at++) {
        if ((uint8_t)region->data[at] != CANARY) {
            if (!watch->has_reported) {
                report_overrun(watch, region->data + at, true);
            }
            memset(region->data + at, CANARY, region->map.size - at);
        }
    }
}

static KernelWatch *watch_around(uintptr_t address) {
    KernelWatch *watch = watches;
    while (watch != NULL && address - (uintptr_t)(watch->region->data - page_size) >=
                                watch->region->map.size + 2 * page_size) {
        watch = watch->next;
    }
    return watch;
}

/* An allocation that several arguments share is reported once. */
static Verdict judge_kernel(uintptr_t address, bool writes) {
    const KernelWatch *found = watch_around(address);
    if (found == NULL) {
        return NOT_OURS;
    }
    if (!found->has_reported) {
        report_overrun(found, (const char *)address, writes);
    }
    for (KernelWatch *watch = watches; watch != NULL; watch = watch->next) {
        watch->has_reported |= watch->region == found->region;
    }
    protect_guards(found->region, PROT_READ | PROT_WRITE);
    return GO_ON;
}

/* Host code */

static Region *region_of_program(uintptr_t address) {
    Region *region = region_around(address);
    return region != NULL && region->kind != REGION_PHYSICAL ? region : NULL;
}

static Touch host_touch(bool writes) {
    findings_next_occasion();
    return (Touch){writes ? "write" : "read", {NULL, site_capture()}, NULL, ON_HOST};
}

/* `region` is null for ordinary memory. */
static bool report_missing_wait(const Region *region, uintptr_t address, size_t size, bool writes) {
    Footprint bytes = footprint_of_bytes(address, size);
    const Pending *pending = order_find_conflict(NULL, &bytes, writes);
    if (pending == NULL) {
        return false;
    }
    Finding finding = {MISSING_SYNC, host_touch(writes), touch_of(pending),
                       region != NULL ? &region->subject : NULL,
                       .fix = "synchronise the stream, or an event after that work, first"};
    finding.cause = cause_of_conflict(NULL, pending);
    uintptr_t start = region != NULL ? region->subject.address : pending->bytes.low;
    finding_report(&finding,
                   "host code %ss byte %" PRId64
                   " of %s that %s on stream %d %ss, with no wait between them",
                   finding.now.action,
                   max_i64((int64_t)(address - start), (int64_t)(pending->bytes.low - start)),
                   region != NULL ? region->subject.what : "host memory", pending->caller.call,
                   finding.earlier.stream, finding.earlier.action);
    return true;
}

static Verdict judge_pinned(Region *region, uintptr_t address, bool writes) {
    if (region->pinned_state != PINNED_OPEN) {
        pinned_block_judge_host(region, address, writes);
        return GO_ON; /* it faults again if work is in flight */
    }
    /* Of threads that fault together, only the first counts. */
    if (region->is_lifted || report_missing_wait(region, address, 1, writes)) {
        return protection_lift(region, address) ? GO_ON : NOT_OURS;
    }
    Footprint page = footprint_of_bytes(page_floor(address), page_size);
    bool is_shared = order_find_conflict(NULL, &page, true) != NULL;
    return !protection_lift_page(region, address) ? NOT_OURS : is_shared ? STEP_ONCE : GO_ON;
}

/* For bytes that are never the host's to touch. */
static void report_forbidden(Region *region, uintptr_t address, size_t size, bool writes) {
    Touch touch = host_touch(writes);
    if (region_report_stray(region, touch, address, address + size)) {
        return;
    }
    finding_report(&(Finding){HOST_ACCESS, touch, .subject = &region->subject,
                              "copy between it and host memory with aclrtMemcpy"},
                   "host code %ss byte %" PRIuPTR " of %s", touch.action,
                   address - region->subject.address, region->subject.what);
    if (writes) {
        /* What else it writes while the pages are open is not seen. */
        in_turn_set_all(region);
    }
}

bool host_access_is_ours(uintptr_t address) {
    if (check_is_interrupted()) {
        return false;
    }
    LOCK_CHECKER();
    return region_of_program(address) != NULL || watch_around(address) != NULL;
}

Verdict host_access_judge(uintptr_t address, bool writes) {
    LOCK_CHECKER();
    Region *region = region_of_program(address);
    if (region == NULL) {
        return judge_kernel(address, writes);
    }
    if (region_is(region, REGION_PINNED) && address - region->subject.address < region->map.size) {
        return judge_pinned(region, address, writes);
    }
    report_forbidden(region, address, 1, writes);
    return protection_lift(region, address) ? GO_ON : NOT_OURS;
}

void host_access_done(void) {
    LOCK_CHECKER();
    protection_restore();
}

/* System calls */

static bool lies_within(const Region *region, uintptr_t address, size_t size, size_t limit) {
    return size <= limit && address - region->subject.address <= limit - size;
}

void *host_access_bypass(void *buffer, size_t size) {
    if (check_is_interrupted()) {
        return buffer;
    }
    LOCK_CHECKER();
    uintptr_t address = (uintptr_t)buffer;
    const Region *region = region_of_program(address);
    if (region == NULL || (region->kind == REGION_RESERVED && region_is_freed(region))) {
        return buffer;
    }
    size_t limit = region->kind == REGION_RESERVED ? region->subject.size : region->map.size;
    return lies_within(region, address, size, limit)
               ? region->data + (address - region->subject.address)
               : buffer;
}

void host_access_judge_bytes(const void *buffer, size_t size, bool writes) {
    if (size == 0 || check_is_interrupted()) {
        return;
    }
    LOCK_CHECKER();
    uintptr_t address = (uintptr_t)buffer;
    Region *region = region_of_program(address);
    if (region == NULL || (region_is(region, REGION_PINNED) &&
                           lies_within(region, address, size, region->subject.size))) {
        /* To write it to a file is only to copy it. */
        if (region != NULL && region->pinned_state != PINNED_OPEN &&
            (writes || region->pinned_state == PINNED_RETURNED)) {
            pinned_block_judge_host(region, address, writes);
        }
        report_missing_wait(region, address, size, writes);
    } else {
        report_forbidden(region, address, size, writes);
    }
}
