/* For a process with threads. Its child has their memory and not them, which looks like leaks. */
#pragma once

#include <unistd.h>

static int is_child;

int __lsan_is_turned_off(void) { // NOLINT: the leak sanitizer asks this
    return is_child;
}

static pid_t fork_among_threads(void) {
    pid_t child = fork();
    is_child = child == 0;
    return child;
}
