#include "check/host_access.h"

#include "check/order.h"
#include "check/protection.h"
#include "check/regions.h"
#include "check/written.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

/* A NaN in every floating type, so that reading it shows too. */
enum { CANARY = 0xFF };

static KernelWatch *watches;

/* Users' kernels, which work at the library's addresses */

static void protect_guards(const Region *region, int protection) {
    mprotect(region->data - page_size, page_size, protection);
    mprotect(region->data + region->map.size, page_size, protection);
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

static Verdict judge_kernel(uintptr_t address, bool writes) {
    for (KernelWatch *watch = watches; watch != NULL; watch = watch->next) {
        const Region *region = watch->region;
        if (address - (uintptr_t)(region->data - page_size) < region->map.size + 2 * page_size) {
            if (!watch->has_reported) {
                report_overrun(watch, (const char *)address, writes);
            }
            watch->has_reported = true;
            protect_guards(region, PROT_READ | PROT_WRITE);
            return GO_ON;
        }
    }
    return NOT_OURS;
}

/* Host code */

static Touch host_touch(bool writes) {
    findings_next_occasion();
    return (Touch){writes ? "write" : "read", {NULL, site_capture()}, NULL, ON_HOST};
}

static Verdict judge_pinned(Region *region, uintptr_t address, bool writes) {
    Footprint byte = footprint_of_bytes(address, 1);
    const Pending *pending = order_find_conflict(NULL, &byte, writes);
    if (pending == NULL) {
        Footprint page = footprint_of_bytes(page_floor(address), page_size);
        bool is_shared = order_find_conflict(NULL, &page, true) != NULL;
        return !protection_lift_page(region, address) ? NOT_OURS : is_shared ? STEP_ONCE : GO_ON;
    }
    Finding finding = {MISSING_SYNC, host_touch(writes), touch_of(pending), &region->subject,
                       "synchronise the stream, or an event after that work, first"};
    finding_report(&finding,
                   "host code %ss byte %" PRIuPTR
                   " of pinned memory that %s on stream %d %ss, with "
                   "no wait between them",
                   finding.now.action, address - region->subject.address, pending->caller.call,
                   finding.earlier.stream, finding.earlier.action);
    return protection_lift(region, address) ? GO_ON : NOT_OURS;
}

Verdict host_access_judge(uintptr_t address, bool writes) {
    LOCK_CHECKER();
    Region *region = region_around(address);
    if (region == NULL || region->kind == REGION_PHYSICAL) {
        return judge_kernel(address, writes);
    }
    if (region_is(region, REGION_PINNED) && address - region->subject.address < region->map.size) {
        return judge_pinned(region, address, writes);
    }
    Touch touch = host_touch(writes);
    if (!region_report_stray(region, touch, address, address + 1)) {
        finding_report(&(Finding){HOST_ACCESS, touch, .subject = &region->subject,
                                  "copy between it and host memory with aclrtMemcpy"},
                       "host code %ss byte %" PRIuPTR " of %s", touch.action,
                       address - region->subject.address, region->subject.what);
        if (writes) {
            /* What else it writes while the pages are open is not seen. */
            Footprint all = footprint_of_bytes(region->subject.address, region->subject.size);
            written_set(region, &all, true);
        }
    }
    return protection_lift(region, address) ? GO_ON : NOT_OURS;
}

void host_access_done(void) {
    LOCK_CHECKER();
    protection_restore();
}
