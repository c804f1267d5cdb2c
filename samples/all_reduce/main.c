/* Two processes, each with a device, add up their buffers. Link with -lhccl, and run it under
 * `pyacl run --devices 2`.
 */
#define _POSIX_C_SOURCE 200809L
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "acl/acl.h"
#include "hccl/hccl.h"

enum { RANKS = 2, COUNT = 1024, BYTES = COUNT * sizeof(float) };

#define CHECK(call)                                                           \
    do {                                                                      \
        if ((call) != 0) {                                                    \
            fprintf(stderr, "line %d: %s\n", __LINE__, aclGetRecentErrMsg()); \
            exit(EXIT_FAILURE);                                               \
        }                                                                     \
    } while (0)

/* Rank 0 makes the root info. Any way of carrying it to the others will do: here, a pipe. */
static HcclComm join(int rank, int pipe_end) {
    HcclRootInfo root;
    if (rank == 0) {
        CHECK(HcclGetRootInfo(&root));
    }
    FILE *file = fdopen(pipe_end, rank == 0 ? "w" : "r");
    if (file == NULL ||
        (rank == 0 ? fwrite(&root, sizeof root, 1, file) : fread(&root, sizeof root, 1, file)) != 1)
        exit(EXIT_FAILURE);
    fclose(file);
    HcclComm comm;
    CHECK(HcclCommInitRootInfo(RANKS, &root, rank, &comm));
    return comm;
}

/* Gives the number of wrong elements. */
static int run_rank(int rank, int pipe_end) {
    aclrtStream stream;
    void *device;
    CHECK(aclInit(NULL));
    CHECK(aclrtSetDevice(rank));
    CHECK(aclrtCreateStream(&stream));
    CHECK(aclrtMalloc(&device, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
    HcclComm comm = join(rank, pipe_end);

    float host[COUNT];
    for (int i = 0; i < COUNT; i++)
        host[i] = (float)(i + rank);
    CHECK(aclrtMemcpy(device, BYTES, host, BYTES, ACL_MEMCPY_HOST_TO_DEVICE));
    CHECK(HcclAllReduce(device, device, COUNT, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm, stream));
    CHECK(aclrtSynchronizeStream(stream));
    CHECK(aclrtMemcpy(host, BYTES, device, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += host[i] != (float)(2 * i + 1);

    CHECK(HcclCommDestroy(comm));
    CHECK(aclrtFree(device));
    CHECK(aclrtDestroyStream(stream));
    CHECK(aclrtResetDevice(rank));
    CHECK(aclFinalize());
    return wrong;
}

int main(void) {
    int ends[2], status = 0;
    pid_t child = pipe(ends) == 0 ? fork() : -1; /* before aclInit */
    if (child < 0)
        return EXIT_FAILURE;
    int rank = child == 0;
    close(ends[rank]);
    int wrong = run_rank(rank, ends[1 - rank]);
    if (rank == 0) {
        wrong += waitpid(child, &status, 0) != child || status != 0;
        puts(wrong == 0 ? "test pass" : "test fail");
    }
    return wrong != 0;
}
