/* What one thread of this machine can do at best. Built with -O3 -march=native. */
#include <stdint.h>
#if defined(__AVX__)
#include <immintrin.h>
#endif
#if defined(__AMX_INT8__)
#include <sys/syscall.h>
#include <unistd.h>
#endif

#if defined(__AVX512F__) && !defined(HOLD_TO_AVX2)
enum { LANES = 16 };
#define STREAM _mm512_stream_ps
#elif defined(__AVX__)
enum { LANES = 8 };
#define STREAM _mm256_stream_ps
#else
enum { LANES = 4 };
#define STREAM(to, x) (*(Vector *)(to) = (x))
#endif

typedef float Vector __attribute__((vector_size(4 * LANES)));

/* Enough independent sums to fill every FMA unit. */
enum { CHAINS = 12 };

/* Gives the floating-point operations that it did. */
double multiply_and_add(int64_t rounds, float *seed) {
    Vector sums[CHAINS], factor = *seed - (Vector){0};
    for (int i = 0; i < CHAINS; i++) {
        sums[i] = factor * (float)i;
    }
    for (int64_t round = 0; round < rounds; round++) {
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) {
            sums[i] = sums[i] * factor + factor;
        }
    }
    for (int i = 0; i < CHAINS; i++) {
        for (int lane = 0; lane < LANES; lane++) {
            *seed += sums[i][lane];
        }
    }
    return 2.0 * (double)rounds * CHAINS * LANES;
}

/* The widest instructions that multiply bytes, and that an exact product can use. */
#if defined(__AVX512VNNI__) && !defined(HOLD_TO_AVX2)
#define ADD_PRODUCTS "vpdpbusd %2, %2, %0"
enum { PRODUCTS = 64 };
#elif defined(__AVXVNNI__)
#define ADD_PRODUCTS "%{vex%} vpdpbusd %2, %2, %0"
enum { PRODUCTS = 32 };
#elif defined(__AVX2__)
#define ADD_PRODUCTS "vpmaddubsw %2, %2, %1\n\tvpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0"
enum { PRODUCTS = 4 * LANES };
#elif defined(__x86_64__)
#define ADD_PRODUCTS "movdqa %x2, %x1\n\tpmaddwd %x1, %x1\n\tpaddd %x1, %x0"
enum { PRODUCTS = 8 };
#elif defined(__ARM_FEATURE_MATMUL_INT8)
#define ADD_PRODUCTS "smmla %0.4s, %2.16b, %2.16b"
enum { PRODUCTS = 32 };
#elif defined(__ARM_FEATURE_DOTPROD)
#define ADD_PRODUCTS "sdot %0.4s, %2.16b, %2.16b"
enum { PRODUCTS = 16 };
#else
#define ADD_PRODUCTS "smull %1.8h, %2.8b, %2.8b\n\tsadalp %0.4s, %1.8h"
enum { PRODUCTS = 8 };
#endif

#if defined(__x86_64__)
#define IN_REGISTER "x"
#else
#define IN_REGISTER "w"
#endif

/* Gives the integer operations that it did. */
double multiply_bytes(int64_t rounds) {
#if defined(__AMX_INT8__) && !defined(HOLD_TO_AVX2)
    if (syscall(SYS_arch_prctl, 0x1023L, 18L) == 0) { /* may this process use the tiles? */
        uint8_t config[64] = {1};
        for (int tile = 0; tile < 8; tile++) {
            config[16 + 2 * tile] = 64;
            config[48 + tile] = 16;
        }
        __asm__ volatile("ldtilecfg %0" : : "m"(config));
        for (int64_t round = 0; round < rounds / 8; round++) {
            _tile_dpbssd(0, 4, 6);
            _tile_dpbssd(1, 4, 7);
            _tile_dpbssd(2, 5, 6);
            _tile_dpbssd(3, 5, 7);
        }
        _tile_release();
        return 2.0 * (double)(rounds / 8) * 32 * 32 * 64;
    }
#endif
    Vector sums[CHAINS] = {0}, spare, bytes = 0.1F - (Vector){0};
    for (int64_t round = 0; round < rounds; round++) {
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) {
            __asm__ volatile(ADD_PRODUCTS
                             : "+" IN_REGISTER(sums[i]), "=&" IN_REGISTER(spare)
                             : IN_REGISTER(bytes));
        }
    }
    return 2.0 * (double)rounds * CHAINS * PRODUCTS;
}

/* These two take multiples of 4 KiB, aligned, and give the bytes that they moved. */

double copy_past_caches(float *to, const float *from, int64_t bytes) {
    for (int64_t at = 0; at < bytes / 4; at += LANES) {
        __builtin_prefetch(from + at + 512);
        STREAM(to + at, *(const Vector *)(from + at));
    }
    return 2.0 * (double)bytes;
}

/* As four streams, which keep more of memory busy than one. */
double read_all(float *sum, const float *from, int64_t bytes) {
    Vector sums[4] = {0};
    for (int64_t at = 0; at < bytes / 16; at += LANES) {
        for (int part = 0; part < 4; part++) {
            __builtin_prefetch(from + part * (bytes / 16) + at + 256);
            sums[part] += *(const Vector *)(from + part * (bytes / 16) + at);
        }
    }
    *(Vector *)sum = sums[0] + sums[1] + sums[2] + sums[3];
    return (double)bytes;
}
