/* Which numbers the real element types can hold. */
#pragma once

#include "tensor/dtype.h"

#include <float.h>

typedef struct Format {
    int digits;     /* every integer below 2^digits is held exactly */
    double largest; /* for floating types, as is the next */
    double smallest_step;
} Format;

static inline Format format_of(DType dtype) {
    switch (dtype) {
    case DT_F16:
        return (Format){11, 65504, 0x1p-24};
    case DT_BF16:
        return (Format){8, 0x1.FEp127, 0x1p-133};
    case DT_F32:
        return (Format){FLT_MANT_DIG, FLT_MAX, FLT_TRUE_MIN};
    case DT_F64:
        return (Format){DBL_MANT_DIG, DBL_MAX, DBL_TRUE_MIN};
    case DT_BOOL:
        return (Format){.digits = 1};
    default:
        return (Format){.digits = 8 * dtype_size(dtype) - (dtype != DT_U8)};
    }
}
