/* The instruction sets that kernels are built for, and what this CPU has. */
#pragma once

#include <stdbool.h>

/* Slowest first within an architecture. */
typedef enum Isa { ISA_GENERIC, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT } Isa;

/* What tells apart CPUs that run the same instruction set. */
typedef enum CpuFeature {
    CPU_AVX512_BF16 = 1 << 0,
    CPU_VENDOR_AMD = 1 << 1,
} CpuFeature;

typedef unsigned CpuFeatures;

bool cpu_has_all(CpuFeatures features);

const char *isa_name(Isa isa);
bool isa_usable(Isa isa);

/* The one whose kernels run. The settings choose it, before any operator is planned. */
extern Isa selected_isa;

/* Whether a core writes faster past the caches. A large sum then takes 0.7 times as long on Ice
 * Lake, but 1.3 times on Skylake servers, where such stores hold the buffers that loads need. */
bool cpu_gains_from_streaming(void);
