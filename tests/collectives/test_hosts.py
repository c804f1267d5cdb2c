"""Communicators whose ranks are on several hosts."""

import contextlib
import hashlib
import os
import random
import re
import resource
import signal
import socket
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from collectives.cases import KINDS, REDUCING, Case
from collectives.hosts import Host, bytes_sent, ip, listeners, why_there_are_no_hosts
from collectives.ranks import End, failure_of, run_ranks
from collectives.test_joining import with_another_secret
from pyacl import api


@pytest.fixture(scope="module", autouse=True)
def _hosts_can_be_made():
    if reason := why_there_are_no_hosts():
        pytest.skip(reason)


UNSET = {"HCCL_SOCKET_IFNAME": ""}


def on_hosts(function, layout, *arguments, **options):
    return run_ranks(function, len(layout), layout, *arguments, **options)


def add_up(end, values):
    x = end.put(values)
    api.HcclAllReduce(x, x, values.size, api.HCCL_DATA_TYPE_FP32, api.HCCL_REDUCE_SUM, *end.where)
    return end.get(x, values.size, np.float32)


def count_ranks(end):
    return int(add_up(end, np.ones(1, np.float32))[0])


def subset(end, ranks, name=1):
    comm = api.HcclCreateSubCommConfig(end.comm, ranks, name, ranks.index(end.rank), "")
    return End(comm, end.device)


# Results


def run_every_operation(rank, layout, counts):
    Host(rank, layout)
    end = rank.join()
    for seed, count in enumerate(counts):
        for kind in KINDS:
            overlap = "in place" if seed % 2 and kind in REDUCING[:3] else "apart"
            Case(kind, rank.size, count, "INT32", overlap=overlap, seed=seed).run([end])
        Case("AllReduce", rank.size, count, "BFP16", "MAX", seed=seed).run([end])
    values = np.random.default_rng(0).standard_normal((rank.size, 30_011), np.float32)
    sums = [add_up(end, values[rank.number]) for _ in range(2)]
    np.testing.assert_allclose(sums[0], values.sum(0, np.float64), rtol=0, atol=4e-6)
    api.HcclBarrier(*end.where)
    end.synchronize()
    api.HcclCommDestroy(end.comm)
    return {hashlib.sha256(each).digest() for each in sums}


@pytest.mark.parametrize(
    ("layout", "counts"),
    [
        ([0, 1], [1, 140_003]),
        ([0, 1, 0, 2, 1, 0], [1, 2, 3, 70_001]),
        *(
            pytest.param(layout, [*range(1, 10), 4096, 16_385, 300_007], marks=pytest.mark.long)
            for layout in ([0, 0, 0, 1], [0, 1, 1, 1, 1], [0, 1, 2, 3], [0, 1, 2, 1, 0, 1, 1, 2, 1])
        ),
    ],
    ids=str,
)
def test_every_operation_matches_numpy_and_every_rank_gets_the_same_bits(layout, counts):
    assert len(set.union(*on_hosts(run_every_operation, layout, counts))) == 1


def measure_traffic(rank, layout, count):
    Host(rank, layout)
    end = rank.join()
    before = bytes_sent()
    rank.meet()
    assert (add_up(end, np.ones(count, np.float32)) == rank.size).all()
    rank.meet()
    return bytes_sent() - before


def test_each_host_reduces_before_it_sends():
    """Half goes out as one sum, and half as results. Rank by rank, it would be three times that."""
    for sent in on_hosts(measure_traffic, [0, 1] * 3, 1 << 20):
        assert 1 <= sent / (4 << 20) < 1.5


def use_subsets(rank, layout):
    Host(rank, layout)
    end = rank.join()
    groups = [[3, 0, 1], [2, 0], [1, 2], [1, 2], [3, 2, 1, 0]]
    ends = [subset(end, ranks) for ranks in groups if rank.number in ranks]
    api.HcclCommDestroy(end.comm)
    ends.append(subset(ends[-1], [0, 1] if ends[-1].rank < 2 else [3, 2]))
    for each in ends:
        Case("AllGather", each.size, 20_000).run([each])
        api.HcclCommDestroy(each.comm)
    rank.meet()
    return len(ends)


