/* Many small allocations that are freed together. */
#pragma once

#include "base/poison.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ARENA_ALIGNMENT = 16 };

typedef struct Arena {
    char *next;
    size_t room;
    size_t next_block_size;
    struct ArenaBlock *blocks;
} Arena;

/* Starts in the caller's `buffer`, which is aligned to 16 bytes and outlives the arena. */
void arena_init(Arena *arena, void *buffer, size_t size);

/* Moves on to a new block with room for `bytes`. */
bool arena_grow(Arena *arena, size_t bytes);

/* Uninitialised memory aligned to 16 bytes, for `count` items; null if there is none. */
static inline void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) {
        return NULL;
    }
    if (RED_ZONE > 0) {
        /* A block for each piece, so that the sanitizer knows where the piece ends. */
        return arena_grow(arena, bytes) ? arena->next : NULL;
    }
    bytes = (bytes + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
    if (bytes > arena->room && !arena_grow(arena, bytes)) {
        return NULL;
    }
    void *memory = arena->next;
    arena->next += bytes;
    arena->room -= bytes;
    return memory;
}

void arena_free(Arena *arena);
