/* z = x + y on 8 x 2048 floats, through the two phases of aclnnAddCustom.
 *
 *     pyacl run cc main.c -lascendcl -lnnopbase -lopapi -o add_custom
 *     pyacl run ./add_custom
 */
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnn_add_custom.h"

enum { ROWS = 8, COLUMNS = 2048, COUNT = ROWS * COLUMNS, BYTES = COUNT * sizeof(float) };

static void check(aclError status) {
    if (status != ACL_SUCCESS) {
        fprintf(stderr, "error %d: %s\n", status, aclGetRecentErrMsg());
        exit(EXIT_FAILURE);
    }
}

/* Between 1 and 100. */
static float next_random(void) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return 1 + 99 * ((float)state / 0x1p32F);
}

static aclTensor *create_tensor(const float *host, void **device) {
    const int64_t shape[] = {ROWS, COLUMNS};
    check(aclrtMalloc(device, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMemcpy(*device, BYTES, host, BYTES, ACL_MEMCPY_HOST_TO_DEVICE));
    return aclCreateTensor(shape, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 2, *device);
}

int main(void) {
    static float x[COUNT], y[COUNT], z[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = next_random();
        y[i] = next_random();
    }

    aclrtStream stream;
    check(aclInit(NULL));
    check(aclrtSetDevice(0));
    check(aclrtCreateStream(&stream));

    void *x_device, *y_device, *z_device;
    aclTensor *x_tensor = create_tensor(x, &x_device);
    aclTensor *y_tensor = create_tensor(y, &y_device);
    aclTensor *z_tensor = create_tensor(z, &z_device);

    /* Phase one checks the arguments and plans. Phase two queues the work. */
    uint64_t size;
    aclOpExecutor *executor;
    check(aclnnAddCustomGetWorkspaceSize(x_tensor, y_tensor, z_tensor, &size, &executor));
    void *workspace = NULL;
    if (size > 0)
        check(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclnnAddCustom(workspace, size, executor, stream));
    check(aclrtSynchronizeStream(stream));
    check(aclrtMemcpy(z, BYTES, z_device, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));

    check(aclDestroyTensor(x_tensor));
    check(aclDestroyTensor(y_tensor));
    check(aclDestroyTensor(z_tensor));
    check(aclrtFree(x_device));
    check(aclrtFree(y_device));
    check(aclrtFree(z_device));
    if (size > 0)
        check(aclrtFree(workspace));
    check(aclrtDestroyStream(stream));
    check(aclrtResetDevice(0));
    check(aclFinalize());

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += z[i] != x[i] + y[i];
    puts(wrong ? "test failed" : "test pass");
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
