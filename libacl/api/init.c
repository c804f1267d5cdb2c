/* Starting, stopping, and what can be asked before either. */
#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "api/custom.h"
#include "api/entry.h"
#include "base/settings.h"
#include "pyacl/pyacl.h"
#include "runtime/lifetime.h"
#include "runtime/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static Status require_readable(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int error = file < 0 ? errno : 0;
    if (file >= 0) {
        struct stat about;
        error = fstat(file, &about) == 0 && S_ISDIR(about.st_mode) ? EISDIR : 0;
        close(file);
    }
    if (error != 0) {
        return FAIL(ACL_ERROR_INVALID_FILE,
                    "configPath \"%.600s\" cannot be read (%s); pass a readable file, or null",
                    path, strerror(error));
    }
    return ACL_SUCCESS;
}

aclError aclInit(const char *configPath) {
    ENTER();
    if (configPath != NULL && configPath[0] != '\0' && runtime_phase != PHASE_RUNNING) {
        TRY(require_readable(configPath));
    }
    if (runtime_phase != PHASE_RUNNING) {
        TRY(custom_load_listed_libraries());
    }
    return runtime_start();
}

aclnnStatus aclnnInit(const char *configPath) {
    ENTER();
    return configPath != NULL && configPath[0] != '\0' ? require_readable(configPath) : ACL_SUCCESS;
}

aclnnStatus aclnnFinalize(void) {
    return enter_call(__func__);
}

aclError aclFinalize(void) {
    ENTER();
    return runtime_stop();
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

/* From 8.2 on, PyTorch promotes the arguments of clamp and sends infinity norms to aclnn. From 8.3
 * on, it would expect aclInit's file to choose a device for every thread. */
static const char TOOLKIT_VERSION[] = "8.2.RC1";

aclError aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion *version) {
    (void)name;
    ENTER();
    REQUIRE(version);
    memcpy(version->version, TOOLKIT_VERSION, sizeof TOOLKIT_VERSION);
    return ACL_SUCCESS;
}

const char *aclrtGetSocName(void) {
    return enter_call(__func__) == ACL_SUCCESS ? settings()->soc : NULL;
}

const char *pyaclGetVersion(void) {
    return PYACL_VERSION;
}

aclError pyaclGetIsa(const char **name) {
    ENTER();
    REQUIRE(name);
    *name = isa_name(settings()->isa);
    return ACL_SUCCESS;
}

const char *pyaclGetUsableIsa(size_t index) {
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (isa_usable(isa) && index-- == 0) {
            return isa_name(isa);
        }
    }
    return NULL;
}

aclError pyaclGetThreadCount(uint32_t *count) {
    ENTER();
    REQUIRE(count);
    *count = (uint32_t)settings()->threads;
    return ACL_SUCCESS;
}

bool pyaclIsLiveHandle(const void *handle) {
    handles_lock();
    bool is_live = handle_find(handle) != NULL;
    handles_unlock();
    return is_live;
}
