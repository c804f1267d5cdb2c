/* Element types, numbered densely, and PyTorch's rules for mixing them. */
#pragma once

#include "base/dtype_id.h"
#include "base/status.h"

/* A set of types, one bit each. */
typedef uint32_t DTypeSet;

#define DTYPE_BIT(dtype) ((DTypeSet)1 << (dtype))

/* Bool, integer, floating, complex: a result never drops to a lower one without being asked. */
typedef enum Category { CATEGORY_BOOL, CATEGORY_INT, CATEGORY_FLOAT, CATEGORY_COMPLEX } Category;

typedef struct DTypeInfo {
    const char *name;
    aclDataType acl;
    int size;
    Category category;
} DTypeInfo;

extern const DTypeInfo dtype_infos[DT_COUNT];

static inline int dtype_size(DType dtype) {
    return dtype_infos[dtype].size;
}

static inline const char *dtype_name(DType dtype) {
    return dtype_infos[dtype].name;
}

static inline Category dtype_category(DType dtype) {
    return dtype_infos[dtype].category;
}

static inline bool dtype_is_half(DType dtype) {
    return dtype == DT_F16 || dtype == DT_BF16;
}

/* The types whose values are smaller than a byte. Only tensor/layout.h knows where those lie. */
#define PACKED_DTYPES DTYPE_BIT(DT_I4)
#define UNPACKED_DTYPES ((DTYPE_BIT(DT_COUNT) - 1) & ~PACKED_DTYPES)

static inline bool dtype_is_packed(DType dtype) {
    return (PACKED_DTYPES & DTYPE_BIT(dtype)) != 0;
}

/* DT_NONE if `acl` is not a type that tensors can have, or is smaller than a byte. */
DType dtype_from_acl(aclDataType acl);

/* The same, but a descriptor may also have a packed type. */
DType dtype_of_descriptor(aclDataType acl);

/* The smallest type that holds both. DT_NONE as an operand stands for "nothing yet". */
DType dtype_promote(DType a, DType b);

/* Whether a result of type `from` may be written to an output of type `to`. */
static inline bool dtype_can_cast(DType from, DType to) {
    return dtype_category(from) <= dtype_category(to);
}

/* Sets the message for a type outside `allowed`, which lists those inside. */
void dtype_refuse(DType dtype, DTypeSet allowed, const char *argument) __attribute__((cold));

static inline Status dtype_require(DType dtype, DTypeSet allowed, const char *argument) {
    if (allowed & DTYPE_BIT(dtype)) {
        return ACL_SUCCESS;
    }
    dtype_refuse(dtype, allowed, argument);
    return ACLNN_ERR_PARAM_INVALID;
}
