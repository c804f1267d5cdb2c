/* Writing to files and to standard error from inside the host, without harm to it. */
#pragma once

#include "base/status.h"

#include <signal.h>
#include <sys/types.h>

typedef struct Shield {
    sigset_t mask;
    int cancel_state, error;
} Shield;

Shield shield_raise(void);
void shield_lower(const Shield *shield);

/* Until the enclosing block is left, a write to a broken pipe or past the limit on a file's size
 * fails and does not kill, and the thread cannot be cancelled. errno is then put back. */
#define SHIELD_HOST() \
    __attribute__((cleanup(shield_lower), unused)) const Shield shield_ = shield_raise()

/* Takes the result of an open. If the host has closed a standard stream, its number would send the
 * host's output into the file, so the file gets another. */
int output_adopt(int file);

/* Under a shield. Gives 0 if all was written, or an error's number. */
int output_write_at(int file, off_t offset, const void *bytes, size_t size);

/* Writes to standard error. */
void output_tell(const char *format, ...) PRINTF_LIKE(1);
