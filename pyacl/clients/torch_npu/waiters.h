/* The parts of libms_tools_ext.so that pool_blocks.py starts after pool_blocks.c. Each takes the
 * wheel's library, as dlopen gives it, and says false if that is not as expected. */
#pragma once

#include <stdbool.h>

#pragma GCC visibility push(default)

bool pyacl_private_follow_pinned_pool(void *wheel);

/* Both pools must be followed first, or their reuse of blocks would be taken for races. */
bool pyacl_private_follow_waits(void *wheel);

/* This thread's next `count` waits are the wheel's own, though their stacks do not show it. */
void pyacl_private_expect_own_waits(int count);

#pragma GCC visibility pop
