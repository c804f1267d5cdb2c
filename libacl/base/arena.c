#include "base/arena.h"

#include "base/alloc.h"

#include <stdint.h>

enum { ALIGNMENT = 16, FIRST_BLOCK_SIZE = 4096, LARGEST_BLOCK_SIZE = 1 << 20 };

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    _Alignas(ALIGNMENT) char bytes[];
} ArenaBlock;

void arena_init(Arena *arena, void *buffer, size_t size) {
    *arena = (Arena){buffer, size, FIRST_BLOCK_SIZE, NULL};
}

static bool grow(Arena *arena, size_t bytes) {
    size_t size = bytes > arena->next_block_size ? bytes : arena->next_block_size;
    ArenaBlock *block = alloc_bytes(sizeof *block + size);
    if (block == NULL) {
        return false;
    }
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->next = block->bytes;
    arena->room = size;
    if (arena->next_block_size < LARGEST_BLOCK_SIZE) {
        arena->next_block_size *= 2;
    }
    return true;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) {
        return NULL;
    }
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (bytes > arena->room && !grow(arena, bytes)) {
        return NULL;
    }
    void *memory = arena->next;
    arena->next += bytes;
    arena->room -= bytes;
    return memory;
}

void arena_free(Arena *arena) {
    while (arena->blocks != NULL) {
        ArenaBlock *block = arena->blocks;
        arena->blocks = block->previous;
        alloc_free(block);
    }
}
