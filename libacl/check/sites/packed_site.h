/* A call site in a form that another process can read. */
#pragma once

#include "check/sites/site.h"

/* The user's innermost frames, as many as fit. Zeroed, it is "not known". */
typedef struct PackedSite {
    uint8_t is_python, is_forward; /* the call that a step of a backward pass derives */
    char frames[190];
} PackedSite;

void site_pack(CallSite site, PackedSite *packed);

/* `packed` may hold anything. */
CallSite site_unpack(const PackedSite *packed);
