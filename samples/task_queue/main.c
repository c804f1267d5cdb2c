/* A framework's task queue. One thread builds each operator's arguments, a second launches it, and
 * a third releases the arguments as soon as the launch has returned.
 *
 * To show that this is safe, the stream is held back until the last argument is gone, and host
 * data is overwritten before it is freed. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "acl/acl_op_compiler.h"

enum { SIDE = 16, COUNT = SIDE * SIDE, BYTES = COUNT * sizeof(float), ROUNDS = 51, DEPTH = 8 };

#define CHECK(call)                                                           \
    do {                                                                      \
        if ((call) != ACL_SUCCESS) {                                          \
            fprintf(stderr, "line %d: %s\n", __LINE__, aclGetRecentErrMsg()); \
            exit(EXIT_FAILURE);                                               \
        }                                                                     \
    } while (0)

/* One operator. Its operands are the inputs and then one output. */
typedef struct Task {
    char type[16];
    int operands;
    aclTensorDesc *descs[3];
    aclDataBuffer *buffers[3];
    aclopAttr *attr;
    int64_t host_data[2];
} Task;

/* From one thread to one other. A null task ends it. */
typedef struct Queue {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    Task *tasks[DEPTH];
    unsigned pushed, popped;
} Queue;

static Queue to_launch = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
static Queue to_release = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
static aclrtStream stream;

static void push(Queue *queue, Task *task) {
    pthread_mutex_lock(&queue->mutex);
    while (queue->pushed - queue->popped == DEPTH)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    queue->tasks[queue->pushed++ % DEPTH] = task;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->mutex);
}

static Task *pop(Queue *queue) {
    pthread_mutex_lock(&queue->mutex);
    while (queue->pushed == queue->popped)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    Task *task = queue->tasks[queue->popped++ % DEPTH];
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->mutex);
    return task;
}

/* Building */

static Task *new_task(const char *type) {
    Task *task = calloc(1, sizeof *task);
    if (task == NULL)
        exit(EXIT_FAILURE);
    snprintf(task->type, sizeof task->type, "%s", type);
    task->attr = aclopCreateAttr();
    return task;
}

static void add_matrix(Task *task, void *device) {
    const int64_t shape[] = {SIDE, SIDE};
    task->descs[task->operands] = aclCreateTensorDesc(ACL_FLOAT, 2, shape, ACL_FORMAT_ND);
    task->buffers[task->operands++] = aclCreateDataBuffer(device, BYTES);
}

static void add_host_vector(Task *task, aclDataType type, int64_t length, const void *values) {
    aclTensorDesc *desc = aclCreateTensorDesc(type, 1, &length, ACL_FORMAT_ND);
    size_t size = aclGetTensorDescSize(desc);
    CHECK(aclSetTensorPlaceMent(desc, ACL_MEMTYPE_HOST));
    memcpy(task->host_data, values, size);
    task->descs[task->operands] = desc;
    task->buffers[task->operands++] = aclCreateDataBuffer(task->host_data, size);
}

/* x = -transpose(x + step) */
static void build_round(void *x, float step) {
    Task *add = new_task("Add");
    add_matrix(add, x);
    add_host_vector(add, ACL_FLOAT, 1, &step);
    add_matrix(add, x);
    push(&to_launch, add);

    Task *transpose = new_task("Transpose");
    add_matrix(transpose, x);
    add_host_vector(transpose, ACL_INT64, 2, (int64_t[]){1, 0});
    add_matrix(transpose, x);
    push(&to_launch, transpose);

    Task *negate = new_task("Muls");
    add_matrix(negate, x);
    add_matrix(negate, x);
    CHECK(aclopSetAttrFloat(negate->attr, "value", -1));
    push(&to_launch, negate);
}

/* Launching and releasing */

static void *launch_tasks(void *context) {
    CHECK(aclrtSetCurrentContext(context));
    for (Task *task; (task = pop(&to_launch)) != NULL; push(&to_release, task)) {
        int inputs = task->operands - 1;
        CHECK(aclopCompileAndExecuteV2(task->type, inputs, task->descs, task->buffers, 1,
                                       &task->descs[inputs], &task->buffers[inputs], task->attr,
                                       ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, stream));
    }
    push(&to_release, NULL);
    return NULL;
}

static void *release_tasks(void *unused) {
    for (Task *task; (task = pop(&to_release)) != NULL; free(task)) {
        for (int i = 0; i < task->operands; i++) {
            aclDestroyTensorDesc(task->descs[i]);
            CHECK(aclDestroyDataBuffer(task->buffers[i]));
        }
        aclopDestroyAttr(task->attr);
        for (size_t i = 0; i < sizeof *task; i++)
            ((volatile unsigned char *)task)[i] = 0xFF;
    }
    return unused;
}

static void do_nothing(void *unused) {
    (void)unused;
}

/* Compares the device's matrix with what the rounds make of 0, 1, 2... */
static int count_wrong(const void *x) {
    float values[COUNT];
    CHECK(aclrtMemcpy(values, BYTES, x, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        int expected = ROUNDS % 2 ? i % SIDE * SIDE + i / SIDE : i;
        for (int round = 0; round < ROUNDS; round++)
            expected = -(expected + round);
        wrong += values[i] != (float)expected;
    }
    return wrong;
}

int main(void) {
    aclrtContext context;
    CHECK(aclInit(NULL));
    CHECK(aclrtSetDevice(0));
    CHECK(aclrtGetCurrentContext(&context));
    CHECK(aclrtCreateStream(&stream));

    float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)i;
    void *x;
    CHECK(aclrtMalloc(&x, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK(aclrtMemcpy(x, BYTES, values, BYTES, ACL_MEMCPY_HOST_TO_DEVICE));

    /* A blocking callback holds the stream until this thread calls aclrtProcessReport. */
    CHECK(aclrtSubscribeReport((uint64_t)pthread_self(), stream));
    CHECK(aclrtLaunchCallback(do_nothing, NULL, ACL_CALLBACK_BLOCK, stream));

    pthread_t launcher, releaser;
    if (pthread_create(&launcher, NULL, launch_tasks, context) != 0 ||
        pthread_create(&releaser, NULL, release_tasks, NULL) != 0)
        return EXIT_FAILURE;
    for (int round = 0; round < ROUNDS; round++)
        build_round(x, (float)round);
    push(&to_launch, NULL);
    pthread_join(launcher, NULL);
    pthread_join(releaser, NULL);

    /* Every argument is gone, and nothing has run. */
    aclrtStreamStatus status;
    CHECK(aclrtStreamQuery(stream, &status));
    int wrong = status != ACL_STREAM_STATUS_NOT_READY;
    CHECK(aclrtProcessReport(-1));
    CHECK(aclrtSynchronizeStream(stream));
    wrong += count_wrong(x);

    CHECK(aclrtUnSubscribeReport((uint64_t)pthread_self(), stream));
    CHECK(aclrtFree(x));
    CHECK(aclrtDestroyStream(stream));
    CHECK(aclrtResetDevice(0));
    CHECK(aclFinalize());

    puts(wrong ? "test failed" : "test pass");
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
