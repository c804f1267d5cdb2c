/* Many small allocations that are freed together. */
#pragma once

#include <stddef.h>

typedef struct Arena {
    char *next;
    size_t room;
    size_t next_block_size;
    struct ArenaBlock *blocks;
} Arena;

/* Starts in the caller's `buffer`, which is aligned to 16 bytes and outlives the arena. */
void arena_init(Arena *arena, void *buffer, size_t size);

/* Uninitialised memory aligned to 16 bytes, for `count` items; null if there is none. */
void *arena_alloc(Arena *arena, size_t count, size_t size);

void arena_free(Arena *arena);
