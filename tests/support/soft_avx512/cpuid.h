/* For cpu/detect.c: the answers of the modelled CPU, and of a system that supports it. */
#pragma once
#pragma GCC system_header

#include_next <cpuid.h>

#include "model_cpu.h"

#include <unistd.h>

static inline int model_cpuid(unsigned leaf, unsigned part, unsigned *eax, unsigned *ebx,
                              unsigned *ecx, unsigned *edx) {
    *eax = *ebx = *ecx = *edx = 0;
    if (leaf == 0) {
        *ebx = model_has(MODEL_AMD) ? signature_AMD_ebx : signature_INTEL_ebx;
    } else if (leaf == 7 && part == 0) {
        __get_cpuid_count(leaf, part, eax, ebx, ecx, edx); /* the model needs the real AVX2 */
        *ebx |= bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
        *ecx = model_has(MODEL_VNNI) ? bit_AVX512VNNI : 0;
        *edx = model_has(MODEL_AMX) ? bit_AMX_TILE | bit_AMX_BF16 | bit_AMX_INT8 : 0;
    } else if (leaf == 7 && part == 1) {
        *eax = model_has(MODEL_BF16) ? bit_AVX512BF16 : 0;
    } else if (leaf == 0x1D) { /* 8 tiles, of 16 rows of 64 bytes */
        *ebx = 8 << 16 | 64;
        *ecx = 16;
    } else {
        return __get_cpuid_count(leaf, part, eax, ebx, ecx, edx);
    }
    return 1;
}

#define __get_cpuid(leaf, ...) model_cpuid(leaf, 0, __VA_ARGS__)
#define __get_cpuid_count model_cpuid

/* The system saves every kind of register, and gives leave to use the tiles. */
__asm__(".macro xgetbv\n\tmovl $0x600E7, %eax\n\tmovl $0, %edx\n.endm");
#define syscall(...) 0
