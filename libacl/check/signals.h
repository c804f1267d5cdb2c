/* The handlers that turn faults at protected pages into findings, and pass on all others. */
#pragma once

void signals_start(void);
