#include "runtime/host_room.h"

#include "base/util.h"
#include "settings/machine.h"
#include "settings/settings.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BYTES_BETWEEN_LOOKS = 64 << 20,
    LEAST_BYTES = 256 << 10, /* that work counts for, since one byte may bring in a huge page */
    RESERVE = 256 << 20,     /* left to the host, for what is written between two looks */
};

static bool is_written(const MemoryUse *use) {
    return use->allocation != NULL && use->effect != EFFECT_READS;
}

static int64_t bytes_out_of_ram(const MemoryUse *use) {
    unsigned char states[4096];
    int64_t page = getpagesize(), missing = 0;
    char *at = use->data + use->first;
    at -= (uintptr_t)at % (uintptr_t)page;
    for (int64_t left = ceil_div(use->data + use->end - at, page), count; left > 0; left -= count) {
        count = min_i64(left, sizeof states);
        bool is_known = mincore(at, (size_t)(count * page), states) == 0;
        for (int64_t i = 0; i < count; i++) {
            missing += !is_known || (states[i] & 1) == 0;
        }
        at += count * page;
    }
    return missing * page;
}

Status host_room_admit(const MemoryUse *uses, size_t count, int64_t bytes) {
    static _Atomic int64_t unseen;
    int64_t spans = 0;
    for (const MemoryUse *use = uses; use < uses + count; use++) {
        spans += is_written(use) ? use->end - use->first : 0;
    }
    bytes = min_i64(bytes, spans);
    int64_t counted = max_i64(bytes, LEAST_BYTES);
    if (atomic_fetch_add(&unseen, counted) + counted < BYTES_BETWEEN_LOOKS) {
        return ACL_SUCCESS;
    }
    /* Every device, or rank, may be about to do the same. */
    int64_t room = max_i64(machine_available_memory() - RESERVE, 0) / settings_installed_devices();
    int64_t missing = 0;
    for (const MemoryUse *use = uses; bytes > room && use < uses + count; use++) {
        missing += is_written(use) ? bytes_out_of_ram(use) : 0;
    }
    if (missing > room) {
        return FAIL(ACL_ERROR_RT_MEMORY_ALLOCATION,
                    "the host is out of memory: this fits an %s, but needs %" PRId64
                    " MiB more RAM, and the host has %" PRId64
                    " MiB left for each device; free some, or make the job smaller",
                    settings()->soc->name, ceil_div(min_i64(missing, bytes), 1 << 20), room >> 20);
    }
    unseen = 0;
    return ACL_SUCCESS;
}
