/* How much memory this process holds on each device, and when its streams ran work. */
#pragma once

#include <stddef.h>

/* Between these, the user's other processes can read the figures, if the system allows it. Each
 * needs the runtime's lock and the allocations', and a time with no allocation. */
void usage_publish(void);
void usage_withdraw(void);

/* Under the allocations' lock. */
void usage_set_memory(int device, size_t bytes);

/* The rest need the runtime's lock. Work on several streams may overlap. */
void usage_begin_work(int device);
void usage_end_work(int device);

/* The share of the last second in which some work ran. */
int usage_busy_percent(int device);
