/* The devices' part of settings.h, which may change for as long as the runtime is down. */
#pragma once

#include "base/status.h"

/* Reads the devices' variables again. One thread at a time may call it. */
Status settings_reload_devices(void);

/* PYACL_DEVICE_COUNT: the devices before ASCEND_RT_VISIBLE_DEVICES hides any. */
int settings_installed_devices(void);
