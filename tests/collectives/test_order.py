"""Sends and groups, several streams and communicators, graphs and traces."""

import json

import numpy as np
import pytest

from collectives.cases import KINDS, Case
from collectives.ranks import End, exit_in_order, failure_of, hold, run_ranks
from pyacl import api

INT32, SUM = api.HCCL_DATA_TYPE_INT32, api.HCCL_REDUCE_SUM
LONG = 100_000  # more elements than a channel holds


def filled(end, value, count=1):
    return end.put(np.full(count, value, np.int32))


def value_at(end, address, count=1):
    [value] = set(end.get(address, count, np.int32).tolist())
    return value


def send_in_turn(rank):
    end, counts = rank.join(), [3, LONG, 0, 3, 3, 3, 3, 3]
    xs = [filled(end, -1 if end.rank else i, count) for i, count in enumerate(counts)]
    for x, count in zip(xs, counts, strict=True):
        (api.HcclRecv if end.rank else api.HcclSend)(x, count, INT32, 1 - end.rank, *end.where)
    return [value_at(end, x, count) for x, count in zip(xs, counts, strict=True) if count]


def test_sends_and_receives_pair_up_in_order():
    assert run_ranks(send_in_turn, 2) == [[0, 1, 3, 4, 5, 6, 7]] * 2


def pass_round(rank):
    end = rank.join()
    x = filled(end, end.rank, LONG)
    api.HcclGroupStart()
    api.HcclGroupStart()
    api.HcclSend(x, LONG, INT32, (end.rank + 1) % end.size, *end.where)
    api.HcclGroupEnd()
    assert value_at(end, x, LONG) == end.rank, "the inner group's end queues nothing"
    api.HcclRecv(x, LONG, INT32, (end.rank - 1) % end.size, *end.where)
    api.HcclGroupEnd()
    assert "no open group" in failure_of(api.HcclGroupEnd)[1]
    return value_at(end, x, LONG)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_nested_groups_pass_one_buffer_round_a_ring(size):
    assert run_ranks(pass_round, size) == [size - 1, *range(size - 1)]


def swap_on_two_communicators(rank, shares_stream):
    first = rank.join()
    second = End(rank.join().comm, rank.number, first.stream if shares_stream else None)
    ends = [first, second]
    xs = [filled(end, 10 * i + rank.number, LONG) for i, end in enumerate(ends)]
    total = filled(first, 1)
    api.HcclGroupStart()
    for end, x in list(zip(ends, xs, strict=True))[:: -1 if rank.number else 1]:
        api.HcclSend(x, LONG, INT32, 1 - end.rank, *end.where)
        api.HcclRecv(x, LONG, INT32, 1 - end.rank, *end.where)
    api.HcclAllReduce(total, total, 1, INT32, SUM, *first.where)
    assert value_at(first, total) == 2, "a collective is not kept back"
    api.HcclGroupEnd()
    return [value_at(end, x, LONG) for end, x in zip(ends, xs, strict=True)]


@pytest.mark.parametrize("shares_stream", [False, True])
def test_a_group_of_two_communicators_in_either_order(shares_stream):
    assert run_ranks(swap_on_two_communicators, 2, shares_stream) == [[1, 11], [0, 10]]


def swap_in_one_thread(rank):
    ends = rank.join_alone(2)
    xs = [filled(end, end.rank, LONG) for end in ends]
    api.HcclGroupStart()
    for call in (api.HcclSend, api.HcclRecv):
        for end, x in zip(ends, xs, strict=True):
            call(x, LONG, INT32, 1 - end.rank, *end.where)
    api.HcclGroupEnd()
    assert api.aclrtGetDevice() == 1
    return [value_at(end, x, LONG) for end, x in zip(ends, xs, strict=True)]


def test_a_group_of_several_devices():
    assert run_ranks(swap_in_one_thread, 1, env={"PYACL_DEVICE_COUNT": 2}) == [[1, 0]]


def send_on_streams_in_turn(rank):
    first = rank.join()
    second, third = End(first.comm, 0), End(first.comm, 0)
    xs, y = [filled(first, i) for i in range(3)], filled(first, -1, 2)
    api.HcclGroupStart()
    api.HcclSend(xs[0], 1, INT32, 0, *first.where)
    api.HcclSend(xs[1], 1, INT32, 0, *second.where)
    refusal = failure_of(api.HcclSend, xs[2], 1, INT32, 0, *first.where)
    api.HcclGroupEnd()
    for i in range(2):
        api.HcclRecv(y + 4 * i, 1, INT32, 0, *third.where)
    return third.get(y, 2, np.int32).tolist(), *refusal


def test_a_group_never_lets_a_send_overtake_one_on_another_stream():
    [(received, status, message)] = run_ranks(send_on_streams_in_turn, 1)
    assert (received, status) == ([0, 1], api.HCCL_E_PARA)
    assert "use one stream for them" in message


def use_two_streams(rank):
    first = rank.join()
    second = End(first.comm, rank.number)
    xs = [filled(first, i) for i in range(6)]
    if rank.number == 0:
        hold(first.stream)
    for i, x in enumerate(xs):
        api.HcclAllReduce(x, x, 1, INT32, SUM, *(first, second)[(i + rank.number) % 2].where)
    rank.meet()
    if rank.number == 0:
        api.aclrtProcessReport(-1)
    second.synchronize()
    return [value_at(first, x) for x in xs]


def test_one_communicator_on_two_streams_keeps_the_order_of_the_calls():
    assert run_ranks(use_two_streams, 2) == [[0, 2, 4, 6, 8, 10]] * 2


