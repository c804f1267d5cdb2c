/* The element types' numbers, which index tables of kernels. */
#pragma once

typedef enum DType {
    DT_BOOL,
    DT_U8,
    DT_I8,
    DT_U16,
    DT_I16,
    DT_U32,
    DT_I32,
    DT_U64,
    DT_I64,
    DT_F16,
    DT_BF16,
    DT_F32,
    DT_F64,
    DT_C64,
    DT_C128,
    /* These can be copied and cast, but none is computed with. */
    DT_C32,
    DT_F8_E5M2,
    DT_F8_E4M3,
    /* Only for quantised weights. An element is a byte that holds two values: see Tensor. */
    DT_I4,
    DT_COUNT,
    DT_NONE = DT_COUNT,
} DType;
