/* Stands in for libopapi.so, as a chip that differs from pyacl in known ways. */
#include "aclnn/acl_meta.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

typedef aclnnStatus Plan(const aclTensor *, aclTensor *, uint64_t *, aclOpExecutor **);

static aclDataType type_of(const aclTensor *tensor) {
    aclDataType type = ACL_DT_UNDEFINED;
    aclGetDataType(tensor, &type);
    return type;
}

static uint64_t rank_of(const aclTensor *tensor) {
    int64_t *dims = NULL;
    uint64_t rank = 0;
    aclGetViewShape(tensor, &dims, &rank);
    return rank;
}

#define PLANTED(name, difference)                                                             \
    aclnnStatus name##GetWorkspaceSize(const aclTensor *self, aclTensor *out, uint64_t *size, \
                                       aclOpExecutor **executor) {                            \
        difference;                                                                           \
        Plan *own = (Plan *)dlsym(RTLD_DEFAULT, #name "GetWorkspaceSize");                    \
        return own(self, out, size, executor);                                                \
    }

PLANTED(aclnnCeil, if (type_of(self) == ACL_FLOAT16) return 161002)
PLANTED(aclnnCos, if (rank_of(self) > 7) return 561002)
PLANTED(aclnnCosh, if (type_of(self) == ACL_BF16) return 0)
PLANTED(aclnnAcos, if (type_of(self) == ACL_FLOAT16) raise(SIGKILL))
PLANTED(aclnnAsin, if (self != NULL) return 161002)
