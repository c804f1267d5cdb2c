#include "exec/start_up.h"

#include "exec/custom/registry.h"
#include "runtime/config_file.h"
#include "runtime/context.h"
#include "runtime/entry.h"
#include "runtime/lifetime.h"
#include "runtime/state.h"

static atomic_bool allows_early;

static Status start(const char *config_path, bool is_early) {
    int default_device = NO_DEVICE;
    if (runtime_phase != PHASE_RUNNING || runtime_awaits_init()) {
        TRY(config_file_read(config_path, &default_device));
        TRY(devices_refresh());
        if (default_device != NO_DEVICE) {
            TRY(device_require(default_device, "configPath's default_device"));
        }
    }
    if (runtime_phase != PHASE_RUNNING) {
        TRY(custom_load_listed_libraries());
    }
    return runtime_start(default_device, is_early);
}

Status start_up(const char *config_path) {
    return start(config_path, false);
}

void start_up_allow_early(void) {
    allows_early = true;
}

Status enter_early_call(const char *name) {
    TRY(enter_call(name));
    if (runtime_phase == PHASE_NEW && allows_early) {
        TRY(start(NULL, true));
    }
    return runtime_require_up();
}
