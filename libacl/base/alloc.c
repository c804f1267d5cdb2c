#include "base/alloc.h"

#include <stdlib.h>

/* Null must mean failure, so an empty request takes one byte. */
static size_t at_least_one(size_t size) {
    return size > 0 ? size : 1;
}

void *alloc_bytes(size_t size) {
    return malloc(at_least_one(size));
}

void *alloc_zeroed(size_t count, size_t size) {
    return calloc(at_least_one(count), at_least_one(size));
}

void *alloc_aligned(size_t alignment, size_t size) {
    void *memory = NULL;
    if (posix_memalign(&memory, alignment, at_least_one(size)) != 0) {
        return NULL;
    }
    return memory;
}

void *alloc_resize(void *memory, size_t count, size_t size) {
    return reallocarray(memory, at_least_one(count), size);
}

void alloc_free(void *memory) {
    free(memory);
}
