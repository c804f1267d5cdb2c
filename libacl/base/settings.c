#include "base/settings.h"

static const Settings current = {ISA_GENERIC, 1, 1, 1 << 30, "Ascend910B2"};

Status settings_load(void) {
    return ACL_SUCCESS;
}

const Settings *settings(void) {
    return &current;
}
