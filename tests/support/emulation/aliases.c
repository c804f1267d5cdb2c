/* Linked into each emulated program. qemu-user cannot map memory a second time with mremap, as
 * base/pages.c does, so here shared memory is a file, and that file is mapped again. */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64 // NOLINT: as in the library, which therefore calls mmap64

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct View {
    char *start;
    size_t size;
    int file;
    off_t offset;
    const struct View *earlier;
} View;

/* Views and files are never given back: a later view hides an earlier one. */
static const View *_Atomic latest;

static void *map(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    return (void *)syscall(SYS_mmap, at, size, protection, flags, file, offset);
}

static void *map_view(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    View *view = malloc(sizeof *view);
    char *start = view != NULL ? map(at, size, protection, flags, file, offset) : MAP_FAILED;
    if (start == MAP_FAILED) {
        free(view);
        return MAP_FAILED;
    }
    *view = (View){start, size, file, offset, latest};
    while (!atomic_compare_exchange_weak(&latest, &view->earlier, view)) {
    }
    return start;
}

void *mmap(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    /* Of files, only physical memory is aliased, which has whole granules. */
    if (!(flags & MAP_SHARED) || (!(flags & MAP_ANONYMOUS) && size % (2 << 20) != 0)) {
        return map(at, size, protection, flags, file, offset);
    }
    if (!(flags & MAP_ANONYMOUS)) {
        return map_view(at, size, protection, flags, fcntl(file, F_DUPFD_CLOEXEC, 3), offset);
    }
    file = memfd_create("shared", MFD_CLOEXEC);
    return file >= 0 && ftruncate(file, (off_t)size) == 0
               ? map_view(at, size, protection, flags & ~MAP_ANONYMOUS, file, 0)
               : MAP_FAILED;
}

void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *at = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (old_size != 0) {
        return (void *)syscall(SYS_mremap, old, old_size, size, flags, at);
    }
    for (const View *view = latest; view != NULL; view = view->earlier) {
        size_t into = (size_t)((char *)old - view->start);
        if (into < view->size) {
            return map_view(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0),
                            view->file, view->offset + (off_t)into);
        }
    }
    errno = EINVAL;
    return MAP_FAILED;
}
