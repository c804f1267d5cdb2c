#include "base/half.h"
#include "tensor/tensor.h"

static Scalar scalar_of(DType dtype, Number value) {
    return (Scalar){.name = "a constant", .state = TENSOR_SCALAR, .dtype = dtype, .value = value};
}

Scalar scalar_of_real(double value) {
    int64_t integer = value >= 0x1p63 ? INT64_MAX : value >= -0x1p63 ? (int64_t)value : INT64_MIN;
    return scalar_of(DT_F64, (Number){integer, value, 0});
}

Scalar scalar_of_integer(int64_t value) {
    return scalar_of(DT_I64, (Number){value, (double)value, 0});
}

static Scalar scalar_of_complex(double real, double imaginary) {
    return scalar_of(DT_C128, (Number){scalar_of_real(real).value.integer, real, imaginary});
}

Scalar scalar_read(const void *element, DType dtype) {
    union {
        uint8_t u8;
        int8_t i8;
        uint16_t u16;
        int16_t i16;
        uint32_t u32;
        int32_t i32;
        uint64_t u64;
        int64_t i64;
        float f32[2];
        double f64[2];
    } as = {0};
    memcpy(&as, element, (size_t)dtype_size(dtype));
    switch (dtype) {
    case DT_BOOL:
        return scalar_of(DT_BOOL, (Number){as.u8 != 0, as.u8 != 0, 0});
    case DT_U8:
        return scalar_of_integer(as.u8);
    case DT_I8:
        return scalar_of_integer(as.i8);
    case DT_U16:
        return scalar_of_integer(as.u16);
    case DT_I16:
        return scalar_of_integer(as.i16);
    case DT_U32:
        return scalar_of_integer(as.u32);
    case DT_I32:
        return scalar_of_integer(as.i32);
    case DT_U64:
        return scalar_of(DT_I64, (Number){as.i64, (double)as.u64, 0});
    case DT_I64:
        return scalar_of_integer(as.i64);
    case DT_F16:
        return scalar_of_real(f16_to_float(as.u16));
    case DT_BF16:
        return scalar_of_real(bf16_to_float(as.u16));
    case DT_F32:
        return scalar_of_real(as.f32[0]);
    case DT_F64:
        return scalar_of_real(as.f64[0]);
    case DT_C64:
        return scalar_of_complex(as.f32[0], as.f32[1]);
    default:
        return scalar_of_complex(as.f64[0], as.f64[1]);
    }
}
