/* The CPUs on which the library's threads may run.
 *
 * Told to bind its threads, OpenMP pins the program's main thread to one place. That is no limit on
 * the process, as taskset's is, so the library looks past it. */
#pragma once

#include <pthread.h>

/* How many CPUs the calling thread has, or had before OpenMP pinned it. */
int affinity_measure(void);

/* Gives a new thread the CPUs that were measured, if it may have inherited such a pin. */
void affinity_unpin(pthread_t thread);
