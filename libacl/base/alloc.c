#include "base/alloc.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_long countdown;

void alloc_fail_at(long nth) {
    atomic_store(&countdown, nth);
}

bool alloc_should_fail(void) {
    return atomic_load_explicit(&countdown, memory_order_relaxed) > 0 &&
           atomic_fetch_sub(&countdown, 1) == 1;
}

/* Null must mean failure, so an empty request takes one byte. */
static size_t at_least_one(size_t size) {
    return size > 0 ? size : 1;
}

void *alloc_bytes(size_t size) {
    return alloc_should_fail() ? NULL : malloc(at_least_one(size));
}

void *alloc_zeroed(size_t count, size_t size) {
    return alloc_should_fail() ? NULL : calloc(at_least_one(count), at_least_one(size));
}

void *alloc_aligned(size_t alignment, size_t size) {
    void *memory = NULL;
    if (alloc_should_fail() || posix_memalign(&memory, alignment, at_least_one(size)) != 0) {
        return NULL;
    }
    return memory;
}

void *alloc_resize(void *memory, size_t count, size_t size) {
    return alloc_should_fail() ? NULL : reallocarray(memory, at_least_one(count), size);
}

void alloc_free(void *memory) {
    free(memory);
}
