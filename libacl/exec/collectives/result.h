/* What the calls of hccl.h return. */
#pragma once

#include "base/status.h"
#include "hccl/hccl_types.h"

/* The runtime's statuses have six digits, and any other number already is an HcclResult. */
static inline HcclResult hccl_result(Status status) {
    switch (status) {
    case ACL_ERROR_INVALID_PARAM:
    case ACL_ERROR_RT_PARAM_INVALID:
    case ACL_ERROR_RT_INVALID_DEVICEID:
    case ACL_ERROR_RT_INVALID_HANDLE:
    case ACL_ERROR_RT_STREAM_CONTEXT:
        return HCCL_E_PARA;
    case ACL_ERROR_BAD_ALLOC:
        return HCCL_E_MEMORY;
    default:
        return status < ACL_ERROR_INVALID_PARAM ? (HcclResult)status : HCCL_E_RUNTIME;
    }
}

/* As TRY, in a function that returns an HcclResult. */
#define HCCL_TRY(expression)            \
    do {                                \
        Status tried_ = (expression);   \
        if (tried_ != ACL_SUCCESS) {    \
            return hccl_result(tried_); \
        }                               \
    } while (0)

#define HCCL_REQUIRE(pointer)                                                   \
    do {                                                                        \
        if ((pointer) == NULL) {                                                \
            return FAIL(HCCL_E_PTR, #pointer " is null; pass a valid address"); \
        }                                                                       \
    } while (0)
