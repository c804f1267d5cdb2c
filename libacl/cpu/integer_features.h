/* The CpuFeatures that only the integer microkernels ask for. They follow those of cpu/detect.h. */
#pragma once

enum {
    CPU_AVX_VNNI = 1 << 8,
    CPU_AVX512_VNNI = 1 << 9,
    CPU_NEON_DOT = 1 << 10,
    CPU_NONE_SUCH = 1 << 11, /* no CPU has it, so what prefers it runs only when forced */
};
