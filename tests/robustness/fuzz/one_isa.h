/* Forced into the fuzzers' copy of the library, which links the kernels of one instruction set. */
#pragma once

#include "cpu/dispatch.h"

#undef KERNELS
#define KERNELS(Type, name)              \
    __extension__({                      \
        extern const Type name##_fuzzed; \
        &name##_fuzzed;                  \
    })

/* Where the instruction set has no bfloat16 entries, the linker gives their names to f32's. */
#define EACH_MICROKERNEL(f) f(bf16_fuzzed) FOR_EVERY_ISA(f, fuzzed) f(bf16_subnormal_fuzzed)
