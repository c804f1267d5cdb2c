/* Element types and formats that a descriptor only keeps. Prebuilt clients pass some that
 * acl_base.h has no name for, so these tell a number that could be one from garbage. */
#pragma once

#include "base/status.h"

enum { LAST_KEPT_ENUM = 63 };

static inline Status require_kept_enum(int value, const char *argument, const char *example) {
    return value >= -1 && value <= LAST_KEPT_ENUM
               ? ACL_SUCCESS
               : FAIL(ACL_ERROR_INVALID_PARAM, "%s is %d; pass a value such as %s", argument, value,
                      example);
}

static inline Status require_data_type(aclDataType type, const char *argument) {
    return require_kept_enum(type, argument, "ACL_FLOAT");
}

static inline Status require_format(aclFormat format) {
    return require_kept_enum(format, "format", "ACL_FORMAT_ND");
}
