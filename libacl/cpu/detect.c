#include "cpu/detect.h"

#include "cpu/product_features.h"

#include <stdatomic.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

Isa selected_isa;

const char *isa_name(Isa isa) {
    static const char *const names[ISA_COUNT] = {"generic", "avx2", "avx512", "neon"};
    return names[isa];
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

#if defined(__x86_64__)
/* The registers that the system saves for a thread, as bits of XCR0. */
enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xE6, SAVES_TILES = 0x60000 };

static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

/* Not __builtin_cpu_supports, which in GCC 12 finds nothing unless the vendor is Intel or AMD. */
static Isa best_x86_isa(void) {
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
        !has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) {
        return ISA_GENERIC;
    }
    unsigned saved = saved_registers();
    if (!has_all(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
        !has_all(ebx, bit_AVX2)) {
        return ISA_GENERIC;
    }
    bool has_avx512 = has_all(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    return has_avx512 && has_all(saved, SAVES_ZMM) ? ISA_AVX512 : ISA_AVX2;
}

/* A hypervisor may pass on the instructions' bits and hide the palette. ldtilecfg would fault. */
static CpuFeatures amx_features(void) {
    enum { BF16 = 1 << 22, TILE = 1 << 24, INT8 = 1 << 25, PALETTE_LEAF = 0x1D };
    unsigned eax, ebx, ecx, edx, bits;
    if (!isa_usable(ISA_AVX512) || !has_all(saved_registers(), SAVES_TILES) ||
        !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &bits) || !has_all(bits, TILE) ||
        !__get_cpuid_count(PALETTE_LEAF, 1, &eax, &ebx, &ecx, &edx)) {
        return 0;
    }
    unsigned row_bytes = ebx & 0xFFFF, tiles = ebx >> 16, rows = ecx & 0xFFFF;
    if (row_bytes < 64 || tiles < 8 || rows < 16) {
        return 0;
    }
    return (has_all(bits, BF16) ? CPU_AMX_BF16 : 0) | (has_all(bits, INT8) ? CPU_AMX_INT8 : 0);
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
    case ISA_AVX512:
        return isa <= best_x86_isa();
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

static CpuFeatures detect_features(void) {
    CpuFeatures features = 0;
#if defined(__x86_64__)
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    if (__get_cpuid(0, &eax, &ebx, &ecx, &edx) && ebx == signature_AMD_ebx) {
        features |= CPU_VENDOR_AMD;
    }
    if (isa_usable(ISA_AVX512) && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) &&
        has_all(eax, bit_AVX512BF16)) {
        features |= CPU_AVX512_BF16;
    }
    if (isa_usable(ISA_AVX2) && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) &&
        has_all(eax, bit_AVXVNNI)) {
        features |= CPU_AVX_VNNI;
    }
    if (isa_usable(ISA_AVX512) && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) &&
        has_all(ecx, bit_AVX512VNNI)) {
        features |= CPU_AVX512_VNNI;
    }
    features |= amx_features();
#elif defined(__aarch64__)
    enum { I8MM = 1 << 13, BF16 = 1 << 14 }; /* of AT_HWCAP2, which older headers lack */
    if (has_all((unsigned)getauxval(AT_HWCAP), HWCAP_ASIMDDP)) {
        features |= CPU_NEON_DOT;
    }
    unsigned more = (unsigned)getauxval(AT_HWCAP2);
    features |=
        (has_all(more, I8MM) ? CPU_NEON_I8MM : 0) | (has_all(more, BF16) ? CPU_NEON_BF16 : 0);
#endif
    return features;
}

/* Kept, because in a virtual machine each cpuid takes microseconds. */
bool cpu_has_all(CpuFeatures features) {
    enum { DETECTED = 1 << 30 };
    static atomic_uint kept;
    CpuFeatures found = atomic_load_explicit(&kept, memory_order_relaxed);
    if (found == 0) {
        found = detect_features() | DETECTED;
        atomic_store_explicit(&kept, found, memory_order_relaxed);
    }
    return has_all(found, features);
}

bool cpu_request(CpuFeatures features) {
#if defined(__x86_64__)
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    if ((features & (CPU_AMX_BF16 | CPU_AMX_INT8)) != 0) {
        return syscall(SYS_arch_prctl, (long)REQUEST_PERMISSION, (long)TILE_DATA) == 0;
    }
#endif
    (void)features;
    return true;
}
