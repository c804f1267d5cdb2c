/* Plans z = x + y once, with no addresses, and launches it on each of several batches.
 *
 *     pyacl run cc main.c -lascendcl -lnnopbase -lopapi -o repeat
 *     pyacl run ./repeat
 */
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnn_add_custom.h"

enum { X, Y, Z, TENSORS };
enum { BATCHES = 4, COUNT = 2048 };

static void check(aclError status) {
    if (status != ACL_SUCCESS) {
        fprintf(stderr, "error %d: %s\n", status, aclGetRecentErrMsg());
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    static float host[BATCHES][TENSORS][COUNT];
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int i = 0; i < COUNT; i++) {
            host[batch][X][i] = (float)i;
            host[batch][Y][i] = (float)(10000 * batch);
        }
    }

    void *device, *workspace = NULL;
    check(aclInit(NULL));
    check(aclrtSetDevice(0));
    check(aclrtMalloc(&device, sizeof host, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMemcpy(device, sizeof host, host, sizeof host, ACL_MEMCPY_HOST_TO_DEVICE));

    const int64_t shape[] = {COUNT};
    aclTensor *tensors[TENSORS];
    for (int t = 0; t < TENSORS; t++)
        tensors[t] = aclCreateTensor(shape, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 1, NULL);
    uint64_t size;
    aclOpExecutor *executor;
    check(aclnnAddCustomGetWorkspaceSize(tensors[X], tensors[Y], tensors[Z], &size, &executor));
    check(aclSetAclOpExecutorRepeatable(executor));
    if (size > 0)
        check(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));

    /* Each launch keeps the addresses that it had, so there is no need to wait between them. */
    float *next = device;
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int t = 0; t < TENSORS; t++, next += COUNT)
            check(aclSetTensorAddr(executor, t, tensors[t], next));
        check(aclnnAddCustom(workspace, size, executor, NULL));
    }
    check(aclDestroyAclOpExecutor(executor));
    check(aclrtSynchronizeStream(NULL));
    check(aclrtMemcpy(host, sizeof host, device, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST));

    for (int t = 0; t < TENSORS; t++)
        check(aclDestroyTensor(tensors[t]));
    check(aclrtFree(device));
    if (size > 0)
        check(aclrtFree(workspace));
    check(aclrtResetDevice(0));
    check(aclFinalize());

    int wrong = 0;
    for (int batch = 0; batch < BATCHES; batch++)
        for (int i = 0; i < COUNT; i++)
            wrong += host[batch][Z][i] != (float)(10000 * batch + i);
    puts(wrong ? "test failed" : "test pass");
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
