/* Asking for cache lines before they are needed. No line need be inside a buffer. */
#pragma once

#include <stdint.h>

enum { LINE_BYTES = 64 };

/* A line that is fetched for reading stays shared with any core that has it, and the store must
 * then wait for that core: a tenth of a product's time, if the two have no cache in common. */
static inline void prefetch_to_write(const void *base, int64_t offset) {
    const char *line = (const char *)((uintptr_t)base + (uintptr_t)offset);
#if defined(__x86_64__)
    __asm__("prefetchw (%0)" : : "r"(line)); /* a no-op on the CPUs that lack it */
#else
    __builtin_prefetch(line, 1);
#endif
}

/* Every line of a run that begins anywhere. */
static inline void prefetch_run_to_write(const void *first, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += LINE_BYTES) {
        prefetch_to_write(first, at);
    }
    prefetch_to_write(first, bytes - 1);
}
