/* Limits on a chip's cores. They are checked and kept, and change no result. */
#include "acl/acl_hints.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/state.h"
#include "runtime/stream.h"
#include "settings/settings.h"

/* By device and kind, or 0 for none. Guarded by the runtime's lock. */
static uint32_t device_limits[MAX_DEVICES][2];

/* Or null, while this thread has the current device's limits. */
static _Thread_local aclrtStream used_stream;

static Status require_kind(aclrtDevResLimitType type) {
    if (type != ACL_RT_DEV_RES_CUBE_CORE && type != ACL_RT_DEV_RES_VECTOR_CORE) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "type is %d; pass ACL_RT_DEV_RES_CUBE_CORE or ACL_RT_DEV_RES_VECTOR_CORE",
                    (int)type);
    }
    return ACL_SUCCESS;
}

static Status require_limit(aclrtDevResLimitType type, uint32_t value) {
    TRY(require_kind(type));
    const Soc *soc = settings()->soc;
    int known = type == ACL_RT_DEV_RES_VECTOR_CORE ? soc->vector_cores : soc->cube_cores;
    uint32_t most = settings()->has_chosen_soc && known > 0 ? (uint32_t)known : UINT32_MAX;
    if (value == 0 || value > most) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID, "value is %u; pass 1 to %u cores", value, most);
    }
    return ACL_SUCCESS;
}

static uint32_t device_limit(int device, aclrtDevResLimitType type) {
    uint32_t limit = device_limits[device][type];
    return limit > 0 ? limit : (uint32_t)settings_cores(type == ACL_RT_DEV_RES_VECTOR_CORE);
}

static uint32_t stream_limit(const Stream *stream, aclrtDevResLimitType type) {
    uint32_t limit = stream->core_limits[type];
    return limit > 0 ? limit : device_limit(stream->device, type);
}

aclError aclrtGetDeviceResLimit(int32_t deviceId, aclrtDevResLimitType type, uint32_t *value) {
    ENTER_RUNTIME();
    TRY(device_require(deviceId, "deviceId"));
    TRY(require_kind(type));
    REQUIRE(value);
    LOCK_RUNTIME();
    *value = device_limit(deviceId, type);
    return ACL_SUCCESS;
}

aclError aclrtSetDeviceResLimit(int32_t deviceId, aclrtDevResLimitType type, uint32_t value) {
    ENTER_RUNTIME();
    TRY(device_require(deviceId, "deviceId"));
    TRY(require_limit(type, value));
    LOCK_RUNTIME();
    device_limits[deviceId][type] = value;
    return ACL_SUCCESS;
}

aclError aclrtResetDeviceResLimit(int32_t deviceId) {
    ENTER_RUNTIME();
    TRY(device_require(deviceId, "deviceId"));
    LOCK_RUNTIME();
    device_limits[deviceId][0] = device_limits[deviceId][1] = 0;
    return ACL_SUCCESS;
}

aclError aclrtGetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t *value) {
    ENTER_RUNTIME();
    TRY(require_kind(type));
    REQUIRE(value);
    LOCK_RUNTIME();
    Stream *found = NULL;
    TRY(stream_find(stream, &found));
    *value = stream_limit(found, type);
    return ACL_SUCCESS;
}

aclError aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t value) {
    ENTER_RUNTIME();
    TRY(require_limit(type, value));
    LOCK_RUNTIME();
    Stream *found = NULL;
    TRY(stream_find(stream, &found));
    found->core_limits[type] = value;
    return ACL_SUCCESS;
}

aclError aclrtResetStreamResLimit(aclrtStream stream) {
    ENTER_RUNTIME();
    LOCK_RUNTIME();
    Stream *found = NULL;
    TRY(stream_find(stream, &found));
    found->core_limits[0] = found->core_limits[1] = 0;
    return ACL_SUCCESS;
}

static Status use_stream(aclrtStream stream, bool is_used) {
    LOCK_RUNTIME();
    Stream *found = NULL;
    TRY(stream_find(stream, &found));
    if (is_used || used_stream == found->handle) {
        used_stream = is_used ? found->handle : NULL;
    }
    return ACL_SUCCESS;
}

aclError aclrtUseStreamResInCurrentThread(aclrtStream stream) {
    ENTER_RUNTIME();
    return use_stream(stream, true);
}

aclError aclrtUnuseStreamResInCurrentThread(aclrtStream stream) {
    ENTER_RUNTIME();
    return use_stream(stream, false);
}

aclError aclrtGetResInCurrentThread(aclrtDevResLimitType type, uint32_t *value) {
    ENTER_RUNTIME();
    TRY(require_kind(type));
    REQUIRE(value);
    int device = 0;
    TRY(device_current(&device));
    LOCK_RUNTIME();
    /* Streams end under the runtime's lock, so this one stays. */
    handles_lock();
    const Stream *stream = (const Stream *)handle_find(used_stream);
    handles_unlock();
    *value = stream != NULL ? stream_limit(stream, type) : device_limit(device, type);
    return ACL_SUCCESS;
}
