/* Devices and contexts. */
#include "acl/acl_rt.h"
#include "driver/ascend_hal.h"
#include "exec/guards.h"
#include "exec/start_up.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/synchronize.h"
#include "runtime/teardown.h"
#include "runtime/usage.h"
#include "settings/settings.h"

#include <string.h>
#include <sys/utsname.h>

aclError aclrtGetDeviceCount(uint32_t *count) {
    ENTER();
    REQUIRE(count);
    TRY(device_require_any());
    *count = (uint32_t)settings()->device_count;
    return ACL_SUCCESS;
}

aclError drvGetDevNum(uint32_t *count) {
    ENTER();
    REQUIRE(count);
    TRY(devices_refresh());
    *count = (uint32_t)settings_installed_devices();
    return ACL_SUCCESS;
}

aclError aclGetDeviceCapability(uint32_t deviceId, aclDeviceInfo deviceInfo, int64_t *value) {
    ENTER();
    REQUIRE(value);
    TRY(device_require((int32_t)deviceId, "deviceId"));
    switch (deviceInfo) {
    case ACL_DEVICE_INFO_AI_CORE_NUM:
    case ACL_DEVICE_INFO_VECTOR_CORE_NUM:
        *value = settings_cores(deviceInfo == ACL_DEVICE_INFO_VECTOR_CORE_NUM);
        return ACL_SUCCESS;
    case ACL_DEVICE_INFO_L2_SIZE: {
        int64_t bytes = settings()->has_chosen_soc ? settings()->soc->l2_bytes : 0;
        *value = bytes > 0 ? bytes : settings()->cache_bytes;
        return ACL_SUCCESS;
    }
    }
    return FAIL(ACL_ERROR_INVALID_PARAM,
                "deviceInfo is %d; pass a value such as ACL_DEVICE_INFO_AI_CORE_NUM",
                (int)deviceInfo);
}

aclError aclrtGetDeviceUtilizationRate(int32_t deviceId, aclrtUtilizationInfo *utilizationInfo) {
    ENTER_RUNTIME();
    REQUIRE(utilizationInfo);
    TRY(device_require(deviceId, "deviceId"));
    LOCK_RUNTIME();
    int percent = usage_busy_percent(deviceId);
    utilizationInfo->cubeUtilization = utilizationInfo->vectorUtilization = percent;
    return ACL_SUCCESS;
}

aclError aclrtDeviceGetUuid(int32_t deviceId, aclrtUuid *uuid) {
    ENTER();
    REQUIRE(uuid);
    TRY(device_require(deviceId, "deviceId"));
    struct utsname host = {0};
    uname(&host);
    uint64_t hash = 0;
    for (const char *letter = host.nodename; *letter != '\0'; letter++) {
        hash = (hash + (unsigned char)*letter) * UINT64_C(0x9E3779B97F4A7C15);
    }
    *uuid = (aclrtUuid){"pyacl"};
    memcpy(uuid->bytes + 7, &hash, sizeof hash);
    uuid->bytes[15] = (char)settings()->installed_ids[deviceId];
    return ACL_SUCCESS;
}

aclError aclrtGetRunMode(aclrtRunMode *runMode) {
    ENTER();
    REQUIRE(runMode);
    *runMode = ACL_HOST;
    return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t deviceId) {
    TRY(enter_early_call(__func__));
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
    TRY(guards_require_launching());
    return stream_synchronize_device(NEVER);
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout) {
    ENTER_RUNTIME();
    Deadline deadline = NEVER;
    TRY(deadline_after(timeout, &deadline));
    TRY(guards_require_launching());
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

static Status set_peer_access(int32_t peer, bool is_enabled) {
    int device = 0;
    TRY(device_current(&device));
    TRY(device_require(peer, "peerDeviceId"));
    if (peer == device) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "peerDeviceId is %d, the current device; pass another one", peer);
    }
    device_set_peer_access(device, peer, is_enabled);
    return ACL_SUCCESS;
}

aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags) {
    ENTER_RUNTIME();
    if (flags != 0) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID, "flags is %u; pass 0", flags);
    }
    return set_peer_access(peerDeviceId, true);
}

aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId) {
    ENTER_RUNTIME();
    return set_peer_access(peerDeviceId, false);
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

aclError aclrtGetPrimaryCtxState(int32_t deviceId, uint32_t *flags, int32_t *active) {
    ENTER();
    REQUIRE(active);
    TRY(device_require(deviceId, "deviceId"));
    *active = device_has_default_context(deviceId);
    if (flags != NULL) {
        *flags = 0;
    }
    return ACL_SUCCESS;
}
