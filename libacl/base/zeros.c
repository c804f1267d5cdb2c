#include "base/zeros.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096 };

/* After MADV_DONTNEED, only private memory with no file reads as zeros, and MADV_FREE refuses any
 * other. MADV_REMOVE does the same for shared memory, and refuses private. */
static bool drop(char *memory, size_t size) {
    return madvise(memory, size, MADV_FREE) == 0 ? madvise(memory, size, MADV_DONTNEED) == 0
                                                 : madvise(memory, size, MADV_REMOVE) == 0;
}

static bool drop_tells_truth(int sharing) {
    size_t size = (size_t)getpagesize();
    char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) {
        return false;
    }
    *page = 1;
    bool is_true = !drop(page, size) || *page == 0;
    munmap(page, size);
    return is_true;
}

static bool may_drop;

/* An emulator may accept advice and ignore it. */
static void try_dropping(void) {
    may_drop = drop_tells_truth(MAP_PRIVATE) && drop_tells_truth(MAP_SHARED);
}

static bool is_out_of_ram(char *pages, size_t size) {
    unsigned char states[ZEROS_CHUNK / SMALLEST_PAGE] = {0}, any = 0;
    if (mincore(pages, size, states) != 0) {
        return false;
    }
    for (size_t i = 0; i < sizeof states; i++) {
        any |= states[i];
    }
    return (any & 1) == 0;
}

static void clear_within_chunk(char *to, size_t size, ZeroWriter *write) {
    size_t page = (size_t)getpagesize(), head = -(uintptr_t)to % page;
    size_t whole = size > head ? (size - head) / page * page : 0;
    /* What is out of RAM may be in swap, so it must still be dropped. */
    if (may_drop && whole > 0 && is_out_of_ram(to + head, whole) && drop(to + head, whole)) {
        write(to, head);
        write(to + head + whole, size - head - whole);
    } else {
        write(to, size);
    }
}

void zeros_fill(char *memory, size_t size, int64_t begin, int64_t end, ZeroWriter *write) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, try_dropping);
    size_t lead = (uintptr_t)memory % ZEROS_CHUNK;
    for (size_t chunk = (size_t)begin; chunk < (size_t)end; chunk++) {
        size_t first = chunk == 0 ? 0 : chunk * ZEROS_CHUNK - lead;
        if (first >= size) {
            return;
        }
        size_t next = (chunk + 1) * ZEROS_CHUNK - lead, count = (next < size ? next : size) - first;
        clear_within_chunk(memory + first, count, write);
    }
}
