#include "base/host_range.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* msync would test a whole range at once, but Valgrind takes it for a read. */
static bool is_mapped(uintptr_t page) {
    unsigned char is_resident = 0;
    return mincore((void *)page, 1, &is_resident) == 0 || errno != ENOMEM;
}

Status host_range_require(const char *argument, const void *address, size_t size) {
    uintptr_t mask = -(uintptr_t)getpagesize(), first = (uintptr_t)address, last = first + size - 1;
    if (size == 0 || (first <= last && is_mapped(first & mask) &&
                      ((first & mask) == (last & mask) || is_mapped(last & mask)))) {
        return ACL_SUCCESS;
    }
    return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                "the %zu bytes at %s (%p) are not all memory of this process; pass a live buffer "
                "of at least that size",
                size, argument, address);
}
