/* The one setting that a program may change at any time. Plans read it; kernels do not. */
#pragma once

#include <stdatomic.h>

/* See ACL_OPT_STRONG_CONSISTENCY. */
extern atomic_bool strong_consistency;
