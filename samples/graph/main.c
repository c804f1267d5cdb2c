/* Captures an upload, a doubling and a download once, and replays them on three inputs. A graph
 * keeps its addresses, so each new input goes into the same pinned buffer.
 */
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnn_add_custom.h"

enum { COUNT = 1024, BYTES = COUNT * sizeof(float) };

#define CHECK(call)                                                           \
    do {                                                                      \
        if ((call) != ACL_SUCCESS) {                                          \
            fprintf(stderr, "line %d: %s\n", __LINE__, aclGetRecentErrMsg()); \
            exit(EXIT_FAILURE);                                               \
        }                                                                     \
    } while (0)

int main(void) {
    aclrtStream stream;
    void *pinned, *device;
    CHECK(aclInit(NULL));
    CHECK(aclrtSetDevice(0));
    CHECK(aclrtCreateStream(&stream));
    CHECK(aclrtMallocHost(&pinned, BYTES));
    CHECK(aclrtMalloc(&device, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    const int64_t shape[] = {COUNT};
    aclTensor *x = aclCreateTensor(shape, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 1, device);

    /* Nothing runs yet. */
    uint64_t size; /* 0, as x is contiguous */
    aclOpExecutor *executor;
    aclmdlRI graph;
    CHECK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    CHECK(aclrtMemcpyAsync(device, BYTES, pinned, BYTES, ACL_MEMCPY_HOST_TO_DEVICE, stream));
    CHECK(aclnnAddCustomGetWorkspaceSize(x, x, x, &size, &executor));
    CHECK(aclnnAddCustom(NULL, size, executor, stream));
    CHECK(aclrtMemcpyAsync(pinned, BYTES, device, BYTES, ACL_MEMCPY_DEVICE_TO_HOST, stream));
    CHECK(aclmdlRICaptureEnd(stream, &graph));
    CHECK(aclDestroyTensor(x));

    float *host = pinned;
    int wrong = 0;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < COUNT; i++)
            host[i] = (float)(i + round);
        CHECK(aclmdlRIExecuteAsync(graph, stream));
        CHECK(aclrtSynchronizeStream(stream));
        for (int i = 0; i < COUNT; i++)
            wrong += host[i] != 2 * (float)(i + round);
    }

    CHECK(aclmdlRIDestroy(graph));
    CHECK(aclrtFree(device));
    CHECK(aclrtFreeHost(pinned));
    CHECK(aclrtDestroyStream(stream));
    CHECK(aclrtResetDevice(0));
    CHECK(aclFinalize());

    puts(wrong ? "test failed" : "test pass");
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
