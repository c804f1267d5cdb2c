#include "base/pages.h"

#include "base/alloc.h"
#include "base/poison.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 512, HUGE_PAGE = 2 << 20 };

static size_t mapped_size(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (size + RED_ZONE + page - 1) / page * page;
}

/* Maps a huge page too much, and trims to the aligned part. */
static void *map_aligned(size_t size, int protection, int flags) {
    if (size > PTRDIFF_MAX) {
        return NULL;
    }
    size = mapped_size(size);
    char *mapping =
        mmap(NULL, size + HUGE_PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (mapping == MAP_FAILED) {
        return NULL;
    }
    size_t lead = -(uintptr_t)mapping % HUGE_PAGE;
    if (lead > 0) {
        munmap(mapping, lead);
    }
    munmap(mapping + lead + size, HUGE_PAGE - lead);
    return mapping + lead;
}

bool pages_are_on_heap(size_t size) {
    return size < HUGE_PAGE;
}

static void *acquire(size_t size, size_t alignment, int flags) {
    if (pages_are_on_heap(size)) {
        return alloc_aligned(alignment, size);
    }
    void *memory = map_aligned(size, PROT_READ | PROT_WRITE, flags);
    if (memory != NULL) {
        madvise(memory, mapped_size(size), MADV_HUGEPAGE);
        POISON((char *)memory + size, mapped_size(size) - size);
    }
    return memory;
}

void *pages_acquire(size_t size) {
    return acquire(size, ALIGNMENT, MAP_NORESERVE);
}

void *pages_acquire_pinned(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return acquire(size, size % page == 0 ? page : ALIGNMENT, 0);
}

void *pages_reserve(size_t size) {
    return map_aligned(size, PROT_NONE, 0);
}

void pages_release(void *memory, size_t size) {
    if (pages_are_on_heap(size)) {
        alloc_free(memory);
    } else {
        UNPOISON((char *)memory + size, mapped_size(size) - size);
        munmap(memory, mapped_size(size));
    }
}

void *pages_shared(size_t size) {
    int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
    size = mapped_size(size);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    return memory != MAP_FAILED ? memory : NULL;
}

/* An old size of zero asks for a second mapping, which needs no file descriptor. */
bool pages_alias(void *at, void *shared, size_t size) {
    return mremap(shared, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, at) != MAP_FAILED;
}

bool pages_vacate(void *at, size_t size) {
    return mmap(at, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}
