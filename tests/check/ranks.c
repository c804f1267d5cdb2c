/* Mistakes that ranks make together, each with its correction, as in cases.h. A rank is a process,
 * and catches its error. The lines that the finding must show are marked. */
#include "cases.h"

#include "aclnnop/aclnn_matmul_all_reduce.h"
#include "hccl/hccl.h"

#include <sys/mman.h>
#include <sys/wait.h>

enum { MISMATCH = 107000, LOST = 507048 };

static int rank, size;
static aclrtStream stream;
static char *x, *y;
static HcclComm world;
static HcclRootInfo *roots;

#define FLOATS COUNT, HCCL_DATA_TYPE_FP32
#define SUM(count, comm) \
    HcclAllReduce(x, x, count, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm, stream)
#define SEND(to, comm) HcclSend(x, FLOATS, to, comm, stream)
#define RECEIVE(from, comm) HcclRecv(y, FLOATS, from, comm, stream)

static void use_devices(void) {
    setenv("PYACL_DEVICE_COUNT", "12", 1);
}

/* Returns in each rank. The parent waits, and exits with 1 unless all exit with 0. */
static void start_ranks(int count) {
    use_devices();
    roots =
        mmap(NULL, 3 * sizeof *roots, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) { /* a first call here would decide for all whether they are checked */
        _exit(HcclGetRootInfo(&roots[0]) || HcclGetRootInfo(&roots[1]) ||
              HcclGetRootInfo(&roots[2]));
    }
    wait(NULL);
    size = count;
    for (rank = 0; rank < size; rank++) {
        if (fork() == 0) {
            if (getenv("UNCHECKED_RANK") != NULL && atoi(getenv("UNCHECKED_RANK")) == rank) {
                unsetenv("PYACL_CHECK_DIR");
            }
            OK(aclInit(NULL) || aclrtSetDevice(rank));
            stream = new_stream();
            x = device_zeros(PAGE);
            y = device_zeros(PAGE);
            return;
        }
    }
    int failures = 0;
    for (int status = 0; wait(&status) > 0;) {
        failures += status != 0;
    }
    _exit(failures > 0);
}

static HcclComm join(int root) {
    HcclComm comm = NULL;
    OK(HcclCommInitRootInfo(size, &roots[root], rank, &comm));
    return comm;
}

static void start_world(int count) {
    start_ranks(count);
    world = join(0);
}

/* Leaves through _exit, so that there are no leaks. */
static void finish(const char *words) {
    IS(BUG ? MISMATCH : 0, aclrtSynchronizeDevice());
    CHECK(!BUG || strstr(last_message(), words));
    _exit(0);
}

/* Requests that differ */

CASE(counts_differ) {
    start_world(3);
    if (rank != 1) {
        OK(SUM(8, world)); /* here */
    } else {
        OK(SUM(8 - BUG, world)); /* here */
    }
    finish("the ranks disagree");
}

static aclOpExecutor *plan_sum_of_products(int64_t rows, int64_t columns, uint64_t *bytes) {
    char name[COMM_NAME_MAX_LENGTH];
    OK(HcclGetCommName(world, name));
    aclTensor *tensors[3];
    int64_t shapes[][2] = {{rows, 1}, {1, columns}, {rows, columns}};
    for (int i = 0; i < 3; i++) {
        tensors[i] = aclCreateTensor(shapes[i], 2, ACL_FLOAT16, NULL, 0, ACL_FORMAT_ND, NULL, 0,
                                     i < 2 ? x : y);
    }
    aclOpExecutor *executor = NULL;
    OK(aclnnMatmulAllReduceGetWorkspaceSize(tensors[0], tensors[1], NULL, name, "sum", 0, 1,
                                            tensors[2], bytes, &executor));
    return executor;
}

CASE(an_operators_shapes_differ) {
    start_world(2);
    uint64_t bytes = 0;
    int64_t rows = rank == 1 && BUG ? 6 : 4;
    aclOpExecutor *executor = plan_sum_of_products(rows, 24 / rows, &bytes);
    void *workspace = device_memory(bytes);
    if (rank == 0) {
        OK(aclnnMatmulAllReduce(workspace, bytes, executor, stream)); /* here */
    } else {
        OK(aclnnMatmulAllReduce(workspace, bytes, executor, stream)); /* here */
    }
    finish("rows of 4");
}

CASE(ring_of_an_operator_and_a_send) {
    start_world(2);
    uint64_t bytes = 0;
    aclOpExecutor *executor = plan_sum_of_products(4, 6, &bytes);
    void *workspace = device_memory(bytes);
    if (rank == 0) {
        OK(aclnnMatmulAllReduce(workspace, bytes, executor, stream)); /* here */
        OK(SEND(1, world));
    } else {
        OK(BUG && RECEIVE(0, world)); /* here */
        OK(aclnnMatmulAllReduce(workspace, bytes, executor, stream));
        OK(!BUG && RECEIVE(0, world));
    }
    finish("ring");
}

