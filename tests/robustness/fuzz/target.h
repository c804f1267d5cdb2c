/* What a fuzz target is, and what all of them share. libFuzzer drives a target by coverage, and
 * replay.c through a fixed series of inputs. */
#pragma once

#include "base/util.h"

#include <stdbool.h>
#include <stddef.h>

/* Each target defines these. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

/* Each driver defines this: a change of some bytes. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

/* Calls into the library so far. The count is printed at exit. */
extern uint64_t api_calls;
#define CALL(call) (api_calls++, (call))

/* Ends the process with a finding. */
_Noreturn void finding(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A failure of this call, which has no reason to fail, is a finding. */
#define MUST(call) require_success(CALL(call), #call)
void require_success(int status, const char *call);

/* From now on, using more CPU time than this is a finding. A busy machine does not count. */
void allow_seconds(int seconds);

typedef struct Random {
    uint64_t state;
} Random;

static inline uint64_t random_bits(Random *random) {
    uint64_t bits = random->state += UINT64_C(0x9E3779B97F4A7C15);
    for (int round = 0; round < 2; round++) {
        bits = (bits ^ bits >> 31) * UINT64_C(0x9E3779B97F4A7C15);
    }
    return bits ^ bits >> 32;
}

static inline int below(Random *random, int limit) {
    return (int)(random_bits(random) % (uint64_t)limit);
}

static inline bool one_in(Random *random, int odds) {
    return below(random, odds) == 0;
}

#define ONE_OF(random, array) ((array)[below((random), (int)COUNT_OF(array))])
