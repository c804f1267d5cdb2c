/* The host may have changed its thread's rounding, flushed subnormals or unmasked exceptions.
 * Results must not depend on which thread computes them, so the library works in IEEE 754's default
 * mode.
 *
 * The compiler knows nothing of the mode, so the arithmetic must be in the functions called. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
enum { FLOAT_DEFAULT_MODE = 0x1F80, FLOAT_STICKY_FLAGS = 0x3F };

static inline uint64_t float_mode_read(void) {
    return __builtin_ia32_stmxcsr();
}

static inline void float_mode_write(uint64_t mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#else
enum { FLOAT_DEFAULT_MODE = 0, FLOAT_STICKY_FLAGS = 0 };

static inline uint64_t float_mode_read(void) {
    uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void float_mode_write(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#endif

/* Gives the mode to go back to, or the default if nothing was changed. */
static inline uint64_t float_mode_enter(void) {
    uint64_t mode = float_mode_read();
    if ((mode & ~(uint64_t)FLOAT_STICKY_FLAGS) == FLOAT_DEFAULT_MODE) {
        return FLOAT_DEFAULT_MODE;
    }
    float_mode_write(FLOAT_DEFAULT_MODE);
    return mode;
}

static inline void float_mode_leave(const uint64_t *mode) {
    if (*mode != FLOAT_DEFAULT_MODE) {
        float_mode_write(*mode);
    }
}

/* Until the enclosing block is left. */
#define IN_DEFAULT_FLOAT_MODE()                                                     \
    __attribute__((cleanup(float_mode_leave), unused)) const uint64_t hosts_mode_ = \
        float_mode_enter()
