#include "api/entry.h"

#include "base/settings.h"
#include "runtime/state.h"

Status enter_call(const char *name) {
    set_current_call(name);
    if (runtime_phase == PHASE_FORKED) {
        return FAIL(ACL_ERROR_RT_CONTEXT_NULL,
                    "this process was forked after aclInit, and the runtime stayed in its parent; "
                    "fork before aclInit, or start the process with exec (\"spawn\" in Python)");
    }
    return settings_load();
}

Status enter_runtime_call(const char *name) {
    TRY(enter_call(name));
    return runtime_require_up();
}

const char *aclGetRecentErrMsg(void) {
    return recent_message();
}
