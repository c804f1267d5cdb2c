/* Starting and stopping the runtime. */
#pragma once

#include "base/status.h"

Status runtime_start(void);
Status runtime_stop(void);
