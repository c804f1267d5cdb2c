/* Starting, stopping, and what can be asked before either. */
#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "exec/collectives/comm.h"
#include "exec/guards.h"
#include "exec/start_up.h"
#include "runtime/config_file.h"
#include "runtime/entry.h"
#include "runtime/lifetime.h"
#include "runtime/state.h"
#include "settings/settings.h"
#include "toolkit_version.h"

#include <string.h>

aclError aclInit(const char *configPath) {
    ENTER();
    return start_up(configPath);
}

aclnnStatus aclnnInit(const char *configPath) {
    ENTER();
    return config_file_read(configPath, &(int){0});
}

aclnnStatus aclnnFinalize(void) {
    return enter_call(__func__);
}

aclError aclFinalize(void) {
    ENTER();
    Status status = runtime_stop();
    if (runtime_phase == PHASE_FINALIZED) {
        comms_destroy_all();
    }
    return status;
}

aclError aclrtGetVersion(int32_t *majorVersion, int32_t *minorVersion, int32_t *patchVersion) {
    ENTER();
    REQUIRE(majorVersion);
    REQUIRE(minorVersion);
    REQUIRE(patchVersion);
    *majorVersion = 1;
    *minorVersion = 0;
    *patchVersion = 0;
    return ACL_SUCCESS;
}

/* Each part has the newest version whose promises are kept. From 9.2, the operators would promise
 * results that do not depend on the batch. From 25.5, the driver would map the host's memory. */
static const char *version_of(aclCANNPackageName name) {
    switch (name) {
    case ACL_PKG_NAME_OPP:
    case ACL_PKG_NAME_OPP_KERNEL:
        return "9.1.0";
    case ACL_PKG_NAME_DRIVER:
        return DRIVER_VERSION;
    default:
        return TOOLKIT_VERSION;
    }
}

aclError aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion *version) {
    ENTER();
    REQUIRE(version);
    const char *text = version_of(name);
    memcpy(version->version, text, strlen(text) + 1);
    return ACL_SUCCESS;
}

aclError aclGetCannAttribute(aclCannAttr cannAttr, int32_t *value) {
    ENTER();
    REQUIRE(value);
    if (cannAttr != ACL_CANN_ATTR_INF_NAN) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "cannAttr is %d; pass ACL_CANN_ATTR_INF_NAN",
                    (int)cannAttr);
    }
    *value = !settings()->soc->has_overflow_flag;
    return ACL_SUCCESS;
}

const char *aclrtGetSocName(void) {
    return enter_call(__func__) == ACL_SUCCESS ? settings()->soc->name : NULL;
}

const char *aclGetRecentErrMsg(void) {
    guards_note_failure();
    return take_message();
}
