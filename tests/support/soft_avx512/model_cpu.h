/* What the CPU that MODEL_CPU names has, besides AVX-512 F, BW, DQ and VL. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MODEL_BASE = 1, MODEL_VNNI = 2, MODEL_BF16 = 4, MODEL_AMX = 8, MODEL_AMD = 16 };

static __attribute__((noinline, unused)) unsigned model_features(void) {
    const char *name = getenv("MODEL_CPU");
    if (name == NULL || strcmp(name, "zen4") == 0) {
        return MODEL_BASE | MODEL_VNNI | MODEL_BF16 | MODEL_AMD;
    }
    if (strcmp(name, "sapphirerapids") == 0) {
        return MODEL_BASE | MODEL_VNNI | MODEL_BF16 | MODEL_AMX;
    }
    if (strcmp(name, "icelake") == 0) {
        return MODEL_BASE | MODEL_VNNI;
    }
    if (strcmp(name, "skylake") == 0) {
        return MODEL_BASE;
    }
    fprintf(stderr, "MODEL_CPU is \"%s\"; use skylake, icelake, sapphirerapids or zen4\n", name);
    exit(2);
}

static inline bool model_has(unsigned feature) {
    static atomic_uint kept;
    if (kept == 0) {
        kept = model_features();
    }
    return (kept & feature) != 0;
}
