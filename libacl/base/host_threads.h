/* What the host's threads are doing, as far as /proc tells. */
#pragma once

#include <stdbool.h>

typedef struct HostThreads {
    int count;          /* without the library's own; 0 if it is not known */
    bool is_any_active; /* it runs, or sleeps for a time that it chose */
} HostThreads;

/* It costs a few system calls for each thread. */
HostThreads host_threads_survey(void);