CASE(a_send_and_its_receive_differ) {
    start_world(2);
    if (rank == 0) {
        OK(HcclGroupStart() || SEND(1, world));
        OK(HcclSend(x, 8 + BUG, HCCL_DATA_TYPE_FP32, 1, world, stream)); /* here */
        OK(HcclGroupEnd());
    } else {
        OK(RECEIVE(0, world));
        OK(HcclRecv(y, 8, HCCL_DATA_TYPE_FP32, 0, world, stream)); /* here */
    }
    finish("the ranks disagree");
}

CASE(varying_counts_differ) {
    start_world(2);
    uint64_t counts[] = {4, 4}, places[] = {0, 8};
    HcclDataType type = HCCL_DATA_TYPE_FP32;
    if (rank == 0) {
        OK(HcclAllGatherV(x, 4, y, counts, places, type, world, stream)); /* here */
    } else {
        counts[0] += BUG;
        OK(HcclAllGatherV(x, 4, y, counts, places, type, world, stream)); /* here */
    }
    finish("disagree on the counts");
}

CASE(sizes_differ_while_joining) {
    start_ranks(2);
    if (rank == 0) {
        IS(BUG, HcclCommInitRootInfo(2, roots, 0, &world)); /* here */
    } else {
        IS(BUG, HcclCommInitRootInfo(2 + BUG, roots, 1, &world)); /* here */
    }
    _exit(0);
}

CASE(two_join_as_one_rank) {
    start_ranks(2);
    IS(BUG, HcclCommInitRootInfo(2, roots, BUG ? 0 : rank, &world)); /* here */
    _exit(0);
}

/* Rings of queued work */

CASE(ring_of_two_sends) {
    start_world(2);
    if (BUG || rank == 0) {
        OK(SEND(1 - rank, world)); /* here */
    }
    OK(RECEIVE(1 - rank, world));
    OK(BUG || rank == 0 ? 0 : SEND(0, world));
    finish("in a ring");
}

CASE(ring_of_two_receives) {
    start_world(2);
    OK(BUG ? 0 : HcclGroupStart());
    OK(RECEIVE(1 - rank, world)); /* here */
    OK(SEND(1 - rank, world));
    OK(BUG ? 0 : HcclGroupEnd());
    finish("in a ring");
}

CASE(ring_of_a_send_and_a_collective) {
    start_world(2);
    if (rank == 0) {
        OK(SEND(1, world)); /* here */
        OK(SUM(8, world));
    } else {
        OK(BUG ? 0 : RECEIVE(0, world));
        OK(SUM(8, world)); /* here */
        OK(BUG ? RECEIVE(0, world) : 0);
    }
    finish("in a ring");
}

CASE(ring_of_two_communicators_and_an_event) {
    start_world(2);
    HcclComm comms[] = {world, join(1)};
    int first = BUG && rank == 1;
    OK(SUM(8, comms[first])); /* here */
    aclrtStream other = new_stream();
    order(stream, other);
    OK(HcclBarrier(comms[!first], other));
    finish("in a ring");
}

/* No communicator has all three, so the error must be carried round. */
CASE(ring_of_three_pairs) {
    start_ranks(3);
    HcclComm pairs[3]; /* of rank i, which is its 0, and the next */
    for (int i = 0; i < 3; i++) {
        if (i != (rank + 1) % 3) {
            OK(HcclCommInitRootInfo(2, &roots[i], i != rank, &pairs[i]));
        }
    }
    if (BUG || rank != 0) {
        OK(SEND(1, pairs[rank])); /* here */
    }
    OK(RECEIVE(0, pairs[(rank + 2) % 3]));
    OK(BUG || rank != 0 ? 0 : SEND(1, pairs[0]));
    finish("in a ring");
}

/* It is longer than a finding's list. */
CASE(ring_of_twelve) {
    start_world(12);
    OK(BUG ? 0 : HcclGroupStart());
    OK(SEND((rank + 1) % size, world)); /* here */
    OK(RECEIVE((rank + size - 1) % size, world));
    OK(BUG ? 0 : HcclGroupEnd());
    finish("through 8 more");
}

/* Each rank is in several rings. One that is outside the reported ring may fail the other
 * communicator first, for want of its first sum. */
CASE(ring_of_two_halves) {
    start_world(6);
    HcclComm comms[] = {world, join(1)};
    int first = BUG && rank % 2;
    OK(SUM(8, comms[first])); /* here */
    OK(SUM(8, comms[!first]));
    aclError status = aclrtSynchronizeDevice();
    CHECK(BUG ? (status == MISMATCH || status == LOST) && strstr(last_message(), "in a ring")
              : !status);
    _exit(0);
}

