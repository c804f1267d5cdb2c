/* Sends other modules' calls of a C library function to one of ours, with no preloading. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Redirection {
    const char *name;
    void (*original)(void), (*replacement)(void);
} Redirection;

#define REDIRECT(function, replacement) \
    {#function, (void (*)(void))(function), (void (*)(void))(replacement)}

/* Whether a module was loaded since this last said so. Neither call needs the checker's lock. */
bool imports_have_changed(void);

/* In every module now loaded but this one. Calls inside the C library stay as they are. */
void imports_redirect(const Redirection *redirections, size_t count);
