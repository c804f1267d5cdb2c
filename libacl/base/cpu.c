#include "base/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

const char *isa_name(Isa isa) {
    static const char *const names[ISA_COUNT] = {"generic", "avx2", "avx512", "neon"};
    return names[isa];
}

#if defined(__x86_64__)
/* Older Clang does not know "f16c" as a name for __builtin_cpu_supports. */
static bool has_f16c(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}
#endif

bool isa_usable(Isa isa) {
    switch (isa) {
    case ISA_GENERIC:
#if defined(__aarch64__)
    case ISA_NEON:
#endif
        return true;
#if defined(__x86_64__)
    case ISA_AVX2:
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    case ISA_AVX512:
        return isa_usable(ISA_AVX2) && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl");
#endif
    default:
        return false;
    }
}

bool cpu_gains_from_streaming(void) {
#if defined(__x86_64__)
    return !__builtin_cpu_is("skylake-avx512") && !__builtin_cpu_is("cascadelake") &&
           !__builtin_cpu_is("cooperlake");
#else
    return true;
#endif
}

bool cpu_gains_from_pairs(void) {
#if defined(__x86_64__)
    return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}
