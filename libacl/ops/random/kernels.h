/* Random words from Philox 4x32-10, and what is made of them. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

/* One sequence of 32-bit words. The key is the seed, and words 4n to 4n + 3 come from the counter
 * whose low half is n and whose high half is the offset. So no two offsets share a counter, however
 * close they are: torch_npu adds about 10 a call, whatever the size. */
typedef struct Sequence {
    uint64_t seed, offset;
} Sequence;

enum { WORD_GROUP = 64, MASK_GROUP_BYTES = 64 };

/* A standard draw x becomes shift + scale * x. Uniform ones are then kept from lowest to highest.
 */
typedef struct Spread {
    DType dtype;
    double shift, scale, lowest, highest;
} Spread;

/* For float32 and the halves, with one word an element. `words` has whole groups, and is spoilt. */
typedef void SpreadFunction(const Spread *spread, uint32_t *words, int64_t count, void *out);

typedef struct RandomKernels {
    /* `first` is a multiple of 4, and `count` is rounded up to a multiple of WORD_GROUP. */
    void (*words)(Sequence sequence, int64_t first, int64_t count, uint32_t *out);

    SpreadFunction *uniform, *normal;

    /* MASK_GROUP_BYTES of bits, each 0 with the probability threshold / 2^32. */
    void (*mask_group)(Sequence sequence, int64_t group, uint64_t threshold, void *out);

    /* For float32 and the halves. out = in * (scale where the mask's bit is set, or else 0). */
    void (*apply_mask)(DType dtype, int64_t count, void *out, const void *in, const uint8_t *mask,
                       float scale);
} RandomKernels;

#define RANDOM_KERNELS KERNELS(RandomKernels, random_kernels)
