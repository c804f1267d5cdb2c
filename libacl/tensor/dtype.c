#include "tensor/dtype.h"

#include <stdio.h>

#define EACH_DTYPE(ROW)                                                    \
    ROW(DT_BOOL, "bool", ACL_BOOL, 1, CATEGORY_BOOL)                       \
    ROW(DT_U8, "uint8", ACL_UINT8, 1, CATEGORY_INT)                        \
    ROW(DT_I8, "int8", ACL_INT8, 1, CATEGORY_INT)                          \
    ROW(DT_U16, "uint16", ACL_UINT16, 2, CATEGORY_INT)                     \
    ROW(DT_I16, "int16", ACL_INT16, 2, CATEGORY_INT)                       \
    ROW(DT_U32, "uint32", ACL_UINT32, 4, CATEGORY_INT)                     \
    ROW(DT_I32, "int32", ACL_INT32, 4, CATEGORY_INT)                       \
    ROW(DT_U64, "uint64", ACL_UINT64, 8, CATEGORY_INT)                     \
    ROW(DT_I64, "int64", ACL_INT64, 8, CATEGORY_INT)                       \
    ROW(DT_F16, "float16", ACL_FLOAT16, 2, CATEGORY_FLOAT)                 \
    ROW(DT_BF16, "bfloat16", ACL_BF16, 2, CATEGORY_FLOAT)                  \
    ROW(DT_F32, "float32", ACL_FLOAT, 4, CATEGORY_FLOAT)                   \
    ROW(DT_F64, "float64", ACL_DOUBLE, 8, CATEGORY_FLOAT)                  \
    ROW(DT_C64, "complex64", ACL_COMPLEX64, 8, CATEGORY_COMPLEX)           \
    ROW(DT_C128, "complex128", ACL_COMPLEX128, 16, CATEGORY_COMPLEX)       \
    ROW(DT_C32, "complex32", ACL_COMPLEX32, 4, CATEGORY_COMPLEX)           \
    ROW(DT_F8_E5M2, "float8_e5m2", ACL_FLOAT8_E5M2, 1, CATEGORY_FLOAT)     \
    ROW(DT_F8_E4M3, "float8_e4m3fn", ACL_FLOAT8_E4M3FN, 1, CATEGORY_FLOAT) \
    ROW(DT_I4, "int4", ACL_INT4, 1, CATEGORY_INT)

#define INFO(dtype, ...) [dtype] = {__VA_ARGS__},
const DTypeInfo dtype_infos[DT_COUNT] = {EACH_DTYPE(INFO)};

#define CASE(dtype, name, acl, ...) \
    case acl:                       \
        return dtype;

DType dtype_of_descriptor(aclDataType acl) {
    switch (acl) {
        EACH_DTYPE(CASE)
    default:
        return DT_NONE;
    }
}

DType dtype_from_acl(aclDataType acl) {
    DType dtype = dtype_of_descriptor(acl);
    return dtype_is_packed(dtype) ? DT_NONE : dtype;
}

static bool is_unsigned(DType dtype) {
    return dtype == DT_U8 || dtype == DT_U16 || dtype == DT_U32 || dtype == DT_U64;
}

DType dtype_promote(DType a, DType b) {
    if (a == b || a == DT_NONE || b == DT_NONE) {
        return a == DT_NONE ? b : a;
    }
    DType low = a < b ? a : b;
    DType high = a < b ? b : a;
    if (low == DT_F16 && high == DT_BF16) {
        return DT_F32;
    }
    if (low == DT_F64 && high == DT_C64) {
        return DT_C128;
    }
    if (dtype_category(high) != CATEGORY_INT || low == DT_BOOL) {
        return high;
    }
    /* Integers alternate unsigned, signed, by size: find the first signed one that holds both. */
    if (is_unsigned(high) && !is_unsigned(low)) {
        return high == DT_U64 ? DT_I64 : high + 3;
    }
    if (is_unsigned(low) && dtype_size(low) == dtype_size(high)) {
        return high == DT_I64 ? DT_I64 : high + 2;
    }
    return high;
}

void dtype_refuse(DType dtype, DTypeSet allowed, const char *argument) {
    char names[256] = "";
    int length = 0;
    for (DType each = 0; each < DT_COUNT; each++) {
        if (allowed & DTYPE_BIT(each)) {
            length += snprintf(names + length, sizeof names - (size_t)length, "%s%s",
                               length > 0 ? ", " : "", dtype_name(each));
        }
    }
    (void)INVALID_DTYPE(argument, "has dtype %s; use one of: %s", dtype_name(dtype), names);
}
