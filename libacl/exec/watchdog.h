/* Keeps failed collectives from a framework's watchdog: see pyaclGuardWatchdog. */
#pragma once

#include <stdbool.h>

void watchdog_guard_set(const char *library_name, const char *notice);

/* The code at `caller` asks for a communicator's error. True if it must be told of none. */
bool watchdog_asks(const void *caller, bool has_error);

/* This thread queries an event. True if that is the second half of the watchdog's question. */
bool watchdog_queries(void);
