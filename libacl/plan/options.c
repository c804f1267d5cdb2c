#include "plan/options.h"

Status require_between(int64_t given, int64_t lowest, int64_t highest, const char *name) {
    if (given < lowest || given > highest) {
        return INVALID_ARGUMENT(name, "is %" PRId64 "; pass a number from %" PRId64 " to %" PRId64,
                                given, lowest, highest);
    }
    return ACL_SUCCESS;
}

Status require_absent(const Tensor *tensor) {
    return tensor == NULL
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(tensor->name, "is given, but is not implemented; pass null");
}
