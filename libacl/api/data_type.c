#include "acl/acl_base.h"
#include "api/enums.h"
#include "base/half.h"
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
    return float_to_f16(value);
}
