/* The library's own host memory. Each call returns null on failure. */
#pragma once

#include <stddef.h>

/* The C library keeps freed blocks up to this size for each thread, and needs no lock or search. */
enum { QUICK_ALLOCATION_BYTES = 1024 };

void *alloc_bytes(size_t size) __attribute__((malloc));
void *alloc_zeroed(size_t count, size_t size) __attribute__((malloc));
void *alloc_aligned(size_t alignment, size_t size) __attribute__((malloc));

/* As realloc, for `count` items of `size` bytes: on failure `memory` is left as it was. */
void *alloc_resize(void *memory, size_t count, size_t size);

void alloc_free(void *memory);
