/* Each thread has a message of its own. */
#include "harness.h"

enum { THREADS = 300, FIRST_BAD_DEVICE = 1000 };

static pthread_barrier_t all_failed;

static void *fail_and_read(void *given) {
    int device = *(const int *)given;
    char number[16];
    snprintf(number, sizeof number, "%d", device);
    CHECK(aclGetRecentErrMsg() == NULL);
    IS(107001, aclrtSetDevice(device));
    pthread_barrier_wait(&all_failed);
    SAYS(number);
    pthread_barrier_wait(&all_failed);
    return NULL;
}

/* More than base/status.c has static buffers for, and the second round reuses the first's. */
CASE(hundreds_of_threads_keep_their_own) {
    OK(aclInit(NULL));
    OK(pthread_barrier_init(&all_failed, NULL, THREADS));
    pthread_attr_t small;
    OK(pthread_attr_init(&small));
    OK(pthread_attr_setstacksize(&small, 1 << 20));
    pthread_t threads[THREADS];
    int devices[THREADS];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < THREADS; i++) {
            devices[i] = FIRST_BAD_DEVICE + round * THREADS + i;
            OK(pthread_create(&threads[i], &small, fail_and_read, &devices[i]));
        }
        for (int i = 0; i < THREADS; i++) {
            OK(pthread_join(threads[i], NULL));
        }
    }
    OK(aclFinalize());
}

/* onnxruntime fails a node if there is any message, and ggml makes a call before it prints one. */
CASE(a_message_is_given_once) {
    start();
    CHECK(aclGetRecentErrMsg() == NULL);
    IS(107001, aclrtSetDevice(FIRST_BAD_DEVICE));
    OK(aclrtGetDevice(&(int32_t){0}));
    const char *message = aclGetRecentErrMsg();
    CHECK(aclGetRecentErrMsg() == NULL);
    CHECK(strstr(message, "aclrtSetDevice: deviceId is 1000"));
}
