#include "acl/acl_base.h"
#include "base/float_mode.h"
#include "base/half.h"
#include "exec/enums.h"
#include "tensor/dtype.h"

size_t aclDataTypeSize(aclDataType dataType) {
    DType dtype = dtype_from_acl(dataType);
    if (dtype == DT_NONE) {
        set_current_call(__func__);
        require_data_type(dataType, "dataType");
        return 0;
    }
    return (size_t)dtype_size(dtype);
}

float aclFloat16ToFloat(aclFloat16 value) {
    return f16_to_float(value);
}

aclFloat16 aclFloatToFloat16(float value) {
    IN_DEFAULT_FLOAT_MODE();
    /* Volatile, so that the rounding happens here. */
    volatile float given = value;
    volatile aclFloat16 half = float_to_f16(given);
    return half;
}
