/* Records of one size that are made and dropped for each operator, kept for their next use. */
#pragma once

#include "base/poison.h"
#include "check/state.h"

#include <stdlib.h>

/* More than so many bytes go back to the system's allocator. */
enum { MOST_SPARE_BYTES = 8 << 20 };

typedef struct Spares {
    size_t size, count;
    void *first; /* each starts with the address of the next */
} Spares;

/* As check_alloc, but not zeroed. */
static inline void *spares_take(Spares *spares) {
    void **record = (void **)spares->first;
    if (record == NULL) {
        return check_alloc(spares->size);
    }
    UNPOISON((void *)record, spares->size);
    spares->first = *record;
    spares->count--;
    return (void *)record;
}

static inline void spares_give(Spares *spares, void *record) {
    if (spares->count * spares->size >= MOST_SPARE_BYTES) {
        free(record);
        return;
    }
    *(void **)record = spares->first;
    spares->first = record;
    spares->count++;
    POISON((void **)record + 1, spares->size - sizeof(void *));
}

static inline void spares_release(Spares *spares) {
    if (checking && !check_is_interrupted()) {
        LOCK_CHECKER();
        while (spares->first != NULL) {
            free(spares_take(spares));
        }
    }
}

/* Defines a list, which is emptied at exit so that a real leak stands out. */
#define SPARES(name, record_size)                                  \
    static Spares name;                                            \
    __attribute__((destructor)) static void release_##name(void) { \
        spares_release(&(name));                                   \
    }                                                              \
    static Spares name = {.size = (record_size)}
