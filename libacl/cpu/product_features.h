/* The CpuFeatures that only microkernels ask for. They follow those of cpu/detect.h. */
#pragma once

#include <stdbool.h>

enum {
    CPU_AVX_VNNI = 1 << 8,
    CPU_AVX512_VNNI = 1 << 9,
    CPU_NEON_DOT = 1 << 10,
    CPU_NONE_SUCH = 1 << 11, /* no CPU has it, so what prefers it runs only when forced */
    CPU_AMX_BF16 = 1 << 12,
    CPU_AMX_INT8 = 1 << 13,
    CPU_NEON_I8MM = 1 << 14,
    CPU_NEON_BF16 = 1 << 15,
};

/* Asks the system for those of the features that a process may use only after asking: AMX's. The
 * leave holds for all threads, and after a fork. It enlarges signal frames, so it is refused if a
 * thread's alternate signal stack is too small, and once it is given such a stack is refused. */
bool cpu_request(unsigned features);
