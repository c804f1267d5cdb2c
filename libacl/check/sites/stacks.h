/* What a CallSite names. Under the sites' lock. */
#pragma once

#include "check/sites/native_stack.h"
#include "check/sites/python_stack.h"

/* Compared as bytes, so it has no padding. */
typedef struct Stacks {
    NativeStack native;
    PythonStack python;
} Stacks;

static inline Interned stacks_intern(const Stacks *stacks) {
    return stacks->native.count + stacks->python.count > 0 ? intern(stacks, sizeof *stacks) : 0;
}

static inline const Stacks *stacks_of(Interned site) {
    static const Stacks unknown;
    return site != 0 ? interned_bytes(site) : &unknown;
}
