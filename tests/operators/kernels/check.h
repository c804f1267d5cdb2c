/* Each test is a function that reports its first failed check and exits. */
#pragma once

#include "cpu/simd/simd.h"

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

static inline void check_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    exit(1);
}

/* Zeros differ by sign, and all NaNs are alike. */
static inline bool same(long double a, long double b) {
    return a == b ? !__builtin_signbit(a) == !__builtin_signbit(b) : a != a && b != b;
}

static inline uint32_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1;
    return (uint32_t)(state >> 32);
}

void test_primitives(void);
void test_kernels(void);
