#include "api/entry.h"

#include "base/settings.h"

Status enter_call(const char *name) {
    set_current_call(name);
    return settings_load();
}

const char *aclGetRecentErrMsg(void) {
    return recent_message();
}
