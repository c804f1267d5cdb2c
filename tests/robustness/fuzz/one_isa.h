/* Forced into the fuzzers' copy of the library, which links the kernels of one instruction set. */
#pragma once

#include "cpu/dispatch.h"

#undef KERNELS
#define KERNELS(Type, name)              \
    __extension__({                      \
        extern const Type name##_fuzzed; \
        &name##_fuzzed;                  \
    })
