/* File descriptors that other processes watch, and so must end with this process. A forked child
 * would keep them open, so it starts with them closed. */
#pragma once

/* Makes `call`, which opens a descriptor without blocking, and gives that; or -1, with errno. */
#define OWN_DESCRIPTOR(call) (descriptors_hold_forks(), descriptors_add_and_allow_forks(call))

/* Closes such a descriptor, and keeps errno. -1 is harmless. */
void descriptor_close(int file);

/* For the macro. */
void descriptors_hold_forks(void);
int descriptors_add_and_allow_forks(int file);
