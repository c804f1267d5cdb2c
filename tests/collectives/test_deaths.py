"""A rank is killed at a random moment of each kind of operation, and the others must fail soon."""

import os
import random
import signal
import threading
import time

import numpy as np
import pytest

from collectives.cases import KINDS, Case
from collectives.ranks import KILLED, run_ranks
from pyacl import AclError, api

SIZE, COUNT = 3, 300_000  # a part is more than a channel holds
ALL_KINDS = [*KINDS, "Barrier", "Send"]


def queue(case, end, address):
    if case.kind == "Barrier":
        api.HcclBarrier(*end.where)
    elif case.kind == "Send":
        for sender in range(SIZE):
            receiver = (sender + 1) % SIZE
            if end.rank == sender:
                api.HcclSend(address, COUNT, api.HCCL_DATA_TYPE_UINT8, receiver, *end.where)
            elif end.rank == receiver:
                api.HcclRecv(address, COUNT, api.HCCL_DATA_TYPE_UINT8, sender, *end.where)
    else:
        case.queue(end, address)


def work_until_a_death(rank, kind, seed):
    end, victim = rank.join(), seed % SIZE
    case = Case(kind, SIZE, COUNT, "UINT8", seed=seed // SIZE)
    address = end.put(np.zeros(3 * case.span, np.uint8))

    def die():
        for other in set(range(SIZE)) - {victim}:
            rank.tell(other, time.monotonic())
        os.kill(os.getpid(), signal.SIGKILL)

    queue(case, end, address)
    end.synchronize()
    rank.meet()
    if rank.number == victim:
        threading.Timer(random.Random(seed).uniform(0, 0.002), die).start()
    try:
        while True:
            for _ in range(4):  # so that the stream is seldom between two
                queue(case, end, address)
            end.synchronize()
    except AclError as error:
        return time.monotonic() - rank.hear(victim), error.code, str(error)


def seconds_to_fail(kind, seed):
    victim = seed % SIZE
    results = run_ranks(work_until_a_death, SIZE, kind, seed, may_end=[victim])
    assert results.pop(victim) == KILLED
    for _, status, message in results:
        assert status == api.ACL_ERROR_RT_FFTS_PLUS_TIMEOUT
        assert f"rank {victim} (process" in message
        assert "died" in message
    return max(seconds for seconds, *_ in results)


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_a_killed_rank_fails_the_others(kind):
    seconds_to_fail(kind, ALL_KINDS.index(kind))


@pytest.mark.long
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_within_5_seconds_100_times_of_100(kind):
    worst = max(seconds_to_fail(kind, seed) for seed in range(100))
    print(f"{kind}: at worst {worst:.3f} s")
    assert worst < 5
