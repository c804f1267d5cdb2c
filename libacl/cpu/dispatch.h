/* Kernel files are compiled once for each instruction set, and export tables of functions under
 * names that end in that set's name. Nothing else lists them: the linker finds what is used. */
#pragma once

#include "cpu/detect.h"

#include <stddef.h>
#include <stdint.h>

#define PASTE_(a, b) a##_##b
#define PASTE(a, b) PASTE_(a, b)

/* In a kernel file: `const Type PER_ISA(name) = {...};` */
#define PER_ISA(name) PASTE(name, KERNEL_ISA)

/* Elsewhere: a pointer to that table for the instruction set in use. */
#if defined(__x86_64__)
#define KERNELS(Type, name)                                                                      \
    __extension__({                                                                              \
        extern const Type name##_generic, name##_avx2, name##_avx512;                            \
        Isa isa_ = selected_isa;                                                                 \
        isa_ == ISA_AVX512 ? &name##_avx512 : isa_ == ISA_AVX2 ? &name##_avx2 : &name##_generic; \
    })
#elif defined(__aarch64__)
#define KERNELS(Type, name)                                        \
    __extension__({                                                \
        extern const Type name##_generic, name##_neon;             \
        selected_isa == ISA_NEON ? &name##_neon : &name##_generic; \
    })
#else
#define KERNELS(Type, name)               \
    __extension__({                       \
        extern const Type name##_generic; \
        &name##_generic;                  \
    })
#endif
