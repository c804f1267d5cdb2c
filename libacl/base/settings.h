/* The PYACL_* variables, read at the first call. */
#pragma once

#include "base/cpu.h"
#include "base/status.h"

enum { MAX_DEVICES = 64, MAX_THREADS = 1024 };

typedef struct Settings {
    Isa isa;
    int threads;
    int device_count;        /* after ASCEND_RT_VISIBLE_DEVICES */
    char why_no_device[256]; /* the message for when that leaves none */
    size_t device_memory;
    int64_t cache_bytes; /* of one core's second level */
    char soc[64];
} Settings;

/* Reads the environment unless an earlier call succeeded. A bad value fails and is named. */
Status settings_load(void);

/* Valid once settings_load has succeeded, which every public call makes sure of. */
const Settings *settings(void);
