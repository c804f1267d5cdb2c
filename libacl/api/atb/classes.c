/* ATB's C++ functions, under the names that the Itanium ABI gives them. A reference is a pointer.
 */
#include "exec/aclnn/descriptors.h"
#include "exec/atb/capture.h"
#include "exec/atb/operation.h"
#include "runtime/entry.h"

#define EXPORT_AS(symbol, result, name, ...)                                         \
    __attribute__((visibility("default"))) result name(__VA_ARGS__) __asm__(symbol); \
    result name(__VA_ARGS__)

EXPORT_AS("_ZN3atb13CreateContextEPPNS_7ContextE", Status, create_context, AtbContext **context) {
    TRY(enter_call("atb::CreateContext"));
    REQUIRE_ARGUMENT(context);
    *context = atb_create(&atb_context_class);
    return *context != NULL ? ACL_SUCCESS : OUT_OF_HOST_MEMORY();
}

/* The two that destroy work in any state: torch_npu aborts if they fail as a process ends. */

EXPORT_AS("_ZN3atb14DestroyContextEPNS_7ContextE", Status, destroy_context, AtbContext *context) {
    set_current_call("atb::DestroyContext");
    return atb_destroy(context, &atb_context_class, "context");
}

EXPORT_AS("_ZN3atb16DestroyOperationEPNS_9OperationE", Status, destroy_operation,
          AtbOperation *operation) {
    set_current_call("atb::DestroyOperation");
    return atb_destroy(operation, &atb_operation_class, "operation");
}

static Status measure(const AtbTensor *tensor, uint64_t *bytes) {
    set_current_call("atb::Utils::GetTensorSize");
    REQUIRE_ARGUMENT(tensor);
    return atb_tensor_bytes(tensor, "tensor", bytes);
}

EXPORT_AS("_ZN3atb5Utils13GetTensorSizeERKNS_6TensorE", uint64_t, get_tensor_size,
          const AtbTensor *tensor) {
    uint64_t bytes = 0;
    return measure(tensor, &bytes) == ACL_SUCCESS ? bytes : 0;
}

/* atb::CreateOperation<atb::infer::TYPE>. `type` begins with its own length. */
#define CREATE_OPERATION(type, kind)                                                        \
    EXPORT_AS("_ZN3atb15CreateOperationINS_5infer" type "EEEiRKT_PPNS_9OperationE", Status, \
              create_##kind, const void *param, AtbOperation **operation) {                 \
        return atb_operation_create(&atb_##kind, param, operation);                         \
    }

CREATE_OPERATION("11LinearParam", linear)
CREATE_OPERATION("9RopeParam", rope)
CREATE_OPERATION("20ReshapeAndCacheParam", reshape_and_cache)
CREATE_OPERATION("12ElewiseParam", elewise)
CREATE_OPERATION("12RmsNormParam", rms_norm)
CREATE_OPERATION("14GroupTopkParam", group_topk)
CREATE_OPERATION("19PagedAttentionParam", paged_attention)
CREATE_OPERATION("18SelfAttentionParam", self_attention)
