#include "base/arena.h"

#include "base/alloc.h"

enum { FIRST_BLOCK_SIZE = QUICK_ALLOCATION_BYTES - ARENA_ALIGNMENT, LARGEST_BLOCK_SIZE = 1 << 20 };

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    _Alignas(ARENA_ALIGNMENT) char bytes[];
} ArenaBlock;

void arena_init(Arena *arena, void *buffer, size_t size) {
    *arena = (Arena){buffer, size, FIRST_BLOCK_SIZE, NULL};
}

bool arena_grow(Arena *arena, size_t bytes) {
    size_t size = RED_ZONE > 0 || bytes > arena->next_block_size ? bytes : arena->next_block_size;
    ArenaBlock *block = alloc_bytes(sizeof *block + size);
    if (block == NULL) {
        return false;
    }
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->next = block->bytes;
    arena->room = size;
    if (arena->next_block_size <= LARGEST_BLOCK_SIZE / 4) {
        arena->next_block_size *= 4;
    }
    return true;
}

void arena_free(Arena *arena) {
    while (arena->blocks != NULL) {
        ArenaBlock *block = arena->blocks;
        arena->blocks = block->previous;
        alloc_free(block);
    }
}
