#include "ops/logic/where_kernels.h"

#include "engines/map/define.h"

/* An element is `words` words. Masks, unlike a condition, cannot become a branch. */
#define DEFINE_WHERE(name, Type, words)                                 \
    static void name(int64_t count, void *out, const void *const *in) { \
        typedef Type UNALIGNED Word;                                    \
        const uint8_t *condition = in[0];                               \
        const Word *yes = in[1], *no = in[2];                           \
        INDEPENDENT for (int64_t at = 0; at < count * (words); at++) {  \
            Word mask = -(Word)(condition[at / (words)] != 0);          \
            ((Word *)out)[at] = (yes[at] & mask) | (no[at] & ~mask);    \
        }                                                               \
    }

DEFINE_WHERE(where_1, int8_t, 1)
DEFINE_WHERE(where_2, int16_t, 1)
DEFINE_WHERE(where_4, int32_t, 1)
DEFINE_WHERE(where_8, int64_t, 1)
DEFINE_WHERE(where_16, int64_t, 2)

const WhereKernels PER_ISA(where_kernels) = {{where_1, where_2, where_4, where_8, where_16}};
