"""Who may join a communicator, and what the others are told."""

import os
import re
import resource
import signal
import struct
import time
from pathlib import Path

import pytest

from collectives.cases import Case
from collectives.ranks import End, failure_of, files_of, interrupt, run_ranks
from pyacl import api

# Where a root info has its parts, in bytes.
VERSION_AT, NAME_AT, SECRET_AT = 12, 16, 32


def await_line(path, pattern):
    while not re.search(pattern, Path(path).read_text(encoding="utf-8")):
        time.sleep(0.002)


def await_leader(info):
    """Until a rank has begun to join, which is then the one that the others call."""
    await_line(
        "/proc/net/unix", "pyacl-hccl-{:016x}".format(*struct.unpack_from("Q", info, NAME_AT))
    )


def await_entry(process):
    await_line(f"/proc/{process}/maps", "pyacl-hccl")


def join_as(rank, claims):
    """Each claim is nRanks, the rank and the device. The first process leads."""
    size, number, device = claims[rank.number]
    rank.start(device)
    info = rank.root_info()
    rank.meet()
    if rank.number > 0:
        await_leader(info)
    return failure_of(api.HcclCommInitRootInfo, size, info, number)


@pytest.mark.parametrize(
    ("claims", "text"),
    [
        ([(3, 0, 0), (3, 1, 1), (3, 1, 2)], r"processes \d+ and \d+ both joined as rank 1"),
        ([(2, 0, 0), (2, 0, 1)], "both joined as rank 0"),
        ([(3, 0, 0), (3, 1, 1), (3, 2, 0)], "ranks 0 and 2 are both on device 0.*--devices 3"),
        (
            [(3, 0, 0), (3, 2, 2), (2, 1, 1)],
            "rank 0 says that there are 3 ranks, but rank 1 says 2",
        ),
        ([(2, 0, 0), (3, 1, 1), (3, 2, 2)], "rank 0 says that there are 2 ranks, but .* says 3"),
    ],
    ids=["rank", "leader's rank", "device", "fewer ranks", "more ranks"],
)
def test_ranks_that_clash_are_all_told(claims, text):
    for status, message in run_ranks(join_as, len(claims), claims):
        assert status == api.HCCL_E_PARA
        assert re.search(text, message)


def see_only_own_device(rank):
    os.environ["ASCEND_RT_VISIBLE_DEVICES"] = str(rank.number)
    rank.start(0)
    comm = api.HcclCommInitRootInfoConfig(2, rank.root_info(), rank.number, "pair")
    Case("AllReduce", 2, 9).run([End(comm, 0)])
    return api.HcclGetCommName(comm)


def test_device_0_of_each_process_may_be_a_different_one():
    assert run_ranks(see_only_own_device, 2) == ["pair", "pair"]


def want_two_devices(rank):
    rank.start()
    return [failure_of(api.HcclCommInitAll, devices)[1] for devices in ([0, 1], [0, 0])]


def test_too_few_devices_names_the_option():
    missing, repeated = run_ranks(want_two_devices, 1)[0]
    assert re.search(r"devices\[1\] is 1.*--devices", missing)
    assert re.search(r"devices\[1\] is 0 again.*--devices 2", repeated)


def test_ranks_never_come():
    claims = [(5, 3, 0), (5, 1, 1)]
    for status, message in run_ranks(join_as, 2, claims, env={"HCCL_CONNECT_TIMEOUT": 2}):
        assert status == 6
        assert "EI0006: ranks 0, 2, 4 of 5 did not join within 2 s" in message


def join_alone(rank):
    return failure_of(rank.join)[1]


@pytest.mark.parametrize("name", ["HCCL_CONNECT_TIMEOUT", "HCCL_EXEC_TIMEOUT"])
def test_a_timeout_that_is_no_number(name):
    assert f'{name} is "soon"' in run_ranks(join_alone, 1, env={name: "soon"})[0]


def scramble(number):
    for _ in range(3):
        number = (number + 1) * 0x9E3779B97F4A7C15 % 2**64
        number ^= number >> 32
    return number


def changed(info, at):
    return info[:at] + bytes([info[at] ^ 1]) + info[at + 1 :]


def checksum_at(info):
    """Only zeros follow it."""
    return (len(info.rstrip(b"\0")) - 1) // 8 * 8


def with_another_secret(info):
    """As someone would make it who has seen the socket's name.

    As a key for the network, the secret's lowest three bits do not count.
    """
    forged, checksum = changed(info, SECRET_AT + 1)[: checksum_at(info)], 0
    for byte in forged:
        checksum = scramble(checksum ^ byte)
    return (forged + struct.pack("Q", checksum)).ljust(len(info), b"\0")


def join_with_damage(rank):
    rank.start()
    info = api.HcclGetRootInfo()
    assert info != api.HcclGetRootInfo()
    damaged = [changed(info, at) for at in range(checksum_at(info) + 8)]
    return [failure_of(api.HcclCommInitRootInfo, 1, each, 0) for each in damaged]


