/* What one thread of this machine can do at best. Built with -O3 -march=native. */
#include <stdint.h>
#if defined(__AVX__)
#include <immintrin.h>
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
