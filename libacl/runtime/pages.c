#include "runtime/pages.h"

#include "base/alloc.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 512, HUGE_PAGE = 2 << 20 };

static size_t mapped_size(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (size + page - 1) / page * page;
}

void *pages_acquire(size_t size) {
    if (size < HUGE_PAGE) {
        return alloc_aligned(ALIGNMENT, size);
    }
    if (size > PTRDIFF_MAX || alloc_should_fail()) {
        return NULL;
    }
    /* Map a huge page too much, and trim to the aligned part. */
    size = mapped_size(size);
    char *mapping =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        return NULL;
    }
    size_t lead = -(uintptr_t)mapping % HUGE_PAGE;
    if (lead > 0) {
        munmap(mapping, lead);
    }
    munmap(mapping + lead + size, HUGE_PAGE - lead);
    madvise(mapping + lead, size, MADV_HUGEPAGE);
    return mapping + lead;
}

void pages_release(void *memory, size_t size) {
    if (size < HUGE_PAGE) {
        alloc_free(memory);
    } else {
        munmap(memory, mapped_size(size));
    }
}
