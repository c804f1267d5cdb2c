/* The buffers and handles of collectives. One thread drives both ranks. */
#include "cases.h"

#include "hccl/hccl.h"

/* The scene is rank 0's. Rank 1 makes no mistakes. */
typedef struct Pair {
    Scene s;
    HcclComm comms[2];
    aclrtStream stream;
    char *x;
} Pair;

static Pair begin_pair(void) {
    setenv("PYACL_DEVICE_COUNT", "2", 1);
    Pair pair = {.s = begin()};
    OK(HcclCommInitAll(2, (int32_t[]){0, 1}, pair.comms));
    OK(aclrtSetDevice(1));
    pair.stream = new_stream();
    pair.x = device_zeros(PAGE);
    OK(aclrtSetDevice(0));
    return pair;
}

static void end_pair(Pair pair) {
    OK(aclrtSetDevice(1) || aclrtSynchronizeStream(pair.stream));
    OK(aclrtFree(pair.x) || aclrtDestroyStream(pair.stream) || aclrtSetDevice(0));
    OK(aclrtSynchronizeDevice() || HcclCommDestroy(pair.comms[1]));
    OK(pair.comms[0] != NULL ? HcclCommDestroy(pair.comms[0]) : 0);
    end(pair.s);
}

#define FLOATS COUNT, HCCL_DATA_TYPE_FP32
#define SUM(from, to, comm, stream) HcclAllReduce(from, to, FLOATS, HCCL_REDUCE_SUM, comm, stream)

static void the_other_sums(const Pair *p) {
    OK(aclrtSetDevice(1) || SUM(p->x, p->x, p->comms[1], p->stream) || aclrtSetDevice(0));
}

static void order_unless_buggy(aclrtStream earlier, aclrtStream later) {
    if (!BUG) {
        order(earlier, later);
    }
}

CASE(a_collective_races_with_another_stream) {
    FINDS("stream-race 1");
    Pair p = begin_pair();
    OK(aclrtMemsetAsync(p.s.x, BYTES, 1, BYTES, p.s.b)); /* here */
    order_unless_buggy(p.s.b, p.s.a);
    OK(SUM(p.s.x, p.s.y, p.comms[0], p.s.a)); /* here */
    the_other_sums(&p);
    end_pair(p);
}

CASE(a_communicator_does_not_order_its_streams) {
    FINDS("stream-race 1");
    Pair p = begin_pair();
    OK(SUM(p.s.x, p.s.y, p.comms[0], p.s.a)); /* here */
    order_unless_buggy(p.s.a, p.s.b);
    OK(SUM(p.s.y, p.s.x + BYTES, p.comms[0], p.s.b)); /* here */
    the_other_sums(&p);
    the_other_sums(&p);
    end_pair(p);
}

CASE(a_result_is_read_before_the_wait) {
    FINDS("missing-sync 1");
    Pair p = begin_pair();
    OK(SUM(p.s.x, p.s.y, p.comms[0], p.s.a)); /* here */
    the_other_sums(&p);
    wait_unless_buggy(p.s.a);
    OK(aclrtMemcpy(p.s.host, 1, p.s.y + BYTES - 1, 1, D2H)); /* here */
    end_pair(p);
}

CASE(unwritten_memory_is_reduced) {
    FINDS("uninitialized-read 1");
    Pair p = begin_pair();
    char *data = device_memory(BYTES);
    OK(aclrtMemset(data, BYTES, 0, BYTES - BUG));
    OK(SUM(data, data, p.comms[0], p.s.a)); /* here */
    the_other_sums(&p);
    OK(aclrtSynchronizeStream(p.s.a) || aclrtFree(data));
    end_pair(p);
}

CASE(only_the_received_parts_count_as_written) {
    FINDS("uninitialized-read 1");
    Pair p = begin_pair();
    char *data = device_memory(BYTES + 4);
    uint64_t counts[] = {COUNT / 2, COUNT / 2}, places[] = {0, COUNT / 2 + BUG};
    HcclDataType type = HCCL_DATA_TYPE_FP32;
    OK(HcclAllGatherV(p.s.x, COUNT / 2, data, counts, places, type, p.comms[0], p.s.a));
    OK(negate(vector(data), vector(p.s.y), NULL, p.s.a) || aclrtSetDevice(1));
    OK(HcclAllGatherV(p.x, COUNT / 2, p.x + BYTES, counts, places, type, p.comms[1], p.stream));
    OK(aclrtSetDevice(0) || aclrtSynchronizeStream(p.s.a) || aclrtFree(data));
    end_pair(p);
}

