/* The one call of the driver's that clients need. It is in libascend_hal.so. */
#ifndef PYACL_ASCEND_HAL_H
#define PYACL_ASCEND_HAL_H

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* All the devices, whatever ASCEND_RT_VISIBLE_DEVICES hides. Answers before aclInit. */
aclError drvGetDevNum(uint32_t *count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
