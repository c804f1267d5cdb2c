/* What this user's running processes hold of the devices. */
#pragma once

#include "runtime/usage_record.h"
#include "settings/settings.h"

/* One process on one device. */
typedef struct Holder {
    int device, pid;
    char name[16];
    uint64_t bytes;
} Holder;

typedef struct Survey {
    uint64_t bytes[MAX_DEVICES];
    Activity activity[MAX_DEVICES];
    Holder *holders; /* by device, and then by process */
    size_t holder_count;
} Survey;

/* Fills a zeroed survey, whose `holders` the caller gives to alloc_free. */
Status survey_take(Survey *survey);
