#include "check/bump_allocator.h"

#include <sys/mman.h>

enum { BLOCK_BYTES = 1 << 20, ALIGNMENT = 16 };

void *bump_alloc(BumpAllocator *pool, size_t size) {
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > pool->left) {
        size_t wanted = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        void *block =
            mmap(NULL, wanted, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED) {
            return NULL;
        }
        *pool = (BumpAllocator){block, wanted};
    }
    pool->left -= size;
    return pool->block + pool->left;
}
