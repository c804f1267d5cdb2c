/* Starting and stopping the runtime. */
#pragma once

#include "base/status.h"

/* `default_device` is as for device_set_default. */
Status runtime_start(int default_device);
Status runtime_stop(void);