def test_any_damage_to_a_root_info_is_refused():
    statuses, messages = zip(*run_ranks(join_with_damage, 1)[0], strict=True)
    assert set(statuses) == {api.HCCL_E_PARA}
    assert "is not from pyacl's HcclGetRootInfo" in messages[0]
    assert "run every rank with the same pyacl" in messages[VERSION_AT]
    assert all("rootInfo is damaged" in message for message in messages[NAME_AT:])


def intrude(rank, how):
    """The third process tries to be rank 1, before the real one comes."""
    rank.start(min(rank.number, 1))
    info = rank.root_info()
    if rank.number == 2:
        await_leader(info)
        if how == "user":
            os.setuid(65534)
        own = with_another_secret(info) if how == "secret" else info
        return rank.tell(1, failure_of(api.HcclCommInitRootInfo, 2, own, 1))
    refusal = rank.hear(2) if rank.number == 1 else None
    Case("AllReduce", 2, 9).run([End(api.HcclCommInitRootInfo(2, info, rank.number), rank.number)])
    return refusal


def test_a_wrong_secret_is_refused_and_harms_nobody():
    status, message = run_ranks(intrude, 3, "secret")[1]
    assert status == api.HCCL_E_PARA
    assert "rootInfo is not that of the other ranks" in message


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_is_refused_and_harms_nobody():
    status, message = run_ranks(intrude, 3, "user")[1]
    assert status == api.HCCL_E_UNAVAIL
    assert "belong to another user" in message


def lose_one_while_joining(rank, victim, signal_number):
    """Rank 0 leads, and the third process does not join."""
    rank.start()
    info, processes = rank.root_info(), [rank.share(os.getpid(), teller) for teller in (0, 1)]
    if rank.number == 2:
        await_entry(processes[1])
        # It has entered once it has hung up.
        while "socket:" in " ".join(set(files_of(processes[1])) - set(files_of(os.getpid()))):
            time.sleep(0.002)
        return os.kill(processes[victim], signal_number)
    if rank.number == 1:
        await_leader(info)
    try:
        return failure_of(api.HcclCommInitRootInfo, 3, info, rank.number)
    except KeyboardInterrupt:
        return "interrupted"


@pytest.mark.parametrize("victim", [0, 1], ids=["leader", "other"])
def test_a_rank_dies_while_they_join(victim):
    results = run_ranks(lose_one_while_joining, 3, victim, signal.SIGKILL, may_end=[victim])
    status, message = results[1 - victim]
    assert status == api.HCCL_E_REMOTE
    assert re.search(rf"rank {victim} \(process \d+\) died.* while the ranks were joining", message)


@pytest.mark.parametrize("victim", [0, 1], ids=["leader", "other"])
def test_ctrl_c_while_they_join(victim):
    results = run_ranks(lose_one_while_joining, 3, victim, signal.SIGINT)
    status, message = results[1 - victim]
    assert (results[victim], status) == ("interrupted", api.HCCL_E_REMOTE)
    assert f"rank {victim} was interrupted while the ranks were joining" in message


def try_again(rank):
    rank.start()
    info = rank.root_info()
    if rank.number == 0:
        interrupt(api.HcclCommInitRootInfo, 2, info, 0)
    rank.meet()
    Case("AllReduce", 2, 9).run([End(api.HcclCommInitRootInfo(2, info, rank.number), rank.number)])


def test_a_rank_may_join_again_after_ctrl_c():
    run_ranks(try_again, 2)


def split_without_a_rank(rank):
    end = rank.join()
    rank.meet()
    if end.rank == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return (
        failure_of(api.HcclCreateSubCommConfig, end.comm, [0, 2], 1, 0, "") if end.rank == 0 else 0
    )


def test_a_sub_communicator_does_not_wait_for_a_dead_rank():
    status, message = run_ranks(split_without_a_rank, 3, may_end=[2])[0]
    assert status == api.HCCL_E_REMOTE
    assert re.search(r"rank 2 \(process \d+\) died", message)


def join_with_few_files(rank):
    rank.start()
    info, limits = api.HcclGetRootInfo(), resource.getrlimit(resource.RLIMIT_NOFILE)
    before, messages = sorted(files_of("self")), []
    free = [os.dup(0) for _ in range(3)]
    for file in free:
        os.close(file)
    for limit in free:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
        messages.append(failure_of(api.HcclCommInitRootInfo, 1, info, 0)[1])
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert sorted(files_of("self")) == before
    api.HcclCommInitRootInfo(1, info, 0)
    return messages


def test_each_file_that_joining_opens_may_be_refused():
    for message in run_ranks(join_with_few_files, 1)[0]:
        assert re.search("Too many open files.*raise the process's limits", message)
