/* Small maps are cut from shared chunks, since a process may have only some 65,000 mappings. */
#include "check/memory/double_map.h"

#include "base/pages.h"
#include "base/shared_file.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, CHUNK_BYTES = 64 << 20 };

typedef struct Chunk {
    char *program, *library;
    size_t size, used;
    int64_t references;
} Chunk;

size_t page_size;

static Chunk *current;

__attribute__((constructor)) static void read_page_size(void) {
    page_size = (size_t)sysconf(_SC_PAGESIZE);
}

static void release(Chunk *chunk) {
    if (chunk == NULL || --chunk->references > 0) {
        return;
    }
    char *views[] = {chunk->program, chunk->library};
    for (int i = 0; i < 2; i++) {
        if (views[i] != NULL) {
            pages_release(views[i], chunk->size);
        }
    }
    free(chunk);
}

static Chunk *create_chunk(size_t size) {
    Chunk *chunk = calloc(1, sizeof *chunk);
    if (chunk == NULL) {
        return NULL;
    }
    *chunk = (Chunk){pages_reserve(size), pages_shared(size), size, .references = 1};
    if (chunk->program == NULL || chunk->library == NULL ||
        !pages_alias(chunk->program, chunk->library, size) ||
        mprotect(chunk->program, size, PROT_NONE) != 0) {
        release(chunk);
        return NULL;
    }
    madvise(chunk->library, size, MADV_HUGEPAGE);
    return chunk;
}

bool double_map_create(DoubleMap *map, size_t size) {
    if (size > PTRDIFF_MAX / 2) {
        return false;
    }
    size_t guarded = page_ceiling(size) + 2 * page_size;
    Chunk *chunk = NULL;
    if (guarded > CHUNK_BYTES / 4) {
        chunk = create_chunk((size_t)round_up((int64_t)guarded, HUGE_PAGE));
    } else {
        if (current == NULL || current->size - current->used < guarded) {
            release(current);
            current = create_chunk(CHUNK_BYTES);
        }
        if ((chunk = current) != NULL) {
            chunk->references++;
        }
    }
    if (chunk != NULL) {
        size_t start = chunk->used + page_size;
        *map = (DoubleMap){chunk, chunk->program + start, chunk->library + start,
                           .size = page_ceiling(size)};
        chunk->used += guarded;
    }
    return chunk != NULL;
}

bool double_map_protect(const DoubleMap *map, void *start, size_t size, int protection) {
    if (mprotect(start, size, protection) == 0) {
        return true;
    }
    const Chunk *chunk = map->chunk;
    bool is_programs = (uintptr_t)start - (uintptr_t)chunk->program < chunk->size;
    char *view = is_programs ? chunk->program : chunk->library;
    /* A whole view needs no new mapping. */
    return protection != PROT_NONE && mprotect(view, chunk->size, PROT_READ | PROT_WRITE) == 0;
}

void double_maps_start_anew(void) {
    release(current);
    current = NULL;
}

bool double_map_back_with_file(DoubleMap *map, int descriptor, size_t offset) {
    /* The chunk keeps the old pages until they are removed, through a mapping of their own. */
    void *old = mremap(map->library, 0, map->size, MREMAP_MAYMOVE);
    if (old == MAP_FAILED) {
        return false;
    }
    map->has_file = mmap(map->program, map->size, PROT_NONE, MAP_SHARED | MAP_FIXED, descriptor,
                         (off_t)offset) != MAP_FAILED &&
                    shared_file_map(descriptor, offset, map->size, map->library) != NULL;
    if (map->has_file) {
        madvise(old, map->size, MADV_REMOVE);
    }
    munmap(old, map->size);
    return map->has_file;
}

void double_map_empty(const DoubleMap *map) {
    if (map->has_file) { /* whose bytes other processes may still have */
        pages_vacate(map->program, map->size);
        pages_vacate(map->library, map->size);
        return;
    }
    madvise(map->library - page_size, map->size + 2 * page_size, MADV_REMOVE);
}

void double_map_destroy(const DoubleMap *map) {
    release(map->chunk);
}
