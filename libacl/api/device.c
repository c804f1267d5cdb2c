/* Devices and contexts. */
#include "acl/acl_rt.h"
#include "api/entry.h"
#include "base/settings.h"
#include "runtime/context.h"

aclError aclrtGetDeviceCount(uint32_t *count) {
    ENTER();
    REQUIRE(count);
    TRY(device_require_any());
    *count = (uint32_t)settings()->device_count;
    return ACL_SUCCESS;
}

aclError aclrtGetRunMode(aclrtRunMode *runMode) {
    ENTER();
    REQUIRE(runMode);
    *runMode = ACL_HOST;
    return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t deviceId) {
    ENTER_RUNTIME();
    return device_set(deviceId);
}

aclError aclrtResetDevice(int32_t deviceId) {
    ENTER_RUNTIME();
    return device_reset(deviceId);
}

/* PyTorch asks before aclInit, and takes only "no context" for an answer. */
aclError aclrtGetDevice(int32_t *deviceId) {
    ENTER();
    REQUIRE(deviceId);
    return device_current(deviceId);
}

aclError aclrtSynchronizeDevice(void) {
    ENTER_RUNTIME();
    return stream_synchronize_device(NEVER);
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout) {
    ENTER_RUNTIME();
    Deadline deadline = NEVER;
    TRY(deadline_after(timeout, &deadline));
    return stream_synchronize_device(deadline);
}

aclError aclrtDeviceCanAccessPeer(int32_t *canAccessPeer, int32_t deviceId, int32_t peerDeviceId) {
    ENTER_RUNTIME();
    REQUIRE(canAccessPeer);
    TRY(device_require(deviceId, "deviceId"));
    TRY(device_require(peerDeviceId, "peerDeviceId"));
    *canAccessPeer = deviceId != peerDeviceId;
    return ACL_SUCCESS;
}

static Status require_peer(int32_t peer) {
    int device = 0;
    TRY(device_current(&device));
    TRY(device_require(peer, "peerDeviceId"));
    if (peer == device) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "peerDeviceId is %d, the current device; pass another one", peer);
    }
    return ACL_SUCCESS;
}

aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags) {
    ENTER_RUNTIME();
    if (flags != 0) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID, "flags is %u; pass 0", flags);
    }
    return require_peer(peerDeviceId);
}

aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId) {
    ENTER_RUNTIME();
    return require_peer(peerDeviceId);
}

aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId) {
    ENTER_RUNTIME();
    REQUIRE(context);
    return context_create(deviceId, context);
}

aclError aclrtDestroyContext(aclrtContext context) {
    ENTER_RUNTIME();
    return context_destroy(context);
}

aclError aclrtSetCurrentContext(aclrtContext context) {
    ENTER_RUNTIME();
    return context_choose(context);
}

aclError aclrtGetCurrentContext(aclrtContext *context) {
    ENTER();
    REQUIRE(context);
    int device = 0;
    TRY(device_current(&device));
    *context = context_chosen();
    return ACL_SUCCESS;
}
