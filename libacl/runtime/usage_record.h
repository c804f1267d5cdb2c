/* What a process says of its use of the devices. npu-smi reads this from other processes.
 *
 * Time is cut into slots, and a slot is busy if work was running when it began. That is sampling,
 * so the kernel's coarse clock is enough, which costs a launch a fraction of what the fine one
 * does. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Of the file with no name that holds a DeviceUsage for each device that the process sees. The
 * process holds a write lock on it. A new layout takes a new number. */
#define USAGE_LABEL "pyacl-usage-1"

enum { RECENT_SLOTS = 250, SLOT_NS = 1000 * 1000 * 1000 / RECENT_SLOTS };

typedef struct DeviceUsage {
    _Atomic int64_t installed_id;
    _Atomic uint64_t bytes;
    _Atomic int64_t busy_since;               /* a slot, or 0 while no work runs */
    _Atomic int64_t busy_slots[RECENT_SLOTS]; /* each at its remainder */
} DeviceUsage;

/* Recent slots are above 0, even on a machine that has just started. */
static inline int64_t slot_now(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return ((int64_t)now.tv_sec + 1) * RECENT_SLOTS + now.tv_nsec / SLOT_NS;
}

/* The last second's slots in which some work ran. Zeroed, it has none. */
typedef struct Activity {
    bool is_busy[RECENT_SLOTS];
} Activity;

static inline void activity_add(Activity *activity, const DeviceUsage *usage, int64_t now) {
    int64_t since = usage->busy_since; /* first, since it is cleared after its slots are written */
    for (int age = 0; age < RECENT_SLOTS; age++) {
        int64_t slot = now - age;
        if ((since != 0 && slot > since) || usage->busy_slots[slot % RECENT_SLOTS] == slot) {
            activity->is_busy[age] = true;
        }
    }
}

/* Rounded up, so that 0 means that no work was seen. */
static inline int activity_percent(const Activity *activity) {
    int busy = 0;
    for (int age = 0; age < RECENT_SLOTS; age++) {
        busy += activity->is_busy[age];
    }
    return (busy * 100 + RECENT_SLOTS - 1) / RECENT_SLOTS;
}