def compute_meanwhile(rank):
    end = rank.join()
    other, x = End(end.comm, rank.number), filled(end, 1)
    if rank.number == 1:
        rank.hear(0)
    api.HcclAllReduce(x, x, 1, INT32, SUM, *end.where)
    if rank.number == 0:
        y = filled(other, -7, LONG)
        tensor = api.aclCreateTensor([LONG], api.ACL_INT32, None, 0, api.ACL_FORMAT_ND, [LONG], y)
        api.aclnnAbs(None, *api.aclnnAbsGetWorkspaceSize(tensor, tensor), other.stream)
        assert value_at(other, y, LONG) == 7
        assert api.aclrtStreamQuery(end.stream) == api.ACL_STREAM_STATUS_NOT_READY
        rank.tell(1, "go")
    return value_at(end, x)


def test_another_stream_computes_while_a_collective_waits():
    assert run_ranks(compute_meanwhile, 2) == [2, 2]


def wait_at_a_barrier(rank):
    end = rank.join()
    if rank.number == 2:
        rank.meet()
    api.HcclBarrier(*end.where)
    if rank.number != 2:
        status, _ = failure_of(api.aclrtSynchronizeStreamWithTimeout, end.stream, 20)
        assert status == api.ACL_ERROR_RT_STREAM_SYNC_TIMEOUT
        rank.meet()
    end.synchronize()


def test_a_barrier_holds_its_stream_until_the_last_rank_comes():
    run_ranks(wait_at_a_barrier, 3)


def split(rank):
    whole, sums = rank.join(), []
    for members in ([[3, 0], [1, 2]], [[3, 0], [1, 2]], [[0], [2, 3, 1]]) * 3:
        [own] = (ranks for ranks in members if rank.number in ranks)
        place = own.index(rank.number)
        end = End(api.HcclCreateSubCommConfig(whole.comm, own, 7, place, "part"), rank.number)
        assert (end.rank, end.size, api.HcclGetCommName(end.comm)) == (place, len(own), "part")
        x, y = filled(end, rank.number), filled(end, -1, len(own))
        api.HcclAllGather(x, y, 1, INT32, *end.where)
        assert end.get(y, len(own), np.int32).tolist() == own
        api.HcclAllReduce(x, x, 1, INT32, SUM, *whole.where)
        sums.append(value_at(whole, x))
        if len(sums) % 2:
            api.HcclCommDestroy(end.comm)
    return sums, api.HcclGetCommName(whole.comm)


def test_sub_communicators_also_again_under_the_same_id():
    sums, names = zip(*run_ranks(split, 4), strict=True)
    assert sums == ([6] * 9,) * 4
    assert len(set(names)) == 1


def capture(end, queue):
    api.aclmdlRICaptureBegin(end.stream, api.ACL_MODEL_RI_CAPTURE_MODE_GLOBAL)
    queue()
    return api.aclmdlRICaptureEnd(end.stream)


def replay_each_kind(rank):
    end = rank.join()
    other = End(end.comm, rank.number)
    for kind in KINDS:
        case = Case(kind, rank.size, 90, overlap=8)
        address = end.put(case.before[end.rank])
        graph = capture(end, lambda case=case, address=address: case.queue(end, address))
        assert np.array_equal(end.get(address, case.before[0].size, "u1"), case.before[end.rank])
        for on in (end, other):
            case.before[:] = case.before[::-1]
            on.write(address, case.before[end.rank])
            api.aclmdlRIExecuteAsync(graph, on.stream)
            Case("AllReduce", rank.size, 5).run([end])
            case.verify(on, address)
        api.aclmdlRIDestroy(graph)


def test_graphs_replay_each_kind_on_new_data_among_other_calls():
    run_ranks(replay_each_kind, 3)


def outlive_the_communicator(rank):
    end = rank.join()
    graph = capture(end, lambda: api.HcclBarrier(*end.where))
    api.aclmdlRIExecuteAsync(graph, end.stream)
    api.HcclCommDestroy(end.comm)
    end.synchronize()
    refusal = failure_of(api.aclmdlRIExecuteAsync, graph, end.stream)
    api.aclFinalize()
    return refusal


def test_a_graph_that_outlives_its_communicator_is_refused_and_freed():
    for status, message in run_ranks(outlive_the_communicator, 2):
        assert status == api.ACL_ERROR_RT_INVALID_HANDLE
        assert "communicator has been destroyed" in message


def abandon_a_capture(rank):
    end = rank.join()
    api.aclmdlRICaptureBegin(end.stream, api.ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
    api.HcclBarrier(*end.where)
    api.HcclCommDestroy(end.comm)
    api.aclFinalize()


def test_an_unfinished_capture_may_hold_the_last_of_a_communicator():
    run_ranks(abandon_a_capture, 1)


def gather_and_finish(rank):
    ends = rank.join_alone(2)
    Case("AllGather", 2, 10).run(ends)
    api.aclFinalize()
    exit_in_order()


def test_a_trace_has_a_slice_for_each_rank(tmp_path):
    env = {"PYACL_DEVICE_COUNT": 2, "PYACL_TRACE": tmp_path / "trace.json"}
    run_ranks(gather_and_finish, 1, env=env, may_end=[0])
    events = json.loads((tmp_path / "trace.json").read_text())
    slices = [event for event in events if event.get("cat") == "collective"]
    assert [event["name"] for event in slices] == ["HcclAllGather"] * 2
    sizes = {"ranks": 2, "bytes sent": 40, "bytes received": 80}
    assert sorted(event["args"]["rank"] for event in slices) == [0, 1]
    assert all(event["args"].items() >= sizes.items() for event in slices)
