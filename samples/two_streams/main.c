/* One stream uploads x while another waits on an event, then doubles x and downloads it. The host
 * queues everything and waits once. Without the event, the sum could start before x has arrived.
 */
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnn_add_custom.h"

enum { COUNT = 1 << 22, BYTES = COUNT * sizeof(float) };

#define CHECK(call)                                                           \
    do {                                                                      \
        if ((call) != ACL_SUCCESS) {                                          \
            fprintf(stderr, "line %d: %s\n", __LINE__, aclGetRecentErrMsg()); \
            exit(EXIT_FAILURE);                                               \
        }                                                                     \
    } while (0)

int main(void) {
    aclrtStream upload, compute;
    aclrtEvent uploaded;
    CHECK(aclInit(NULL));
    CHECK(aclrtSetDevice(0));
    CHECK(aclrtCreateStream(&upload));
    CHECK(aclrtCreateStream(&compute));
    CHECK(aclrtCreateEvent(&uploaded));

    /* Asynchronous copies need pinned host memory. */
    void *pinned, *device;
    CHECK(aclrtMallocHost(&pinned, BYTES));
    CHECK(aclrtMalloc(&device, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    float *host = pinned;
    for (int i = 0; i < COUNT; i++)
        host[i] = (float)i;
    const int64_t shape[] = {COUNT};
    aclTensor *x = aclCreateTensor(shape, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 1, device);

    CHECK(aclrtMemcpyAsync(device, BYTES, host, BYTES, ACL_MEMCPY_HOST_TO_DEVICE, upload));
    CHECK(aclrtRecordEvent(uploaded, upload));

    uint64_t size; /* 0, as x is contiguous */
    aclOpExecutor *executor;
    CHECK(aclrtStreamWaitEvent(compute, uploaded));
    CHECK(aclnnAddCustomGetWorkspaceSize(x, x, x, &size, &executor));
    CHECK(aclnnAddCustom(NULL, size, executor, compute));
    CHECK(aclrtMemcpyAsync(host, BYTES, device, BYTES, ACL_MEMCPY_DEVICE_TO_HOST, compute));
    CHECK(aclrtSynchronizeStream(compute));

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += host[i] != 2 * (float)i;

    CHECK(aclDestroyTensor(x));
    CHECK(aclrtFree(device));
    CHECK(aclrtFreeHost(pinned));
    CHECK(aclrtDestroyEvent(uploaded));
    CHECK(aclrtDestroyStream(upload));
    CHECK(aclrtDestroyStream(compute));
    CHECK(aclrtResetDevice(0));
    CHECK(aclFinalize());

    puts(wrong ? "test failed" : "test pass");
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
