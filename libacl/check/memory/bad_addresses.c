/* Findings for addresses that the runtime has not accepted. */
#include "check/memory/protection.h"
#include "check/memory/regions.h"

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
    finding_report(
        &(Finding){INVALID_FREE, touch, earlier, region != NULL ? &region->subject : NULL,
                   .fix = "free each allocation once, by its start, with the call that pairs "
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
