/* A chip can fuse a graph's operators into one "super kernel", to save their launches. These calls
 * are hints: they check their handles and change nothing. libascendsk.so has them too. */
#ifndef PYACL_ACL_SUPER_KERNEL_H
#define PYACL_ACL_SUPER_KERNEL_H

#include "acl/acl_graph.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Around the operators that may be fused. scopeName may be null. */
aclError aclskScopeBegin(const char *scopeName, aclrtStream stream);
aclError aclskScopeEnd(const char *scopeName, aclrtStream stream);

/* For a graph whose capture has ended. `options` is not read, and may be null. */
aclError aclskOptimize(aclmdlRI modelRI, const void *options);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
