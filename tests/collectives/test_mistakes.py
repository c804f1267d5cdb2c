"""Ranks that disagree, fail or go. Every rank must learn of it, and why."""

import contextlib
import os
import re
import signal
import sys

import numpy as np
import pytest

from collectives.cases import KINDS, Case
from collectives.ranks import HANG_SECONDS, exit_in_order, failure_of, hold, interrupt, run_ranks
from pyacl import AclError, api
from support.toolkit import run

FP32, INT32, SUM = api.HCCL_DATA_TYPE_FP32, api.HCCL_DATA_TYPE_INT32, api.HCCL_REDUCE_SUM
DISAGREED, TIMED_OUT = api.ACL_ERROR_RT_PARAM_INVALID, 507048


def zeros(end, count=64):
    return end.put(np.zeros(count, np.float32))


def fault_of(end):
    """Also makes sure that the communicator stays broken, and says the same when it is asked."""
    status, message = failure_of(end.synchronize)
    result, reason = api.HcclGetCommAsyncError(end.comm), api.aclGetRecentErrMsg()
    api.HcclBarrier(*end.where)
    again = failure_of(end.synchronize)[1]
    assert reason.removeprefix("HcclGetCommAsyncError: ") in again
    return status, result, message


def run_own_case(rank, cases):
    end, case = rank.join(), cases[rank.number]
    address = end.put(case.before[end.rank])
    assert api.HcclGetCommAsyncError(end.comm) == api.HCCL_SUCCESS
    rank.meet()
    case.queue(end, address)
    return fault_of(end)


def assert_all_say(faults, status, result, *patterns):
    assert faults
    for fault in faults:
        assert fault[:2] == (status, result), fault
        assert all(re.search(pattern, fault[2]) for pattern in patterns), fault


@pytest.mark.parametrize(
    ("kind", "change", "usual", "odd"),
    [
        ("AllReduce", {"kind": "AllGather"}, "HcclAllReduce of 6", "HcclAllGather of 6 float32"),
        ("AllReduce", {"count": 0}, "of 6 float32", "of 0 float32"),
        ("AllGather", {"count": 99999}, "of 6 float32", "of 99999 float32"),
        ("AlltoAll", {"type": "INT32"}, "of 6 float32", "of 6 int32"),
        ("ReduceScatter", {"op": "MAX"}, "by sum", "by max"),
        ("Broadcast", {"seed": 1}, "with root 0", "with root 1"),
        ("Reduce", {"seed": 2}, "with root 0", "with root 2"),
        ("Scatter", {"seed": 1}, "with root 0", "with root 1"),
        ("AlltoAllV", {"type": "FP16"}, "of float32", "of float16"),
    ],
)
def test_a_rank_asks_for_something_else(kind, change, usual, odd):
    fields = {"kind": kind, "size": 3, "count": 6}
    faults = run_ranks(run_own_case, 3, [Case(**fields), Case(**fields | change), Case(**fields)])
    named = f"ranks 0, 2 asked for [^;]*{usual}", f"rank 1 asked for [^;]*{odd}"
    assert_all_say(faults, DISAGREED, api.HCCL_E_PARA, *named)


def miscount(rank, kind, giver, taker):
    """The taker expects far more than the giver has, which is nothing."""
    end, many = rank.join(), 50_000
    x, y = zeros(end), zeros(end, many)
    nothing = [0] * end.size
    expected = [many * (end.rank == taker and other == giver) for other in range(end.size)]
    rank.meet()
    if kind == "AllGatherV":
        api.HcclAllGatherV(x, 0, y, expected, nothing, FP32, *end.where)
    elif kind == "ReduceScatterV":
        api.HcclReduceScatterV(x, nothing, nothing, y, max(expected), FP32, SUM, *end.where)
    else:
        api.HcclAlltoAllV(x, nothing, nothing, FP32, y, expected, nothing, FP32, *end.where)
    return fault_of(end)


@pytest.mark.parametrize("kind", ["AllGatherV", "ReduceScatterV", "AlltoAllV"])
@pytest.mark.parametrize(("size", "giver", "taker"), [(1, 0, 0), (3, 1, 1), (3, 2, 0)])
def test_varying_counts_differ(kind, size, giver, taker):
    faults = run_ranks(miscount, size, kind, giver, taker)
    giver = r"\d" if kind == "ReduceScatterV" else giver
    text = f"Hccl{kind}.*rank {giver} has 0 elements for rank {taker}, which expects 50000"
    assert_all_say(faults, DISAGREED, api.HCCL_E_PARA, text)


def send_and_receive(rank, count, dtype):
    end = rank.join()
    if end.rank == 0:
        api.HcclSend(zeros(end), 8, FP32, 1, *end.where)
    else:
        api.HcclRecv(zeros(end), count, dtype, 0, *end.where)
    return fault_of(end)


