/* Sends other modules' calls of a function to one of ours, with no preloading. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Redirection {
    const char *name;
    void (*original)(void), (*replacement)(void);

    /* Null, or a part of the paths of the only modules to change. These may define the function. */
    const char *modules;
} Redirection;

#define REDIRECT(function, replacement) \
    {#function, (void (*)(void))(function), (void (*)(void))(replacement), NULL}

/* A client's adapter has a copy of its own. */
#pragma GCC visibility push(hidden)

/* Whether a module was loaded since this last said so. Neither call needs the checker's lock. */
bool imports_have_changed(void);

/* In every module now loaded but this one. Calls inside the C library stay as they are. */
void imports_redirect(const Redirection *redirections, size_t count);

#pragma GCC visibility pop
