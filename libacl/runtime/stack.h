/* The calling thread's stack, which the host may have made small. */
#pragma once

#include <stdbool.h>

/* False on a coroutine's own stack too, whose size cannot be known. */
bool stack_has_room_for_kernels(void);
