/* Gives the tools something to write: twenty fills, a line of log, a bad free and a leak. */
#include "acl/acl.h"

int main(void) {
    void *memory = NULL;
    aclError status = aclInit(NULL);
    status |= aclrtSetDevice(0);
    status |= aclrtMalloc(&memory, 8, ACL_MEM_MALLOC_HUGE_FIRST);
    for (int i = 0; i < 20; i++) {
        status |= aclrtMemset(memory, 8, i, 8);
    }
    aclAppLog(ACL_INFO, __func__, __FILE__, __LINE__, "filled");
    status |= aclrtFree((char *)memory + 1) == ACL_SUCCESS;
    status |= aclFinalize();
    puts(status == ACL_SUCCESS ? "done" : aclGetRecentErrMsg());
    return status != ACL_SUCCESS;
}
