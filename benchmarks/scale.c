/* Nanoseconds of this thread's CPU time for a launch, an allocation and a free, among argv[1] live
 * allocations. A launch is timed on three tensors, and on tensors drawn from all of them. */
#define _GNU_SOURCE
#include "acl/acl.h"
#include "aclnn_add_custom.h"

#include <stdlib.h>
#include <time.h>

enum { BYTES = 256, BATCH = 1000, ROUNDS = 50, JOBS = 4 };

static void check(aclError status) {
    if (status != ACL_SUCCESS) {
        fprintf(stderr, "%s\n", aclGetRecentErrMsg());
        exit(EXIT_FAILURE);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void launch(void *data) {
    const int64_t count = BYTES / sizeof(float);
    uint64_t size;
    aclOpExecutor *executor;
    aclTensor *x = aclCreateTensor(&count, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, &count, 1, data);
    check(aclnnAddCustomGetWorkspaceSize(x, x, x, &size, &executor));
    check(aclnnAddCustom(NULL, size, executor, NULL));
    check(aclDestroyTensor(x));
}

int main(int argc, char **argv) {
    long live = argc == 2 ? strtol(argv[1], NULL, 10) : 1, turn = 0;
    void **blocks = (void **)calloc(live, sizeof *blocks), *extra[BATCH];
    check(aclInit(NULL));
    check(aclrtSetDevice(0));
    for (long i = 0; i < live; i++) {
        check(aclrtMalloc(&blocks[i], BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
        check(aclrtMemset(blocks[i], BYTES, 0, BYTES));
    }
    double best[JOBS] = {1e18, 1e18, 1e18, 1e18};
    for (int round = 0; round < ROUNDS * JOBS; round++) {
        int job = round % JOBS;
        double start = now();
        for (int i = 0; i < BATCH; i++, turn += 7919) {
            if (job < 2) {
                launch(blocks[turn % (job == 0 ? 3 : live)]);
            } else {
                check(job == 2 ? aclrtMalloc(&extra[i], BYTES, ACL_MEM_MALLOC_HUGE_FIRST)
                               : aclrtFree(extra[i]));
            }
        }
        double each = (now() - start) / BATCH;
        best[job] = each < best[job] ? each : best[job];
    }
    printf("%f %f %f %f\n", best[0], best[1], best[2], best[3]);
    free((void *)blocks);
    return aclFinalize();
}
