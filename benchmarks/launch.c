/* Both sides of bench_launch.py. They work on the same buffers, so alignment favours neither. */
#include "acl/acl.h"
#include "aclnn_add_custom.h"

aclError launch(long times, aclTensor *x, aclTensor *y, aclTensor *z, aclrtStream stream) {
    aclError status = ACL_SUCCESS;
    for (long i = 0; i < times && status == ACL_SUCCESS; i++) {
        uint64_t size;
        aclOpExecutor *executor;
        status = aclnnAddCustomGetWorkspaceSize(x, y, z, &size, &executor);
        if (status == ACL_SUCCESS)
            status = aclnnAddCustom(NULL, size, executor, stream);
        if (status == ACL_SUCCESS)
            status = aclrtSynchronizeStream(stream);
    }
    return status;
}

void bare_loop(long times, const float *restrict x, const float *restrict y, float *restrict z,
               long count) {
    for (long i = 0; i < times; i++) {
        for (long j = 0; j < count; j++)
            z[j] = x[j] + y[j];
        __asm__ volatile("" : : "r"(z) : "memory"); /* or the compiler would do one pass only */
    }
}