def test_sub_communicators_span_hosts_and_outlive_their_parent():
    assert on_hosts(use_subsets, [0, 1, 0, 1]) == [4, 5, 5, 3]


def send_and_end(rank, layout):
    Host(rank, layout)
    end = rank.join()
    values = np.arange(60_000, dtype=np.float32)
    x = end.put(values * (rank.number == 1))
    api.HcclBroadcast(x, values.size, api.HCCL_DATA_TYPE_FP32, 1, *end.where)
    end.synchronize()
    if rank.number == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return np.array_equal(end.get(x, values.size, np.float32), values)


def test_what_a_rank_has_sent_survives_its_end():
    assert on_hosts(send_and_end, [0, 1], may_end=[1])[0]


# Where it listens


def listen(rank, layout, variables):
    host = Host(rank, layout)
    ip(
        "link add name docker0 type veth peer name eth01",
        f"address add 10.9.0.{host.number + 1}/24 dev docker0",
        "link set docker0 up",
    )
    os.environ.update({name: text.format(host.number + 1) for name, text in variables.items()})
    assert count_ranks(rank.join()) == 2
    found = {address for address, _ in listeners()}
    rank.meet()
    return found


@pytest.mark.parametrize(
    ("variables", "address"),
    [
        ({"HCCL_IF_IP": " 10.0.0.{} ", "HCCL_SOCKET_IFNAME": "docker0"}, "10.0.0.{}"),
        ({"HCCL_IF_IP": "fd00::{}"}, "fd00::{}"),
        ({"HCCL_SOCKET_IFNAME": " bond, eth ,docker"}, "10.0.0.{}"),
        ({"HCCL_SOCKET_IFNAME": "=docker,eth0"}, "10.0.0.{}"),
        ({"HCCL_SOCKET_IFNAME": "^=eth, docker0"}, "10.0.0.{}"),
    ],
    ids=str,
)
def test_a_rank_listens_only_where_it_is_told(variables, address):
    assert on_hosts(listen, [0, 1], variables) == [{address.format(1)}, {address.format(2)}]


def stay_on_one_host(rank, layout, settings):
    Host(rank, layout, **settings[rank.number])
    rank.start()
    info = rank.root_info()
    found = listeners()
    rank.meet()
    for _ in range(2):
        assert count_ranks(End(api.HcclCommInitRootInfo(2, info, rank.number), rank.number)) == 2
    return len(found)


@pytest.mark.parametrize(
    ("settings", "sockets"),
    [([UNSET, UNSET], 0), ([{}, UNSET], 1), ([UNSET, {}], 0), ([{"HCCL_IF_IP": "?"}] * 2, 0)],
    ids=str,
)
def test_one_host_works_whatever_is_set(settings, sockets):
    assert on_hosts(stay_on_one_host, [0, 0], settings) == [sockets] * 2


def meet_strangers(rank, layout):
    Host(rank, layout)
    strangers, noise = [], random.Random(rank.number)
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x01"

    def disturb():
        theirs = [rank.share(listeners(), teller) for teller in range(2)][1 - rank.number]
        for where in theirs:
            for data in (
                b"",
                b"GET / HTTP/1.1\r\n\r\n",
                b"\x01\x00" + noise.randbytes(99),
                noise.randbytes(5000),
                greeting + b"NULL".ljust(52, b"\0") + b"\x04\x06\x05READY",
                greeting + b"CURVE".ljust(52, b"\0") + b"\x06" + b"\x7f" * 8,
                greeting + b"CURVE".ljust(52, b"\0") + b"\x04\xc8\x05HELLO\x01" + bytes(193),
            ):
                with contextlib.suppress(ConnectionError):  # the root's own may have closed
                    strangers.append(socket.create_connection(where))
                    strangers[-1].sendall(data)
        rank.meet()

    rank.start()
    info = rank.root_info()
    disturb()
    end = End(api.HcclCommInitRootInfo(2, info, rank.number), rank.number)
    disturb()
    Case("AllReduce", 2, 100_000).run([end])
    return len(strangers)


def test_strangers_on_the_ports_do_no_harm():
    first, second = on_hosts(meet_strangers, [0, 1])
    assert first >= 7
    assert second >= 14


