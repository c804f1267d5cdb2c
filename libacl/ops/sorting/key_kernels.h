/* Unsigned keys in the order of the values: the two zeros are equal, and every NaN is the largest
 * key that the element's bytes can hold. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

/* Each key is then combined with `flip` by exclusive or. `values` needs no alignment. */
typedef void KeysFunction(int64_t count, uint64_t *keys, const void *values, uint64_t flip);

typedef struct KeysKernel {
    KeysFunction *by_dtype[DT_COUNT];
} KeysKernel;
