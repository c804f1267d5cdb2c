#include "runtime/context.h"

#include "base/alloc.h"
#include "base/output.h"
#include "runtime/memory.h"
#include "settings/settings.h"

typedef struct Device {
    Context *default_context;
    int64_t sets; /* aclrtSetDevice calls not yet undone */
    int contexts;
    uint64_t peers; /* a bit for each device that it has access to */
} Device;

static Device devices[MAX_DEVICES];
static List contexts;
static int default_device = NO_DEVICE;

/* A handle and not a reference, so a thread that ends leaves nothing to clean up. */
static _Thread_local aclrtContext chosen;

Status devices_refresh(void) {
    if (runtime_phase >= PHASE_RUNNING) {
        return ACL_SUCCESS;
    }
    SHIELD_HOST();
    LOCK_RUNTIME();
    return runtime_phase >= PHASE_RUNNING ? ACL_SUCCESS : settings_reload_devices();
}

Status device_require_any(void) {
    TRY(devices_refresh());
    if (settings()->device_count == 0) {
        return FAIL(ACL_ERROR_RT_NO_DEVICE, "%s", settings()->why_no_device);
    }
    return ACL_SUCCESS;
}

Status device_require(int32_t device, const char *argument) {
    TRY(device_require_any());
    if (device < 0 || device >= settings()->device_count) {
        return FAIL(
            ACL_ERROR_RT_INVALID_DEVICEID,
            "%s is %d, but the devices are 0 to %d; make more with pyacl run --devices N, or "
            "PYACL_DEVICE_COUNT",
            argument, device, settings()->device_count - 1);
    }
    return ACL_SUCCESS;
}

aclrtContext context_chosen(void) {
    return chosen;
}

void context_restore(aclrtContext handle) {
    chosen = handle;
}

static Status no_context(void) {
    return FAIL(ACL_ERROR_RT_CONTEXT_NULL,
                "%s; call aclrtSetDevice or aclrtSetCurrentContext on it",
                chosen == NULL ? "this thread has no context, and threads inherit none"
                               : "this thread's context was destroyed");
}

static Status enter_device(int device);

void device_set_default(int device) {
    default_device = device;
}

bool default_device_is_named(void) {
    LOCK_RUNTIME();
    return default_device != NO_DEVICE;
}

Status context_current(Context **context) {
    handles_lock();
    *context = (Context *)handle_find(chosen);
    handles_unlock();
    if (*context == NULL && default_device != NO_DEVICE && runtime_phase == PHASE_RUNNING) {
        TRY(enter_device(default_device));
        *context = devices[default_device].default_context;
    }
    return *context != NULL ? ACL_SUCCESS : no_context();
}

Status context_current_open(Context **context) {
    TRY(context_current(context));
    return (*context)->state == CONTEXT_OPEN ? ACL_SUCCESS : no_context();
}

Status device_current(int *device) {
    LOCK_RUNTIME();
    Context *context = NULL;
    TRY(context_current(&context));
    *device = context->device;
    return ACL_SUCCESS;
}

void device_set_peer_access(int device, int peer, bool is_enabled) {
    LOCK_RUNTIME();
    uint64_t bit = (uint64_t)1 << peer;
    devices[device].peers = is_enabled ? devices[device].peers | bit : devices[device].peers & ~bit;
}

bool device_reaches(int device, int peer) {
    LOCK_RUNTIME();
    return device == peer || (devices[device].peers >> peer & 1) != 0;
}

static Status open_context(int device, bool is_default, Context **context) {
    Context *made = alloc_zeroed(1, sizeof *made);
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&made->object, object_free);
    made->device = device;
    made->is_default = is_default;
    TRY(handle_publish(&made->object, HANDLE_CONTEXT, &made->handle));
    Status status = stream_open(made->handle, device, true, &made->default_stream);
    if (status != ACL_SUCCESS) {
        handle_destroy(made->handle, HANDLE_CONTEXT, "context");
        return status;
    }
    list_add(&contexts, &made->link);
    devices[device].contexts++;
    *context = made;
    return ACL_SUCCESS;
}

Link *contexts_first(void) {
    return contexts.first;
}

void context_begin_closing(Context *context) {
    Device *device = &devices[context->device];
    if (device->default_context == context) {
        device->default_context = NULL;
        device->sets = 0;
    }
    context->state = CONTEXT_CLOSING;
}

void context_finish_closing(Context *context) {
    Device *device = &devices[context->device];
    context->state = CONTEXT_CLOSED;
    list_remove(&contexts, &context->link);
    handle_destroy(context->handle, HANDLE_CONTEXT, "context");
    if (--device->contexts == 0) {
        device->peers = 0;
        memory_free_on_device(context->device);
    } else if (context->is_default) {
        memory_free_owned_by(context->handle);
    }
}

bool device_has_default_context(int32_t device) {
    LOCK_RUNTIME();
    return devices[device].default_context != NULL;
}

static Status enter_device(int device) {
    if (devices[device].default_context == NULL) {
        TRY(runtime_require_running());
        TRY(open_context(device, true, &devices[device].default_context));
    }
    devices[device].sets++;
    chosen = devices[device].default_context->handle;
    return ACL_SUCCESS;
}

Status device_set(int32_t device) {
    TRY(device_require(device, "deviceId"));
    LOCK_RUNTIME();
    return enter_device(device);
}

Context *device_unset(int32_t device) {
    if (devices[device].sets > 1) {
        devices[device].sets--;
        return NULL;
    }
    return devices[device].default_context;
}

Status context_create(int32_t device, aclrtContext *handle) {
    TRY(device_require(device, "deviceId"));
    LOCK_RUNTIME();
    Context *context = NULL;
    TRY(runtime_require_running());
    TRY(open_context(device, false, &context));
    *handle = chosen = context->handle;
    return ACL_SUCCESS;
}

Status context_choose(aclrtContext handle) {
    LOCK_RUNTIME();
    Object *object = NULL;
    TRY(runtime_find(handle, HANDLE_CONTEXT, "context", &object));
    chosen = handle;
    return ACL_SUCCESS;
}

/* Streams as a thread names them */

Status stream_create(aclrtStream *handle) {
    LOCK_RUNTIME();
    Context *context = NULL;
    Stream *stream = NULL;
    TRY(runtime_require_running());
    TRY(context_current_open(&context));
    TRY(stream_open(context->handle, context->device, false, &stream));
    *handle = stream->handle;
    return ACL_SUCCESS;
}

Status stream_find(aclrtStream handle, Stream **stream) {
    if (handle == NULL) {
        Context *context = NULL;
        TRY(context_current_open(&context));
        *stream = context->default_stream;
        return ACL_SUCCESS;
    }
    Object *object = NULL;
    TRY(runtime_find(handle, HANDLE_STREAM, "stream", &object));
    *stream = (Stream *)object;
    return ACL_SUCCESS;
}

Status stream_find_own(aclrtStream handle, Stream **stream) {
    TRY(stream_find(handle, stream));
    if ((*stream)->context == chosen) {
        return ACL_SUCCESS;
    }
    Context *context = NULL;
    TRY(context_current(&context));
    return FAIL(ACL_ERROR_RT_STREAM_CONTEXT,
                "stream (%p) belongs to context %p on device %d, but this thread's context is %p "
                "on device %d; switch with aclrtSetDevice or aclrtSetCurrentContext",
                handle, (*stream)->context, (*stream)->device, context->handle, context->device);
}
