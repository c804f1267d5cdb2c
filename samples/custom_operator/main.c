/* Calls the operator in row_norm.c as it would any other.
 *
 *     pyacl run cc main.c -L. -lrow_norm -Wl,-rpath,'$ORIGIN' -lascendcl -o row_norm
 *     pyacl run ./row_norm
 */
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

aclnnStatus aclnnRowNormGetWorkspaceSize(const aclTensor *x, double scale, aclTensor *norms,
                                         uint64_t *workspaceSize, aclOpExecutor **executor);
aclnnStatus aclnnRowNorm(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                         aclrtStream stream);

static void check(aclError status) {
    if (status != ACL_SUCCESS) {
        fprintf(stderr, "error %d: %s\n", status, aclGetRecentErrMsg());
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    /* Stored by columns: the rows are (3, 4), (5, 12) and (8, 15). The kernel sees a copy. */
    const float x[] = {3, 5, 8, 4, 12, 15};
    const int64_t shape[] = {3, 2}, strides[] = {1, 3};
    float norms[3];

    void *x_device, *norms_device, *workspace = NULL;
    check(aclInit(NULL));
    check(aclrtSetDevice(0));
    check(aclrtMalloc(&x_device, sizeof x, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMalloc(&norms_device, sizeof norms, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMemcpy(x_device, sizeof x, x, sizeof x, ACL_MEMCPY_HOST_TO_DEVICE));
    aclTensor *x_tensor =
        aclCreateTensor(shape, 2, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, shape, 2, x_device);
    aclTensor *norms_tensor =
        aclCreateTensor(shape, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 1, norms_device);

    uint64_t size;
    aclOpExecutor *executor;
    check(aclnnRowNormGetWorkspaceSize(x_tensor, 2, norms_tensor, &size, &executor));
    if (size > 0)
        check(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclnnRowNorm(workspace, size, executor, NULL));
    check(aclrtSynchronizeStream(NULL));
    check(aclrtMemcpy(norms, sizeof norms, norms_device, sizeof norms, ACL_MEMCPY_DEVICE_TO_HOST));

    check(aclDestroyTensor(x_tensor));
    check(aclDestroyTensor(norms_tensor));
    check(aclrtFree(x_device));
    check(aclrtFree(norms_device));
    if (size > 0)
        check(aclrtFree(workspace));
    check(aclrtResetDevice(0));
    check(aclFinalize());

    bool right = norms[0] == 10 && norms[1] == 26 && norms[2] == 34;
    puts(right ? "test pass" : "test failed");
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
