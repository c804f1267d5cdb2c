/* What this process may use of the machine, within its cgroups (v1 or v2). */
#pragma once

#include <stdint.h>

/* The affinity mask, cut down to the CPU quota. At least 1. */
int machine_cpus(void);

/* How many compute threads leave the program room under its address-space limit. At least 1. */
int machine_most_threads(void);

/* Bytes of RAM, cut down to the memory limit and the address-space limit. */
int64_t machine_memory(void);

/* Bytes of RAM that could be had now, within the memory limit; INT64_MAX if that is not known. */
int64_t machine_available_memory(void);

/* Bytes of one core's second-level cache, or 0 if that is not known. */
int64_t machine_cache(void);