def work_in_a_crowd(rank, layout):
    Host(rank, layout)
    end = rank.join()
    if rank.number == 0:
        most = max(int(path.name) for path in Path("/proc/self/fd").iterdir()) + 20
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    crowd = []
    for where in rank.share(listeners()) * 100 * rank.number:
        with contextlib.suppress(ConnectionError):
            crowd.append(socket.create_connection(where))
    rank.meet()
    assert count_ranks(end) == 2
    rank.meet()
    return len(crowd)


def test_strangers_that_take_every_descriptor_do_not_stop_a_communicator():
    assert on_hosts(work_in_a_crowd, [0, 1])[1] >= 100


def join_after_an_impostor(rank, layout):
    Host(rank, layout)
    rank.start()
    info, refusal = rank.root_info(), None
    if rank.number == 1:
        os.environ["HCCL_CONNECT_TIMEOUT"] = "1"
        refusal = failure_of(api.HcclCommInitRootInfo, 1, with_another_secret(info), 0)
        os.environ["HCCL_CONNECT_TIMEOUT"] = "60"
    rank.meet()
    assert count_ranks(End(api.HcclCommInitRootInfo(2, info, rank.number), rank.number)) == 2
    return refusal


def test_one_without_the_secret_is_not_answered():
    status, message = on_hosts(join_after_an_impostor, [0, 1])[1]
    assert status == 6
    assert "had no answer within 1 s from 10.0.0.1:" in message


# Failing to join


def fail_to_join(rank, layout, settings, calls):
    """`calls` has the size, rank and device of each rank that tries."""
    Host(rank, layout, **settings.get(rank.number, {}))
    size, number, device = calls.get(rank.number, (0, 0, 0))
    rank.start(device)
    info = rank.root_info()
    failure = failure_of(api.HcclCommInitRootInfo, size, info, number) if size else None
    rank.meet()
    return failure


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({0: UNSET}, "another host.* where neither HCCL_IF_IP nor HCCL_SOCKET_IFNAME is set"),
        ({1: UNSET}, "rank 1 needs the network.* neither HCCL_IF_IP nor HCCL_SOCKET_IFNAME"),
        ({0: {"HCCL_SOCKET_IFNAME": "lo"}}, r"where HCCL_SOCKET_IFNAME is 'lo'.* \(10.0.0.1\)"),
        ({1: {"HCCL_SOCKET_IFNAME": "=eth"}}, r"'=eth', which fits no .* eth0 \(10.0.0.2\)"),
        ({1: {"HCCL_SOCKET_IFNAME": "^eth"}}, r"'\^eth', which fits no"),
        ({1: {"HCCL_IF_IP": "0.0.0.0"}}, "HCCL_IF_IP is '0.0.0.0', which fits no"),
    ],
    ids=str,
)
def test_a_rank_on_another_host_is_told_what_to_set(settings, words):
    assert re.search(words, on_hosts(fail_to_join, [0, 1], settings, {1: (2, 1, 0)})[1][1])


def lack_the_engine(rank, layout, lacking):
    host = Host(rank, layout)
    if rank.number == lacking:
        host.hide_the_engine()
    rank.start()
    assert count_ranks(End(api.HcclCommInitRootInfo(1, api.HcclGetRootInfo(), 0), rank.number)) == 1
    info = rank.root_info()
    return failure_of(api.HcclCommInitRootInfo, 2, info, 1) if rank.number == 1 else None


@pytest.mark.parametrize("lacking", [0, 1])
def test_a_rank_on_another_host_is_told_what_to_install(lacking):
    assert "apt install libzmq5" in on_hosts(lack_the_engine, [0, 1], lacking)[1][1]


@pytest.mark.parametrize(
    ("settings", "last", "words"),
    [
        ({2: UNSET}, (3, 2, 1), "rank 2 needs the network to reach other hosts"),
        ({}, (3, 2, 0), "ranks 0 and 2 are both on device 0"),
        pytest.param({}, (3, 1, 1), "both joined as rank 1", marks=pytest.mark.long),
        pytest.param({}, (4, 2, 1), "give all the same nRanks", marks=pytest.mark.long),
    ],
    ids=str,
)
def test_a_mistake_in_joining_reaches_every_host(settings, last, words):
    calls = {0: (3, 0, 0), 1: (3, 1, 0), 2: last}
    for status, message in on_hosts(fail_to_join, [0, 1, 0], settings, calls):
        assert status == 1
        assert words in message


