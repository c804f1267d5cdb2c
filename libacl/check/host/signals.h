/* The handlers that turn faults at protected pages into findings, and pass on all others. */
#pragma once

/* None of these needs the lock. */
void signals_start(void);

/* Takes the signals back from a handler that was installed out of our sight. */
void signals_keep(void);

/* Handlers that the modules now loaded install, or have installed, go behind ours. */
void signals_redirect(void);
