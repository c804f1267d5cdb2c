#include "acl/acl.h"

int main(void) {
    aclrtStream fill, download;
    void *device, *host;
    aclInit(NULL);
    aclrtSetDevice(0);
    aclrtCreateStream(&fill);
    aclrtCreateStream(&download);
    aclrtMalloc(&device, 1024, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMallocHost(&host, 1024);

    aclrtMemsetAsync(device, 1024, 7, 1024, fill);
    aclrtMemcpyAsync(host, 1024, device, 1024, ACL_MEMCPY_DEVICE_TO_HOST, download);
    aclrtSynchronizeDevice();

    aclrtFree(device);
    aclrtDestroyStream(fill);
    aclrtDestroyStream(download);
    aclrtResetDevice(0);
    return aclFinalize();
}
