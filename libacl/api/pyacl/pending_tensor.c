#include "exec/aclnn/descriptors.h"
#include "pyacl/pyacl.h"
#include "runtime/entry.h"

aclTensor *pyaclCreatePendingTensor(aclDataType dataType) {
    TensorObject *tensor = NULL;
    if (enter_call(__func__) != ACL_SUCCESS ||
        tensor_object_create(dataType, 0, 0, &tensor) != ACL_SUCCESS) {
        return NULL;
    }
    tensor->format = ACL_FORMAT_ND;
    tensor->is_pending = true;
    return handle_or_null(&tensor->object, HANDLE_TENSOR);
}
