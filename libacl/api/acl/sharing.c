/* Sharing memory and events between processes. */
#include "acl/acl_rt.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/event.h"
#include "runtime/shared_memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TOKEN_DIGITS = 16, KEY_BYTES = 65, MOST_PIDS = 1 << 16 };

static const char KEY_PREFIX[] = "pyacl-memory-", EVENT_PREFIX[] = "pyacl-event-";

/* A token, and how a message names the argument that it came from. */
typedef struct Given {
    Token token;
    char named[96];
} Given;

/* Clients compare whole buffers, so the rest is cleared. */
static void write_token(const char *prefix, Token token, char *text, size_t size) {
    memset(text, 0, size);
    snprintf(text, size, "%s%0*" PRIx64, prefix, TOKEN_DIGITS, token);
}

static Status read_token(const char *prefix, const char *text, const char *argument,
                         const char *source, Given *given) {
    snprintf(given->named, sizeof given->named, "%s (\"%.64s\")", argument, text);
    const char *digits = strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : "";
    if (strspn(digits, "0123456789abcdef") != TOKEN_DIGITS || digits[TOKEN_DIGITS] != '\0') {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID, "%s is damaged, or is not from %s; pass all of one",
                    given->named, source);
    }
    given->token = strtoull(digits, NULL, 16);
    return ACL_SUCCESS;
}

static Status read_key(const char *key, Given *given) {
    REQUIRE(key);
    return read_token(KEY_PREFIX, key, "key", "aclrtIpcMemGetExportKey", given);
}

static Given read_shareable_handle(uint64_t shareableHandle) {
    Given given = {.token = shareableHandle};
    snprintf(given.named, sizeof given.named, "shareableHandle (%" PRIu64 ")", shareableHandle);
    return given;
}

static Status require_export_flags(uint64_t flags, const char *the_flag) {
    return flags <= 1 ? ACL_SUCCESS
                      : FAIL(ACL_ERROR_INVALID_PARAM, "flags is %" PRIu64 "; pass 0 or %s", flags,
                             the_flag);
}

static Status allow(const Given *given, OfferKind kind, const int32_t *pid, size_t pidNum) {
    REQUIRE(pid);
    if (pidNum == 0 || pidNum > MOST_PIDS) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "pidNum is %zu; pass from 1 to %d", pidNum, MOST_PIDS);
    }
    for (size_t i = 0; i < pidNum; i++) {
        if (pid[i] <= 0) {
            return FAIL(ACL_ERROR_INVALID_PARAM,
                        "pid[%zu] is %" PRId32 "; pass what aclrtDeviceGetBareTgid gave there", i,
                        pid[i]);
        }
    }
    return offer_allow(given->token, kind, given->named, pid, pidNum);
}

aclError aclrtDeviceGetBareTgid(int32_t *pid) {
    ENTER_RUNTIME();
    REQUIRE(pid);
    *pid = getpid();
    return ACL_SUCCESS;
}

/* Memory from aclrtMalloc */

aclError aclrtIpcMemGetExportKey(void *devPtr, size_t size, char *key, size_t len, uint64_t flags) {
    ENTER_RUNTIME();
    REQUIRE(devPtr);
    REQUIRE(key);
    if (size == 0) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "size is 0; export at least 1 byte");
    }
    if (len < sizeof KEY_PREFIX + TOKEN_DIGITS) {
        return FAIL(ACL_ERROR_INVALID_PARAM, "len is %zu; give key room for %d bytes", len,
                    KEY_BYTES);
    }
    TRY(require_export_flags(flags, "ACL_RT_IPC_MEM_EXPORT_FLAG_DISABLE_PID_VALIDATION"));
    Token token = 0;
    TRY(memory_export(devPtr, size, flags == 0, &token));
    write_token(KEY_PREFIX, token, key, len < KEY_BYTES ? len : KEY_BYTES);
    return ACL_SUCCESS;
}

aclError aclrtIpcMemSetImportPid(const char *key, const int32_t *pid, size_t pidNum) {
    ENTER_RUNTIME();
    Given given;
    TRY(read_key(key, &given));
    return allow(&given, OFFER_MEMORY, pid, pidNum);
}

aclError aclrtIpcMemImportByKey(void **devPtr, const char *key, uint64_t flags) {
    ENTER_RUNTIME();
    (void)flags;
    REQUIRE(devPtr);
    Given given;
    TRY(read_key(key, &given));
    int device = 0;
    TRY(device_current(&device));
    return memory_import(given.token, given.named, device, context_chosen(), devPtr);
}

aclError aclrtIpcMemClose(const char *key) {
    ENTER_RUNTIME();
    Given given;
    TRY(read_key(key, &given));
    return memory_close(given.token, given.named);
}

/* Physical memory */

aclError aclrtMemExportToShareableHandle(aclrtDrvMemHandle handle, aclrtMemHandleType handleType,
                                         uint64_t flags, uint64_t *shareableHandle) {
    ENTER_RUNTIME();
    (void)handleType;
    REQUIRE(handle);
    REQUIRE(shareableHandle);
    TRY(require_export_flags(flags, "ACL_RT_VMM_EXPORT_FLAG_DISABLE_PID_VALIDATION"));
    return physical_export(handle, flags == 0, shareableHandle);
}

aclError aclrtMemSetPidToShareableHandle(uint64_t shareableHandle, const int32_t *pid,
                                         size_t pidNum) {
    ENTER_RUNTIME();
    Given given = read_shareable_handle(shareableHandle);
    return allow(&given, OFFER_PHYSICAL, pid, pidNum);
}

aclError aclrtMemImportFromShareableHandle(uint64_t shareableHandle, int32_t deviceId,
                                           aclrtDrvMemHandle *handle) {
    ENTER_RUNTIME();
    REQUIRE(handle);
    TRY(device_require(deviceId, "deviceId"));
    int current = 0;
    TRY(device_current(&current));
    Given given = read_shareable_handle(shareableHandle);
    /* Another device's memory must not go when this thread's context does. */
    return physical_import(given.token, given.named, deviceId,
                           deviceId == current ? context_chosen() : NULL, handle);
}

/* Events */

aclError aclrtIpcGetEventHandle(aclrtEvent event, aclrtIpcEventHandle *handle) {
    ENTER_RUNTIME();
    REQUIRE(handle);
    Token token = 0;
    TRY(event_export(event, &token));
    write_token(EVENT_PREFIX, token, handle->reserved, sizeof handle->reserved);
    return ACL_SUCCESS;
}

aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent *event) {
    ENTER_RUNTIME();
    REQUIRE(event);
    handle.reserved[sizeof handle.reserved - 1] = '\0';
    Given given;
    TRY(read_token(EVENT_PREFIX, handle.reserved, "handle", "aclrtIpcGetEventHandle", &given));
    return event_import(given.token, given.named, event);
}
