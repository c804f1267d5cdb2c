/* The program's view of the message in status.h. */
#pragma once

/* This thread's message, if it has not been taken before, and otherwise null. */
const char *take_message(void);
