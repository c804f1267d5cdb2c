/* The older wheels finalise the runtime at exit, and only then destroy the events of a DDP model
 * that is still alive. If that failed, they would throw from a destructor, and so abort. */
#include "check/host/imports.h"

#include <acl/acl_rt.h>

static aclError destroy_event(aclrtEvent event) {
    aclError status = aclrtDestroyEvent(event);
    return status == ACL_ERROR_UNINITIALIZE ? ACL_SUCCESS : status;
}

__attribute__((visibility("default"))) void pyacl_private_allow_late_events(void) {
    Redirection destroy = REDIRECT(aclrtDestroyEvent, destroy_event);
    destroy.modules = "/libtorch_npu.so";
    imports_redirect(&destroy, 1);
}
