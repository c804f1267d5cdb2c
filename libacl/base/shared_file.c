#include "base/shared_file.h"

#include "base/alloc.h"
#include "base/descriptor.h"
#include "base/output.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 4096, STRETCH = 2 << 20 };

static Status refuse(size_t size, int error) {
    return FAIL(ACL_ERROR_BAD_ALLOC, "cannot make %zu bytes shareable (%s); %s", size,
                strerror(error),
                error == EMFILE  ? "each export keeps a file open, so raise `ulimit -n`"
                : error == EFBIG ? "raise `ulimit -f`"
                                 : "free some memory");
}

static void free_file(Object *object) {
    SHIELD_HOST();
    descriptor_close(((SharedFile *)object)->descriptor);
    alloc_free(object);
}

Status shared_file_adopt(int descriptor, SharedFile **file) {
    SharedFile *made = alloc_bytes(sizeof *made);
    if (made == NULL) {
        descriptor_close(descriptor);
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&made->object, free_file);
    made->descriptor = descriptor;
    *file = made;
    return ACL_SUCCESS;
}

int shared_file_open(const char *label, size_t size) {
    SHIELD_HOST();
    int descriptor = OWN_DESCRIPTOR(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (descriptor < 0 || ftruncate(descriptor, (off_t)size) != 0 ||
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        descriptor_close(descriptor);
        return -errno;
    }
    return descriptor;
}

Status shared_file_create(size_t size, SharedFile **file) {
    int descriptor = shared_file_open("pyacl", size);
    return descriptor >= 0 ? shared_file_adopt(descriptor, file) : refuse(size, -descriptor);
}

/* The end of the run of blocks from `first` that are all zeros, or that are each not. */
static size_t end_of_run(const char *bytes, size_t first, size_t size, bool of_zeros) {
    static const char zeros[BLOCK];
    while (first < size) {
        size_t count = (size_t)min_i64(BLOCK, (int64_t)(size - first));
        if ((memcmp(bytes + first, zeros, count) == 0) != of_zeros) {
            break;
        }
        first += count;
    }
    return first;
}

Status shared_file_fill(const SharedFile *file, size_t offset, char *bytes, size_t size) {
    SHIELD_HOST();
    for (size_t at = 0; at < size;) {
        size_t limit = (size_t)min_i64((int64_t)(at + STRETCH), (int64_t)size);
        size_t first = end_of_run(bytes, at, limit, true);
        if (first - at == STRETCH && (uintptr_t)(bytes + at) % (size_t)getpagesize() == 0) {
            /* To read untouched pages gives them RAM, if they are of a shared mapping. */
            madvise(bytes + at, STRETCH, MADV_REMOVE);
        }
        at = end_of_run(bytes, first, limit, false);
        int error =
            output_write_at(file->descriptor, (off_t)(offset + first), bytes + first, at - first);
        if (error != 0) {
            return refuse(size, error);
        }
    }
    return ACL_SUCCESS;
}

bool shared_file_has(int descriptor, uint64_t offset, uint64_t size) {
    struct stat status;
    int seals = fcntl(descriptor, F_GET_SEALS);
    return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && fstat(descriptor, &status) == 0 &&
           offset <= (uint64_t)status.st_size && size <= (uint64_t)status.st_size - offset;
}

void *shared_file_map(int descriptor, size_t offset, size_t size, void *at) {
    int flags = MAP_SHARED | (at != NULL ? MAP_FIXED : 0);
    void *memory = mmap(at, size, PROT_READ | PROT_WRITE, flags, descriptor, (off_t)offset);
    return memory != MAP_FAILED ? memory : NULL;
}