def test_a_rank_that_never_comes_is_named():
    settings = {1: {"HCCL_CONNECT_TIMEOUT": "2"}}
    calls = {0: (3, 0, 0), 1: (3, 1, 0)}
    for status, message in on_hosts(fail_to_join, [0, 1], settings, calls):
        assert status == 6
        assert "EI0006: rank 2 of 3 did not join within 2 s" in message


def lose_one_while_joining(rank, layout, victim):
    """The third rank never comes."""
    Host(rank, layout)
    rank.start()
    info = rank.root_info()
    if rank.number == victim:
        threading.Timer(3, os.kill, [os.getpid(), signal.SIGKILL]).start()
    return failure_of(api.HcclCommInitRootInfo, 3, info, rank.number)


@pytest.mark.long
@pytest.mark.parametrize("victim", [0, 1], ids=["root", "other"])
def test_a_rank_dies_while_they_join(victim):
    status, message = on_hosts(lose_one_while_joining, [0, 1], victim, may_end=[victim])[1 - victim]
    assert status == api.HCCL_E_REMOTE
    assert "died or was cut off while the ranks were joining" in message


# Failing later


def disagree(rank, layout):
    Host(rank, layout)
    end = rank.join()
    add_up(end, np.ones(1, np.float32))  # a rank that is a second late is only named as late
    return failure_of(add_up, end, np.ones(6 if rank.number == 3 else 8, np.float32))


def test_a_mismatch_is_named_on_every_rank():
    for status, message in on_hosts(disagree, [0, 1, 0, 1]):
        assert status == 107000
        assert "ranks 0-2 asked for HcclAllReduce of 8 float32" in message
        assert "rank 3 asked for HcclAllReduce of 6 float32" in message


def receive_first(rank, layout):
    Host(rank, layout)
    end = rank.join()
    x = end.put(np.ones(1, np.float32))
    for call in api.HcclRecv, api.HcclSend:
        call(x, 1, api.HCCL_DATA_TYPE_FP32, 1 - rank.number, *end.where)
    return failure_of(end.synchronize)


@pytest.mark.long
def test_ranks_that_wait_for_each_other_are_found():
    for _, message in on_hosts(receive_first, [0, 1]):
        assert "wait for each other in a ring" in message


def leave(rank, layout):
    Host(rank, layout)
    end = rank.join()
    return api.HcclCommDestroy(end.comm) if rank.number == 1 else failure_of(count_ranks, end)


def test_a_rank_that_leaves_is_named():
    status, message = on_hosts(leave, [0, 1])[0]
    assert status == 507048
    assert re.search(r"rank 1 \(at 10.0.0.2:\d+\) left the communicator", message)


def fall_silent(rank, layout):
    """Three pairs at once, since each takes seconds."""
    host = Host(rank, layout)
    pair, is_second = divmod(rank.number, 2)
    end = subset(rank.join(), [2 * pair, 2 * pair + 1])
    rank.meet()
    if pair == 0:
        time.sleep(5 * is_second)
        return count_ranks(end)

    def work():
        for step in range(1_000_000):
            x = end.put(np.ones(1 << 18, np.float32))
            api.HcclBroadcast(x, 1 << 18, api.HCCL_DATA_TYPE_FP32, step % 2, *end.where)
            if is_second and step == 2:
                host.cut() if pair == 2 else os.kill(os.getpid(), signal.SIGKILL)
            end.synchronize()

    return failure_of(work)


def test_a_death_and_a_cut_link_are_noticed_and_a_busy_rank_is_awaited():
    results = on_hosts(fall_silent, [0, 1, 0, 1, 0, 2], may_end=[3])
    assert results[:2] == [2, 2]
    for number, lost in (2, "1 (at 10.0.0.2"), (4, "1 (at 10.0.0.3"), (5, "0 (at 10.0.0.1"):
        status, message = results[number]
        assert status == 507048
        assert f"rank {lost}" in message
        assert "died or was cut off" in message
