/* Operations on bits. On bool they are the logical ones. */
#include "engines/map/define.h"

#define BIT_FORMS(expression) (ints, expression), (u8, expression), (boolean, expression)

DEFINE_MAP(bitwise_not, 1, 0, (ints, ~a), (u8, ~a), (boolean, !a));
DEFINE_MAP(bitwise_and, 2, 0, BIT_FORMS((a & b)));
DEFINE_MAP(bitwise_or, 2, 0, BIT_FORMS(a | b));
DEFINE_MAP(bitwise_xor, 2, 0, BIT_FORMS(a ^ b));

/* C leaves a shift undefined unless its count is below the width. */
DEFINE_MAP(left_shift, 2, 0, (i32, (uint32_t)b < 32 ? (uint32_t)a << b : 0),
           (i64, (uint64_t)b < 64 ? (uint64_t)a << b : 0));

DEFINE_MAP(right_shift, 2, 0, (i32, a >> ((uint32_t)b < 32 ? b : 31)),
           (i64, a >> ((uint64_t)b < 64 ? b : 63)));
