"""What a communicator takes from its host, and that it gives all of it back."""

import os
import re
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from collectives.cases import Case
from collectives.ranks import KILLED, End, files_of, run_ranks
from pyacl import api

UINT8, SUM = api.HCCL_DATA_TYPE_UINT8, api.HCCL_REDUCE_SUM
MIB = 1 << 20


def proc(name):
    return Path("/proc/self", name).read_text(encoding="utf-8")


def kibibytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", proc("status"))[1])


def shared_mappings():
    return re.findall(r"^\S+ rw-s \S+ \S+ \S+ +(.*)", proc("maps"), re.MULTILINE)


def watch_two_ranks_die(rank):
    if rank.number == 2:
        return rank.hear(0) + rank.hear(1)
    rank.start()
    before, mapped = set(files_of("self")), shared_mappings()
    rank.size = 2
    Case("AllReduce", 2, 9).run([rank.join()])
    held = {*shared_mappings(), *files_of("self")} - {*before, *mapped}
    rank.tell(2, [name for name in held if not name.startswith("/proc/")])
    return os.kill(os.getpid(), signal.SIGKILL)


def test_ranks_hold_no_socket_and_no_file_with_a_name(tmp_path):
    """So a kill can leave nothing behind, in /dev/shm or anywhere else."""
    *ends, held = run_ranks(watch_two_ranks_die, 3, env={"TMPDIR": tmp_path}, may_end=[0, 1])
    assert ends == [KILLED, KILLED]
    assert held == ["/memfd:pyacl-hccl (deleted)"] * 2
    assert not [*tmp_path.iterdir(), *Path("/dev/shm").glob("*hccl*")]


def list_sockets_of_a_leader(rank):
    rank.start()
    info, leader = rank.root_info(), rank.share(os.getpid())
    sockets = set()
    while rank.number == 1 and not sockets:
        time.sleep(0.002)
        opened = " ".join(set(files_of(leader)) - set(files_of("self")))
        sockets = "pyacl-hccl" in opened and set(re.findall(r"socket:\[(\d+)", opened))
    local = {line.split()[6] for line in proc("net/unix").splitlines()}
    api.HcclCommInitRootInfo(2, info, rank.number)
    return len(sockets), sockets - local


def test_joining_opens_no_network_socket():
    assert run_ranks(list_sockets_of_a_leader, 2)[1] == (1, set())


def grow_the_message(rank):
    end, peaks = rank.join(), []
    x, y = (end.put(np.ones(32 * MIB, np.uint8)) for _ in range(2))
    for count in (MIB, 16 * MIB):
        Path("/proc/self/clear_refs").write_text("5", encoding="ascii")  # forgets the peak
        api.HcclAllReduce(x, x, count, UINT8, SUM, *end.where)
        api.HcclAllGather(x + end.rank * count, x, count, UINT8, *end.where)
        api.HcclReduceScatter(x, x + end.rank * count, count, UINT8, SUM, *end.where)
        api.HcclAlltoAll(x, count, UINT8, y, count, UINT8, *end.where)
        (api.HcclRecv if end.rank else api.HcclSend)(x, count, UINT8, 1 - end.rank, *end.where)
        end.synchronize()
        peaks.append(kibibytes("VmHWM"))
    return peaks[1] - peaks[0], kibibytes("RssShmem")


@pytest.mark.unsanitized("its own memory grows with what is touched")
def test_memory_does_not_grow_with_the_message():
    for growth, shared in run_ranks(grow_the_message, 2):
        assert growth < 1024
        assert 0 < shared < 2048


def count_threads_at_work(end):
    count = 1 << 20
    x = end.put(np.zeros(count, np.float32))
    tensor = api.aclCreateTensor([count], api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, [count], x)
    api.aclnnAbs(None, *api.aclnnAbsGetWorkspaceSize(tensor, tensor), end.stream)
    end.synchronize()
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    return 1 + names.count("pyacl-pool\n")


def count_threads(rank, is_chosen):
    os.environ.pop("PYACL_NUM_THREADS", None)
    os.environ.update({"PYACL_NUM_THREADS": "3"} if is_chosen else {})
    end = rank.join()
    together = count_threads_at_work(end)
    api.HcclCommDestroy(end.comm)
    return together, count_threads_at_work(end), api.pyaclGetThreadCount()


def test_local_ranks_share_the_threads_for_as_long_as_they_work_together():
    for together, alone, threads in run_ranks(count_threads, 2, False):
        assert (together, alone) == (max(threads // 2, 1), threads)


def test_a_chosen_number_of_threads_stands():
    assert run_ranks(count_threads, 2, True) == [(3, 3, 3)] * 2


def make_many(rank, count):
    rank.start()
    stream, marks = api.aclrtCreateStream(), []
    for rounds in (1, count):
        for _ in range(rounds):
            comm = api.HcclCommInitRootInfo(2, rank.root_info(), rank.number)
            api.HcclBarrier(comm, stream)
            api.HcclCommDestroy(comm)
        api.aclrtSynchronizeStream(stream)
        marks.append((len(list(files_of("self"))), shared_mappings()))
    return marks


@pytest.mark.parametrize("count", [50, pytest.param(1000, marks=pytest.mark.long)])
def test_communicators_leave_no_descriptor_or_mapping(count):
    for first, last in run_ranks(make_many, 2, count):
        assert first == last


def wait_idly(rank, how):
    """Gives the CPU time and the wake-ups of half a second of waiting."""
    first = rank.join()
    second, info = End(rank.join().comm, rank.number, first.stream), rank.root_info()
    x = first.put(np.zeros(2, np.uint8))
    if rank.number == 1:
        rank.hear(0)
        time.sleep(0.5)
    else:
        rank.tell(1, "waiting")
    before = resource.getrusage(resource.RUSAGE_SELF)
    if how == "joining":
        api.HcclCommInitRootInfo(2, info, rank.number)
    elif how == "a collective":
        api.HcclBarrier(*first.where)
    else:
        api.HcclGroupStart()
        for i, end in enumerate([first, second]):
            (api.HcclRecv if end.rank else api.HcclSend)(x + i, 1, UINT8, 1 - end.rank, *end.where)
        api.HcclGroupEnd()
    first.synchronize()
    after = resource.getrusage(resource.RUSAGE_SELF)
    return sum(after[:2]) - sum(before[:2]), after.ru_nvcsw - before.ru_nvcsw


@pytest.mark.parametrize("how", ["joining", "a collective", "two communicators"])
def test_waiting_costs_next_to_no_cpu(how):
    seconds, wakings = run_ranks(wait_idly, 2, how)[0]
    assert seconds < 0.1
    assert wakings < 300
