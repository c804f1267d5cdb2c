/* Small programs for the tools to watch. The first argument chooses one. */
#include "acl/acl.h"
#include "aclnn_add_custom.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define OK(call)                                           \
    do {                                                   \
        if ((call) != ACL_SUCCESS) {                       \
            fprintf(stderr, "%s\n", aclGetRecentErrMsg()); \
            exit(1);                                       \
        }                                                  \
    } while (0)

enum { COUNT = 24, BYTES = COUNT * sizeof(float) };

static aclrtStream first, second;
static aclrtEvent event;
static void *x, *y;
static aclTensor *x_tensor, *y_tensor;

static aclTensor *allocate(void **data) {
    static const int64_t shape[] = {4, 6};
    OK(aclrtMalloc(data, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    OK(aclrtMemset(*data, BYTES, 0, BYTES));
    return aclCreateTensor(shape, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 2, *data);
}

static void add(aclrtStream stream) {
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnAddCustomGetWorkspaceSize(x_tensor, x_tensor, y_tensor, &size, &executor));
    OK(aclnnAddCustom(NULL, size, executor, stream));
}

static void *wait_for_second(void *unused) {
    OK(aclrtSetDevice(0));
    OK(aclrtSynchronizeStream(second));
    OK(aclrtResetDevice(0));
    return unused;
}

/* Prints 2 if the second stream saw the first one's copy. */
static void hand_over(bool waits) {
    float host[COUNT] = {1};
    OK(aclrtMemcpyAsync(x, BYTES, host, BYTES, ACL_MEMCPY_HOST_TO_DEVICE, first));
    OK(aclrtRecordEvent(event, first));
    if (waits) {
        OK(aclrtStreamWaitEvent(second, event));
    }
    add(second);
    pthread_t thread;
    OK(pthread_create(&thread, NULL, wait_for_second, NULL));
    OK(pthread_join(thread, NULL));
    OK(aclrtMemcpy(host, BYTES, y, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));
    printf("%g\n", host[0]);
}

static void allocate_five_times(void) {
    for (int i = 0; i < 5; i++) {
        void *data = NULL;
        size_t before = 0, after = 0, total = 0;
        OK(aclrtGetMemInfo(ACL_HBM_MEM, &before, &total));
        aclError status = aclrtMallocAlign32(&data, 64, ACL_MEM_MALLOC_HUGE_FIRST);
        OK(aclrtGetMemInfo(ACL_HBM_MEM, &after, &total));
        OK((data != NULL) != (status == ACL_SUCCESS) || (data != NULL) != (after < before));
        printf("%d\n", status);
        if (data != NULL) {
            OK(aclrtFree(data));
        }
    }
}

int main(int argc, char **argv) {
    OK(aclInit(NULL));
    OK(aclrtSetDevice(0));
    OK(aclrtCreateStream(&first));
    OK(aclrtCreateStream(&second));
    OK(aclrtCreateEvent(&event));
    x_tensor = allocate(&x);
    y_tensor = allocate(&y);

    if (strcmp(argv[1], "allocate") == 0) {
        allocate_five_times();
    } else if (strcmp(argv[1], "launch") == 0) {
        for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
            add(first);
        }
        if (argc > 3) {
            raise(SIGKILL);
        }
    } else {
        hand_over(strcmp(argv[1], "ordered") == 0);
    }

    OK(aclrtSynchronizeDevice());
    OK(aclDestroyTensor(x_tensor));
    OK(aclDestroyTensor(y_tensor));
    OK(aclrtFree(x));
    OK(aclrtFree(y));
    OK(aclrtDestroyEvent(event));
    OK(aclrtDestroyStream(first));
    OK(aclrtDestroyStream(second));
    OK(aclrtResetDevice(0));
    OK(aclFinalize());
    return 0;
}
