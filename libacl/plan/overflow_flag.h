/* The flag in which older chips record an overflow, as the steps that read and clear it see it. */
#pragma once

#include <stdatomic.h>

/* That of the device whose plan this thread is running; null on a chip that has none. */
extern _Thread_local atomic_bool *running_overflow_flag;