@pytest.mark.parametrize(
    ("count", "dtype", "text"), [(7, FP32, "7 float32"), (8, INT32, "8 int32")]
)
def test_a_receive_differs_from_its_send(count, dtype, text):
    named = (
        "rank 0 asked for HcclSend of 8 float32 to rank 1",
        f"rank 1 asked for HcclRecv of {text}",
    )
    assert_all_say(run_ranks(send_and_receive, 2, count, dtype), DISAGREED, api.HCCL_E_PARA, *named)


def lose_the_last(rank, how):
    end = rank.join()
    process = rank.share(os.getpid(), 2)
    rank.meet()
    if end.rank != 2:
        api.HcclBarrier(*end.where)
        fault = fault_of(end)
        rank.tell(2, "seen")
        return *fault, process
    if how == "destroy":
        api.HcclCommDestroy(end.comm)
    elif how == "finalize":
        api.aclFinalize()
    elif how == "exit":
        exit_in_order()
    elif how == "kill" or (how == "fork and kill" and os.fork() != 0):
        os.kill(process, signal.SIGKILL)
    signal.alarm(HANG_SECONDS)  # a fork has none
    rank.hear(0)
    rank.hear(1)
    if os.getpid() != process:
        os._exit(0)
    return None


@pytest.mark.parametrize(
    ("how", "text"),
    [
        ("destroy", "left the communicator"),
        ("finalize", "left the communicator"),
        ("exit", "died, or ended without leaving"),
        ("kill", "died"),
        ("fork and kill", "died"),
    ],
)
def test_a_rank_is_gone(how, text):
    """The forked child lives until the others have seen the death."""
    faults = run_ranks(lose_the_last, 3, how, may_end=[2])[:2]
    named = rf"rank 2 \(process {faults[0][3]}\) {text}.* HcclBarrier"
    assert_all_say(faults, TIMED_OUT, api.HCCL_E_REMOTE, named)


def test_a_rank_never_makes_the_call():
    faults = run_ranks(lose_the_last, 3, "stay away", env={"HCCL_EXEC_TIMEOUT": 1})[:2]
    named = "EI0002: rank [01] waited 1 s for rank 2 in HcclBarrier.*HCCL_EXEC_TIMEOUT"
    assert_all_say(faults, TIMED_OUT, api.HCCL_E_TIMEOUT, named)


def fork_and_go_on(rank):
    end = rank.join()
    if (child := os.fork()) == 0:
        if "forked after aclInit" in failure_of(api.HcclCommDestroy, end.comm)[1]:
            exit_in_order()
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    Case("AllReduce", 2, 9).run([end])


def test_a_forked_child_neither_uses_nor_harms_a_communicator():
    run_ranks(fork_and_go_on, 2)


def destroy_with_work_queued(rank):
    end, case = rank.join(), Case("AllReduce", 2, 100_000)
    address = end.put(case.before[end.rank])
    hold(end.stream)
    case.queue(end, address)
    api.HcclCommDestroy(end.comm)
    assert "comm" in failure_of(api.HcclBarrier, *end.where)[1]
    api.aclrtProcessReport(-1)
    case.verify(end, address)


def test_work_that_was_queued_before_a_destroy_still_runs():
    run_ranks(destroy_with_work_queued, 2)


def destroy_while_waiting(rank):
    end = rank.join()
    if end.rank == 1:
        return rank.hear(0)
    api.HcclBarrier(*end.where)
    api.HcclCommDestroy(end.comm)
    return rank.tell(1, failure_of(end.synchronize))


@pytest.mark.long
def test_work_that_waits_after_a_destroy_soon_gives_up():
    status, message = run_ranks(destroy_while_waiting, 2)[1]
    assert status == TIMED_OUT
    assert "waited 10 s for rank 1 in HcclBarrier, and has destroyed" in message


def finalize_and_start_again(rank):
    end = rank.join()
    api.HcclBarrier(*end.where)
    api.aclFinalize()
    assert not api.pyaclIsLiveHandle(end.comm)
    api.aclInit(None)
    Case("AllReduce", 2, 9).run([rank.join()])


def test_finalize_finishes_the_work_and_ends_a_live_communicator():
    run_ranks(finalize_and_start_again, 2)


def spoil(end, address):
    """Queues an operator that faults, which leaves the first element invalid."""

    def tensor(data, dtype):
        return api.aclCreateTensor([1], dtype, None, 0, api.ACL_FORMAT_ND, [1], data)

    index = tensor(end.put(np.int64([99])), api.ACL_INT64)
    source, out = tensor(zeros(end), api.ACL_FLOAT), tensor(address, api.ACL_FLOAT)
    size, executor = api.aclnnIndexSelectGetWorkspaceSize(source, 0, index, out)
    api.aclnnIndexSelect(zeros(end, size), size, executor, end.stream)