CASE(ring_in_a_graph) {
    start_world(2);
    aclmdlRI graph = NULL;
    OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    OK(BUG ? 0 : HcclGroupStart());
    OK(SEND(1 - rank, world)); /* here */
    OK(RECEIVE(1 - rank, world));
    OK(BUG ? 0 : HcclGroupEnd());
    OK(aclmdlRICaptureEnd(stream, &graph) || aclmdlRIExecuteAsync(graph, stream));
    finish("in a ring");
}

CASE(ring_of_ranks_that_exit) {
    start_world(2);
    if (BUG || rank == 0) {
        OK(RECEIVE(1 - rank, world)); /* here */
    } else {
        OK(SEND(0, world));
    }
    IS(BUG ? MISMATCH : 0, pyaclFinishAtExit(false));
    CHECK(!BUG || strstr(last_message(), "or exiting"));
    _exit(0);
}

/* Rings through programs that wait */

CASE(programs_wait_after_their_sends) {
    start_world(2);
    OK(BUG || rank == 0 ? SEND(1 - rank, world) : RECEIVE(0, world)); /* here */
    finish("before synchronising");
}

CASE(programs_wait_between_their_devices) {
    use_devices();
    HcclComm comms[2];
    stream = start();
    OK(HcclCommInitAll(2, (int32_t[]){0, 1}, comms));
    OK(HcclBarrier(comms[0], stream)); /* here */
    if (!BUG) {
        usleep(500 * 1000);
        OK(aclrtSetDevice(1) || HcclBarrier(comms[1], new_stream()));
    }
    finish("before synchronising");
}

/* Waits that are no mistake. Each lasts longer than a ring takes to be found. */

enum { LONG_SECONDS = 5 };

CASE(correct_pipeline_behind_a_slow_rank) {
    start_world(4);
    sleep(rank == 0 ? LONG_SECONDS : 0);
    for (int step = 0; step < 3; step++) {
        OK(rank > 0 ? RECEIVE(rank - 1, world) : 0);
        OK(rank < 3 ? SEND(rank + 1, world) : 0);
    }
    OK(SUM(8, world));
    finish("");
}

/* Rank 1 waits for rank 0's first send, which is behind a callback. That rank's second send is
 * behind a receive that needs rank 1, but this is no ring. */
CASE(correct_lane_on_two_streams) {
    start_world(2);
    if (rank == 0) {
        hold(stream);
        OK(SEND(1, world));
        stream = new_stream();
        OK(RECEIVE(1, world) || SEND(1, world));
        sleep(2);
        OK(aclrtProcessReport(-1));
    } else {
        OK(RECEIVE(0, world) || SEND(0, world) || RECEIVE(0, world));
    }
    finish("");
}

static void *send_later(void *unused) {
    OK(aclrtSetDevice(rank));
    sleep(LONG_SECONDS);
    OK(HcclSend(x, FLOATS, 1 - rank, world, new_stream()));
    return unused;
}

CASE(correct_thread_that_sends_later) {
    start_world(2);
    pthread_t thread;
    OK(pthread_create(&thread, NULL, send_later, NULL));
    OK(RECEIVE(1 - rank, world) || aclrtSynchronizeStream(stream) || pthread_join(thread, NULL));
    finish("");
}

/* At exit, other work that may block is dropped after ten seconds. */

CASE(exit_waits_for_a_slow_rank) {
    start_world(2);
    sleep(rank == 1 ? 13 : 0);
    OK(SUM(8, world) || pyaclFinishAtExit(false));
    _exit(0);
}

CASE(exit_after_a_failure_does_not) {
    start_world(2);
    if (rank == 0) {
        OK(SUM(8, world));
        pyaclNoteFailedProgram();
        CHECK(pyaclFinishAtExit(false) != 0);
    }
    for (HcclResult error = 0; error == 0; usleep(50 * 1000)) {
        OK(HcclGetCommAsyncError(world, &error));
    }
    _exit(0);
}

/* Rank 1 only polls, so no ring is seen. */
CASE(exit_does_not_hold_up_a_rank_that_needs_more) {
    start_world(2);
    OK(RECEIVE(1 - rank, world));
    CHECK(rank != 0 || pyaclFinishAtExit(false) != 0);
    for (aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
         rank == 1 && status != ACL_STREAM_STATUS_COMPLETE; usleep(50 * 1000)) {
        pyaclPeekStream(stream, &status);
    }
    IS(LOST, rank == 1 ? aclrtSynchronizeStream(stream) : LOST);
    _exit(0);
}
