/* Starting and stopping the runtime. Including this header brings in the whole runtime API. */
#ifndef PYACL_ACL_H
#define PYACL_ACL_H

#include "acl/acl_base.h"
#include "acl/acl_graph.h"
#include "acl/acl_hints.h"
#include "acl/acl_op.h"
#include "acl/acl_op_compiler.h"
#include "acl/acl_rt.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum aclCANNPackageName {
    ACL_PKG_NAME_CANN = 0,
    ACL_PKG_NAME_RUNTIME = 1,
    ACL_PKG_NAME_COMPILER = 2,
    ACL_PKG_NAME_HCCL = 3,
    ACL_PKG_NAME_TOOLKIT = 4,
    ACL_PKG_NAME_OPP = 5,
    ACL_PKG_NAME_OPP_KERNEL = 6,
    ACL_PKG_NAME_DRIVER = 7,
} aclCANNPackageName;

/* The length is pyacl's choice. */
typedef struct aclCANNPackageVersion {
    char version[128];
} aclCANNPackageVersion;

typedef enum aclCannAttr {
    ACL_CANN_ATTR_INF_NAN = 0,
} aclCannAttr;

/* Starts the runtime. A second call gives ACL_ERROR_REPEAT_INITIALIZE and leaves it usable.
 *
 * `configPath` is null, empty, or a file with a JSON object. With "defaultDevice":
 * {"default_device": "0"}, a thread that needs a context and has none sets that device. Asking for
 * "dump" or "profiler" gives ACL_ERROR_API_NOT_SUPPORT. Other keys are hints. */
aclError aclInit(const char *configPath);

/* Waits for queued work, frees every context, stream, event and buffer that is left, and joins the
 * runtime's threads. aclInit may be called again afterwards. */
aclError aclFinalize(void);

/* The version of the interface, not of pyacl. Answers before aclInit. */
aclError aclrtGetVersion(int32_t *majorVersion, int32_t *minorVersion, int32_t *patchVersion);

/* The release of that part whose behaviour clients should expect. An unknown `name` gets the
 * toolkit's. Writes nothing past the string's terminator. Answers before aclInit. */
aclError aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion *version);

/* ACL_CANN_ATTR_INF_NAN is 0 for a 910A, 310P or 310B, whose overflow flag is kept, and otherwise
 * 1. On all of them overflow gives infinity, and never saturates. Answers before aclInit. */
aclError aclGetCannAttribute(aclCannAttr cannAttr, int32_t *value);

/* The full name of the chip that PYACL_SOC chooses, or null if a setting is bad. Answers before
 * aclInit. */
const char *aclrtGetSocName(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
