/* The PYACL_* variables, read at the first call. */
#pragma once

#include "base/status.h"
#include "cpu/detect.h"
#include "settings/soc.h"

enum { MAX_DEVICES = 64, MAX_THREADS = 1024 };

typedef struct Settings {
    int threads;
    bool has_chosen_threads;           /* PYACL_NUM_THREADS is set */
    int device_count;                  /* after ASCEND_RT_VISIBLE_DEVICES */
    int8_t installed_ids[MAX_DEVICES]; /* each one's number without that variable */
    char why_no_device[256];           /* the message for when that leaves none */
    size_t device_memory;
    bool has_chip_memory; /* that is the chip's size, whatever the host has */
    int64_t cache_bytes;  /* of one core's second level */
    const Soc *soc;
    bool has_chosen_soc;  /* PYACL_SOC is set, so devices have its sizes */
    bool imposes_limits;  /* it is set, and PYACL_SOC_LIMITS is not off */
    char microkernel[64]; /* the one to force, or empty. Planning a product checks the name. */
} Settings;

/* Reads the environment unless an earlier call succeeded. A bad value fails and is named. */
Status settings_load(void);

/* Valid once settings_load has succeeded, which every public call makes sure of. */
const Settings *settings(void);

/* Reads the devices' variables again, as may be done while the runtime is down. One thread at a
 * time may call it. */
Status settings_reload_devices(void);

/* A device's vector or cube cores: the chosen chip's if that is known, or else the threads. */
int settings_cores(bool is_vector);

/* PYACL_DEVICE_COUNT: the devices before ASCEND_RT_VISIBLE_DEVICES hides any. */
int settings_installed_devices(void);

/* How long a communicator waits for a rank: to join, and in an operation. */
typedef struct Timeouts {
    int connect_seconds, execute_seconds;
} Timeouts;

/* Each communicator reads them anew, since frameworks set them as they go. */
Status settings_read_timeouts(Timeouts *timeouts);
