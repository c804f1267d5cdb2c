#include "famine.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

Ledger *famine_ledger;
_Thread_local int famine_depth __attribute__((tls_model("initial-exec")));

static uintptr_t library_start, library_size;
static atomic_long first_refused, last_refused;

/* The function that this library hides. */
#define NEXT(name)                                              \
    ({                                                          \
        static __typeof__(name) *_Atomic next;                  \
        if (next == NULL) {                                     \
            next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name); \
        }                                                       \
        (__typeof__(name) *)next;                               \
    })

#define IS_WATCHED() \
    (famine_depth > 0 || (uintptr_t)__builtin_return_address(0) - library_start < library_size)

__attribute__((constructor)) static void share_ledger(void) {
    famine_ledger =
        mmap(NULL, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static int note_code(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int i = 0; strstr(info->dlpi_name, "/libascendcl.so") && i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_LOAD && (info->dlpi_phdr[i].p_flags & PF_X)) {
            library_start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
            library_size = info->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

void famine_watch_library(void) {
    dl_iterate_phdr(note_code, NULL);
}

void famine_begin(long nth, bool lasting) {
    last_refused = 0;
    first_refused = famine_ledger->requests + nth;
    last_refused = nth == 0 ? 0 : lasting ? INT64_MAX : first_refused;
}

static bool refuses(void) {
    long number = ++famine_ledger->requests;
    if (number > last_refused || number < first_refused) {
        return false;
    }
    famine_ledger->refusals++;
    errno = ENOMEM;
    return true;
}

/* The heap. The runtime's blocks are listed, since anyone may free them. */

enum { BUCKETS = 1 << 14, BUCKET_SIZE = 32 };

static void *_Atomic blocks[BUCKETS][BUCKET_SIZE];

static bool replace_listed(const void *block, void *from, void *to) {
    void *_Atomic *bucket = blocks[((uintptr_t)block * 0x9E3779B97F4A7C15 >> 40) % BUCKETS];
    for (int i = 0; i < BUCKET_SIZE; i++) {
        void *expected = from;
        if (bucket[i] == from && atomic_compare_exchange_strong(&bucket[i], &expected, to)) {
            return true;
        }
    }
    return false;
}

static void *listed(void *block) {
    if (block != NULL) {
        if (!replace_listed(block, NULL, block)) {
            abort(); /* the list is full */
        }
        famine_ledger->blocks++;
    }
    return block;
}

static bool unlist(void *block) {
    bool was_listed = block != NULL && library_size > 0 && replace_listed(block, block, NULL);
    if (was_listed) {
        famine_ledger->blocks--;
    }
    return was_listed;
}

/* A lookup frees the message of an earlier one, so `free` must be known before there is any. */
static __typeof__(free) *next_free(void) {
    return NEXT(free);
}

void *malloc(size_t size) {
    next_free();
    return !IS_WATCHED() ? NEXT(malloc)(size) : refuses() ? NULL : listed(NEXT(malloc)(size));
}

void *calloc(size_t count, size_t size) {
    return !IS_WATCHED() ? NEXT(calloc)(count, size)
           : refuses()   ? NULL
                         : listed(NEXT(calloc)(count, size));
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    bool is_watched = IS_WATCHED();
    int error = is_watched && refuses() ? ENOMEM : NEXT(posix_memalign)(block, alignment, size);
    if (is_watched && error == 0) {
        listed(*block);
    }
    return error;
}

static void *resize(void *block, size_t size, bool is_watched) {
    if (is_watched && refuses()) {
        return NULL;
    }
    bool was_listed = unlist(block);
    void *moved = NEXT(realloc)(block, size);
    return was_listed || (is_watched && block == NULL) ? listed(moved) : moved;
}

void *realloc(void *block, size_t size) {
    return resize(block, size, IS_WATCHED());
}

void *reallocarray(void *block, size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : resize(block, bytes, IS_WATCHED());
}

/* What is used after this reads as nonsense. */
void free(void *block) {
    if (unlist(block)) {
        memset(block, 0xDD, malloc_usable_size(block));
    }
    next_free()(block);
}

/* Mappings. Changing one can fail too, when it takes a process past its number of them. */

static long in_pages(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (long)((size + page - 1) / page * page);
}

void *mmap64(void *at, size_t size, int protection, int flags, int file, off64_t offset) {
    bool is_watched = IS_WATCHED();
    void *mapping = is_watched && refuses()
                        ? MAP_FAILED
                        : NEXT(mmap64)(at, size, protection, flags, file, offset);
    if (is_watched && mapping != MAP_FAILED && !(flags & MAP_FIXED)) {
        famine_ledger->mapped_bytes += in_pages(size);
    }
    return mapping;
}

/* The runtime uses this only to replace a mapping, so the total stays. */
void *mremap(void *from, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *to = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    return IS_WATCHED() && refuses() ? MAP_FAILED : NEXT(mremap)(from, old_size, size, flags, to);
}

/* Opening a whole mapping splits none. The runtime's are the only ranges of whole huge pages. */
int mprotect(void *at, size_t size, int protection) {
    bool opens_all =
        protection == (PROT_READ | PROT_WRITE) && ((uintptr_t)at | size) % (2 << 20) == 0;
    return !opens_all && IS_WATCHED() && refuses() ? -1 : NEXT(mprotect)(at, size, protection);
}

int munmap(void *at, size_t size) {
    if (IS_WATCHED()) {
        famine_ledger->mapped_bytes -= in_pages(size);
    }
    return NEXT(munmap)(at, size);
}

/* Threads. Each is one request: libc keeps its parts for the next thread. */

typedef struct Start {
    void *(*body)(void *);
    void *argument;
} Start;

static void *run_watched(void *given) {
    Start start = *(Start *)given;
    free(given);
    famine_depth = 1;
    void *result = start.body(start.argument);
    famine_depth = 0;
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument) {
    if ((uintptr_t)body - library_start >= library_size) {
        return NEXT(pthread_create)(thread, attributes, body, argument);
    }
    if (refuses()) {
        return EAGAIN;
    }
    int depth = famine_depth;
    famine_depth = 0;
    Start *start = malloc(sizeof *start);
    *start = (Start){body, argument};
    int error = NEXT(pthread_create)(thread, attributes, run_watched, start);
    famine_ledger->threads += error == 0;
    famine_depth = depth;
    return error;
}

int pthread_join(pthread_t thread, void **result) {
    if (IS_WATCHED()) {
        famine_ledger->threads--;
    }
    return NEXT(pthread_join)(thread, result);
}
