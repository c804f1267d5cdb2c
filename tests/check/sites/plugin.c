#include "acl/acl.h"

int leak(void) {
    void *memory;
    return aclrtMalloc(&memory, 64, ACL_MEM_MALLOC_HUGE_FIRST) != 0; /* @plugin */
}
