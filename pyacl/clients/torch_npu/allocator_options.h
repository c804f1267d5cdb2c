#pragma once

#pragma GCC visibility push(hidden)

/* Before the wheel's constructors run, and after. */
void allocator_options_hide(void);
void allocator_options_restore(void);

#pragma GCC visibility pop
