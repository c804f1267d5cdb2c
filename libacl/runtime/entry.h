/* What every exported function does first. */
#pragma once

#include "base/status.h"

/* Names the call for messages, loads the settings, and refuses a forked child. */
Status enter_call(const char *name);

/* The same, and refuses before aclInit and after aclFinalize. */
Status enter_runtime_call(const char *name);

#define ENTER() TRY(enter_call(__func__))
#define ENTER_RUNTIME() TRY(enter_runtime_call(__func__))

/* For parameters of the runtime's calls that must not be null. */
#define REQUIRE(pointer)                                                                     \
    do {                                                                                     \
        if ((pointer) == NULL) {                                                             \
            return FAIL(ACL_ERROR_INVALID_PARAM, #pointer " is null; pass a valid address"); \
        }                                                                                    \
    } while (0)
