/* What a CallSite names. Under the sites' lock. */
#pragma once

#include "check/sites/native_stack.h"
#include "check/sites/python_stack.h"

/* Other sites that led to a call. They have no origins of their own. */
typedef struct Origins {
    Interned step; /* the name of a step of a backward pass */
    Interned forward,
        backward;    /* the call that the step derives, and the one that began the pass */
    Interned replay; /* of the graph that captured the call */
} Origins;

/* Compared as bytes, so it has no padding. */
typedef struct Stacks {
    uint64_t mark; /* tells it from interned text */
    NativeStack native;
    PythonStack python;
    Origins origins;
} Stacks;

#define STACKS_MARK UINT64_C(0xFF00FE00FD00FC00)

static inline Interned stacks_intern(Stacks *stacks) {
    const Origins *origins = &stacks->origins;
    stacks->mark = STACKS_MARK;
    return stacks->native.count + stacks->python.count > 0 || origins->step != 0 ||
                   origins->forward != 0 || origins->backward != 0 || origins->replay != 0
               ? intern(stacks, sizeof *stacks)
               : 0;
}

static inline const Stacks *stacks_of(Interned site) {
    static const Stacks unknown;
    return site != 0 ? interned_bytes(site) : &unknown;
}

/* The site itself, or in a backward pass the origin that has the user's line. */
static inline Interned stacks_telling(Interned site) {
    const Stacks *stacks = stacks_of(site);
    Interned origin =
        stacks->origins.forward != 0 ? stacks->origins.forward : stacks->origins.backward;
    return origin != 0 && !python_stack_has_users(&stacks->python) ? origin : site;
}
