/* erfc of a list of tensors in one launch: first into a second list, and then in place.
 *
 *     pyacl run cc main.c -lascendcl -lnnopbase -lopapi -lm -o foreach_erfc
 *     pyacl run ./foreach_erfc
 */
#include <math.h>
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_foreach_erfc.h"

enum { MEMBERS = 3, LONGEST = 4096 };
static const int64_t lengths[MEMBERS] = {6, LONGEST, 100};

static void check(aclError status) {
    if (status != ACL_SUCCESS) {
        fprintf(stderr, "error %d: %s\n", status, aclGetRecentErrMsg());
        exit(EXIT_FAILURE);
    }
}

/* From -3 to 9. */
static float input(int member, int64_t index) {
    return 12 * (float)index / (float)lengths[member] - 3;
}

static aclTensorList *create_list(void *device[MEMBERS]) {
    const aclTensor *tensors[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        const int64_t *shape = &lengths[i];
        check(aclrtMalloc(&device[i], lengths[i] * sizeof(float), ACL_MEM_MALLOC_HUGE_FIRST));
        tensors[i] =
            aclCreateTensor(shape, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 1, device[i]);
    }
    return aclCreateTensorList(tensors, MEMBERS);
}

static void upload_inputs(void *const device[MEMBERS]) {
    static float host[LONGEST];
    for (int i = 0; i < MEMBERS; i++) {
        size_t bytes = lengths[i] * sizeof(float);
        for (int64_t j = 0; j < lengths[i]; j++)
            host[j] = input(i, j);
        check(aclrtMemcpy(device[i], bytes, host, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    }
}

static void foreach_erfc(const aclTensorList *x, aclTensorList *out, aclrtStream stream) {
    uint64_t size;
    aclOpExecutor *executor;
    check(aclnnForeachErfcGetWorkspaceSize(x, out, &size, &executor));
    void *workspace = NULL;
    if (size > 0)
        check(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclnnForeachErfc(workspace, size, executor, stream));
    check(aclrtSynchronizeStream(stream));
    if (size > 0)
        check(aclrtFree(workspace));
}

static int count_wrong(void *const device[MEMBERS]) {
    static float host[LONGEST];
    int wrong = 0;
    for (int i = 0; i < MEMBERS; i++) {
        size_t bytes = lengths[i] * sizeof(float);
        check(aclrtMemcpy(host, bytes, device[i], bytes, ACL_MEMCPY_DEVICE_TO_HOST));
        for (int64_t j = 0; j < lengths[i]; j++)
            wrong += !(fabs(host[j] / erfc((double)input(i, j)) - 1) < 3e-7);
    }
    return wrong;
}

int main(void) {
    aclrtStream stream;
    check(aclInit(NULL));
    check(aclrtSetDevice(0));
    check(aclrtCreateStream(&stream));

    void *x_device[MEMBERS], *out_device[MEMBERS];
    aclTensorList *x = create_list(x_device);
    aclTensorList *out = create_list(out_device);
    upload_inputs(x_device);

    foreach_erfc(x, out, stream);
    foreach_erfc(x, x, stream);
    int wrong = count_wrong(out_device) + count_wrong(x_device);

    /* Destroying a list destroys its tensors, but does not free their memory. */
    check(aclDestroyTensorList(x));
    check(aclDestroyTensorList(out));
    for (int i = 0; i < MEMBERS; i++) {
        check(aclrtFree(x_device[i]));
        check(aclrtFree(out_device[i]));
    }
    check(aclrtDestroyStream(stream));
    check(aclrtResetDevice(0));
    check(aclFinalize());

    puts(wrong ? "test failed" : "test pass");
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
