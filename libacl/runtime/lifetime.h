/* Starting and stopping the runtime. */
#pragma once

#include "base/status.h"

/* `default_device` is as for device_set_default. After an early start the runtime awaits aclInit,
 * whose own start then succeeds too. */
Status runtime_start(int default_device, bool is_early);
bool runtime_awaits_init(void);

Status runtime_stop(void);