CASE(a_buffer_is_freed_under_a_collective) {
    FINDS("use-after-free 1");
    Pair p = begin_pair();
    char *data = device_zeros(BYTES);
    OK(SUM(data, p.s.y, p.comms[0], p.s.a)); /* here */
    the_other_sums(&p);
    wait_unless_buggy(p.s.a);
    OK(aclrtFree(data)); /* here */
    end_pair(p);
}

CASE(a_freed_buffer_is_sent) {
    FINDS("use-after-free 1");
    Pair p = begin_pair();
    char *data = device_zeros(BYTES);
    OK(aclrtFree(data));
    IS(BUG ? HCCL_E_PARA : 0, SUM(BUG ? data : p.s.x, p.s.y, p.comms[0], p.s.a));
    if (!BUG) {
        the_other_sums(&p);
    }
    end_pair(p);
}

CASE(a_gather_has_no_room_for_all_ranks) {
    FINDS("out-of-bounds 1");
    Pair p = begin_pair();
    char *data = device_memory(2 * BYTES - BUG);
    IS(BUG ? HCCL_E_PARA : 0, HcclAllGather(p.s.x, data, FLOATS, p.comms[0], p.s.a)); /* here */
    OK(aclrtSetDevice(1));
    OK(BUG ? 0 : HcclAllGather(p.x, p.x, FLOATS, p.comms[1], p.stream));
    OK(aclrtSetDevice(0) || aclrtSynchronizeStream(p.s.a) || aclrtFree(data));
    end_pair(p);
}

CASE(a_communicator_is_never_destroyed) {
    FINDS("leak 1");
    Pair p = begin_pair();
    p.comms[0] = BUG ? NULL : p.comms[0];
    end_pair(p);
}

CASE(a_destroyed_communicator_is_used) {
    FINDS("stale-handle 1");
    Pair p = begin_pair();
    HcclComm alone = NULL;
    OK(HcclCommInitAll(1, (int32_t[]){0}, &alone));
    OK(HcclCommDestroy(alone));                             /* here */
    OK(BUG ? HcclBarrier(alone, p.s.a) != HCCL_E_PARA : 0); /* here */
    end_pair(p);
}

CASE(each_call_of_a_group_has_its_own_line) {
    FINDS("stream-race 1");
    Pair p = begin_pair();
    OK(HcclGroupStart());
    OK(HcclSend(p.s.x, FLOATS, 0, p.comms[0], p.s.a));
    OK(HcclSend(p.s.x + BYTES, FLOATS, 0, p.comms[0], p.s.a));
    OK(HcclRecv(p.s.y, FLOATS, 0, p.comms[0], p.s.a));
    OK(HcclRecv(p.s.y + BYTES, FLOATS, 0, p.comms[0], p.s.a)); /* here */
    OK(HcclGroupEnd());
    order_unless_buggy(p.s.a, p.s.b);
    OK(aclrtMemsetAsync(p.s.y + BYTES, 1, 1, 1, p.s.b)); /* here */
    end_pair(p);
}

CASE(a_replayed_collective_races_with_another_stream) {
    FINDS("stream-race 1");
    Pair p = begin_pair();
    aclmdlRI graph = NULL;
    OK(aclmdlRICaptureBegin(p.s.a, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    OK(SUM(p.s.x, p.s.y, p.comms[0], p.s.a)); /* here */
    OK(aclmdlRICaptureEnd(p.s.a, &graph));
    OK(aclrtMemsetAsync(p.s.x, 8, 0, 8, p.s.b)); /* here */
    order_unless_buggy(p.s.b, p.s.a);
    OK(aclmdlRIExecuteAsync(graph, p.s.a) || aclmdlRIDestroy(graph));
    the_other_sums(&p);
    end_pair(p);
}
