/* The instruction sets that kernels are built for, and which of them this CPU runs. */
#pragma once

#include <stdbool.h>

/* Slowest first within an architecture. */
typedef enum Isa { ISA_GENERIC, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT } Isa;

const char *isa_name(Isa isa);
bool isa_usable(Isa isa);
