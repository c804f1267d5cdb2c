"""The calls that prepare a chip for a communicator change nothing, and refuse nonsense."""

import numpy as np

from collectives.ranks import failure_of, run_ranks
from pyacl import api

SUM = api.HCCL_DATA_TYPE_FP32, api.HCCL_REDUCE_SUM


def add_in_hinted_memory(rank):
    end = rank.join()
    x = end.put(np.arange(4, dtype=np.float32) + rank.number)
    api.HcclCommSetMemoryRange(end.comm, x, 16, 0, 1)
    api.HcclCommActivateCommMemory(end.comm, x, 16, 0, None, 0)
    window = api.HcclCommRegister(end.comm, x, 16, 0)
    api.HcclCommExchangeMem(end.comm, window, [1 - rank.number])
    api.HcclCommWorkingDevNicSet(end.comm, [0, 1], [True, False])
    api.HcclCommResume(end.comm)
    api.HcclAllReduce(x, x, 4, *SUM, *end.where)
    result = end.get(x, 4, np.float32).tolist()
    api.HcclCommDeregister(end.comm, window)
    api.HcclCommDeactivateCommMemory(end.comm, x)
    api.HcclCommUnsetMemoryRange(end.comm, x)
    return result


def test_hinted_memory_works_as_any_other():
    assert run_ranks(add_in_hinted_memory, 2) == [[1, 3, 5, 7]] * 2


def give_bad_hints(rank):
    comm = rank.join().comm
    for call, arguments, text in [
        (api.HcclCommSetMemoryRange, (None, 16, 0, 0), "virPtr is null"),
        (api.HcclCommUnsetMemoryRange, (None,), "virPtr is null"),
        (api.HcclCommActivateCommMemory, (None, 16, 0, None, 0), "virPtr is null"),
        (api.HcclCommDeactivateCommMemory, (None,), "virPtr is null"),
        (api.HcclCommRegister, (None, 16, 0), "addr is null"),
        (api.HcclCommDeregister, (None,), "window is null"),
        (api.HcclCommExchangeMem, (64, [0, 1]), "peerRanks[1] is 1; list ranks from 0 to 0"),
        (api.HcclCommWorkingDevNicSet, ([3], [False]), "ranks[0] is 3"),
    ]:
        assert f"{call.__name__}: {text}" in failure_of(call, comm, *arguments)[1]
        assert f"{call.__name__}: comm " in failure_of(call, comm ^ 1 << 40, *arguments)[1]


def test_bad_arguments_are_named():
    run_ranks(give_bad_hints, 1)


def resume_after_a_mistake(rank):
    end = rank.join()
    x = end.put(np.ones(2, np.float32))
    api.HcclAllReduce(x, x, 1 + rank.number, *SUM, *end.where)
    failure_of(end.synchronize)
    return failure_of(api.HcclCommResume, end.comm)


def test_a_failed_communicator_is_not_resumed():
    for status, message in run_ranks(resume_after_a_mistake, 2):
        assert status == api.HCCL_E_NOT_SUPPORT
        assert "make a new one: the ranks disagree" in message