def fail_upstream(rank, how):
    end = rank.join()
    x = zeros(end)
    rank.meet()
    if end.rank == 1 and how == "fault":
        spoil(end, x)
    elif end.rank == 1 and how == "dropped in the queue":
        hold(end.stream)
    if end.rank == 0 and how == "dropped while waiting":
        rank.hear(1)
    api.HcclAllReduce(x, x, 8, FP32, SUM, *end.where)
    if end.rank == 0:
        return fault_of(end)
    if how == "fault":
        return failure_of(end.synchronize)
    failure_of(api.aclrtSynchronizeStreamWithTimeout, end.stream, 10)
    with contextlib.suppress(AclError):  # it reports a collective that had begun
        api.aclrtDestroyStreamForce(end.stream)
    return rank.tell(0, "dropped")


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("fault", "sendBuf .* was never computed.*aclnnIndexSelect"),
        ("dropped in the queue", "its stream's work was dropped"),
        ("dropped while waiting", "its stream's work was dropped"),
    ],
)
def test_a_rank_cannot_do_its_part(how, reason):
    named = f"rank 1 did not finish its HcclAllReduce of 8 float32 by sum, since {reason}"
    assert_all_say(run_ranks(fail_upstream, 2, how)[:1], TIMED_OUT, api.HCCL_E_REMOTE, named)


def read_after_a_failure(rank, overlap):
    for kind in KINDS:
        end, other = rank.join_alone(2)
        api.HcclCommDestroy(other.comm)
        case = Case(kind, 2, 9 if kind == "Broadcast" else 8, overlap=overlap)
        case.counts = np.full((2, 2), case.count)
        address = end.put(case.before[0])
        sent, received = (address + start for start in case.starts(0))
        case.queue(end, address)
        failure_of(end.synchronize)
        output = received + 4 * case.received_at[0]
        assert "was never computed" in failure_of(end.get, output, 1, np.float32)[1], kind
        if overlap == "apart" and kind != "Broadcast":
            end.get(sent, case.count, np.float32)


@pytest.mark.parametrize("overlap", ["apart", "in place"])
def test_outputs_cannot_be_read_after_a_failure(overlap):
    run_ranks(read_after_a_failure, 1, overlap, env={"PYACL_DEVICE_COUNT": 2})


def make_refused_calls(rank):
    end, other = rank.join_alone(2)
    x, foreign, fp8 = zeros(end), zeros(other), api.HCCL_DATA_TYPE_FP8E4M3
    items = [(api.HCCL_RECV, x, 2, FP32, 1), (api.HCCL_SEND, x, 2, FP32, 2)]
    for call, arguments, text in [
        (api.HcclAllReduce, (x, x, 1, fp8, SUM), "cannot be reduced"),
        (api.HcclAllGather, (x, x, 64, FP32), "recvBuf"),
        (api.HcclBroadcast, (foreign, 1, FP32, 0), "is on device 1, but comm is on device 0"),
        (api.HcclAllGatherV, (x, 2, x, [2, 2], [0, 1], FP32), "would receive two things"),
        (api.HcclBatchSendRecv, (items,), "in sendRecvInfo[1], remoteRank is 2; pass a rank"),
        (api.HcclBatchSendRecv, (items[:1] * 2,), "would receive two things"),
    ]:
        assert text in failure_of(call, *arguments, *end.where)[1]
    assert "comm is on device 0" in failure_of(api.HcclBarrier, end.comm, other.where[1])[1]
    with pytest.raises(ValueError, match="recvCounts has 1 entries; give one for each of 2 ranks"):
        api.HcclAllGatherV(x, 2, x, [2], [0, 2], FP32, *end.where)
    Case("AllReduce", 2, 9).run([end, other])


def test_a_refused_call_leaves_the_communicator_working():
    run_ranks(make_refused_calls, 1, env={"PYACL_DEVICE_COUNT": 2})


def meet_an_injected_failure(rank):
    end = rank.join()
    api.HcclBarrier(*end.where)
    failure = failure_of(api.HcclBarrier, *end.where)
    Case("AllReduce", 2, 9).run([end])
    return failure


def test_a_failure_can_be_injected():
    env = {"PYACL_FAIL": "HcclBarrier:2:HCCL_E_NETWORK"}
    for status, message in run_ranks(meet_an_injected_failure, 2, env=env):
        assert status == api.HCCL_E_NETWORK
        assert "HcclBarrier: this failure was injected" in message


def interrupt_a_wait(rank):
    end = rank.join()
    if end.rank == 1:
        rank.hear(0)
    api.HcclBarrier(*end.where)
    if end.rank == 0:
        interrupt(end.synchronize)
        rank.tell(1, "interrupted")
    end.synchronize()


def test_ctrl_c_ends_a_wait_and_the_work_goes_on():
    run_ranks(interrupt_a_wait, 2)


WAITS_FOR_GOOD = """
import os, signal, threading
from pyacl import api
api.aclInit(None)
api.aclrtSetDevice(0)
api.HcclBarrier(api.HcclCommInitAll([0, 1])[0], None)
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
{}
"""


@pytest.mark.parametrize("wait", ["api.aclrtSynchronizeDevice()", "api.aclFinalize()"])
def test_ctrl_c_ends_a_program_whose_collective_never_will(wait):
    command = [sys.executable, "-P", "-c", WAITS_FOR_GOOD.format(wait)]
    result = run(command, {"PYACL_DEVICE_COUNT": 2}, check=False)
    assert result.returncode == -signal.SIGINT, result.stderr
