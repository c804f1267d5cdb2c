#include "exec/watchdog.h"

#include "exec/guards.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static Guard guard;
static char guarded_library[NAME_MAX + 1];

/* The last caller that was found in it, since dladdr searches all of a library's symbols. */
static _Atomic(const void *) known_caller;

static _Thread_local bool has_asked;

void watchdog_guard_set(const char *library_name, const char *notice) {
    if (guard.is_on && library_name != NULL && notice != NULL &&
        strcmp(library_name, guarded_library) == 0) {
        return; /* a watchdog may be asking right now */
    }
    guard_set(&guard, NULL);
    known_caller = NULL;
    if (library_name != NULL) {
        snprintf(guarded_library, sizeof guarded_library, "%s", library_name);
        guard_set(&guard, notice);
    }
}

static bool is_guarded(const void *caller) {
    if (caller == known_caller) {
        return true;
    }
    Dl_info place;
    if (dladdr(caller, &place) == 0 || place.dli_fname == NULL) {
        return false;
    }
    const char *slash = strrchr(place.dli_fname, '/');
    if (strcmp(slash != NULL ? slash + 1 : place.dli_fname, guarded_library) != 0) {
        return false;
    }
    known_caller = caller;
    return true;
}

bool watchdog_asks(const void *caller, bool has_error) {
    has_asked = guard.is_on && is_guarded(caller);
    if (has_asked && has_error) {
        guard_say(&guard);
    }
    return has_asked;
}

bool watchdog_queries(void) {
    bool is_watchdog = has_asked;
    has_asked = false;
    return is_watchdog;
}
