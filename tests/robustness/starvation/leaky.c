/* Stand-ins for calls with a leak in their error path, which the sweep must notice. */
#include "../../runtime/c/harness.h"
#include "aclnn/acl_meta.h"
#include "famine.h"

#include <sys/mman.h>

static bool was_starved(void) {
    OK(aclInit(NULL));
    OK(aclrtSetDevice(0));
    return famine_ledger->refusals > 0;
}

CASE(blocks) {
    if (was_starved()) {
        aclCreateIntArray(NULL, 0);
    }
}

CASE(mapped_bytes) {
    famine_depth += was_starved();
    CHECK(mmap64(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    famine_depth = 0;
}

CASE(threads) {
    famine_ledger->threads += was_starved();
}

CASE(only_libc) {
    OK(aclInit(NULL));
}
