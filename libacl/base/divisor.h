/* The greatest common divisor of numbers that are not negative. */
#pragma once

#include <stdint.h>

static inline int64_t gcd(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
