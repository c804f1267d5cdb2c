"""PyTorch records an event after each call, even while a group keeps that call back."""

import time

import numpy as np

from collectives.ranks import run_ranks
from pyacl import api

FOUR = 4, api.HCCL_DATA_TYPE_FP32


def read_after_the_event(rank):
    end = rank.join()
    x = end.put(np.full(4, rank.number + 1, np.float32))
    if rank.number == 0:
        rank.hear(1)
        time.sleep(0.05)  # only makes a read that does not wait come too soon
        api.HcclSend(x, *FOUR, 1, *end.where)
        return end.get(x, 4, np.float32).tolist()
    event, received = api.aclrtCreateEvent(), np.zeros(4, np.float32)
    api.HcclGroupStart()
    api.HcclRecv(x, *FOUR, 0, *end.where)
    api.aclrtRecordEvent(event, end.stream)
    rank.tell(0, None)
    api.HcclGroupEnd()
    api.aclrtSynchronizeEvent(event)
    api.aclrtMemcpy(received, 16, x, 16, api.ACL_MEMCPY_DEVICE_TO_HOST)
    return received.tolist()


def test_an_event_within_a_group_follows_its_receive():
    assert run_ranks(read_after_the_event, 2) == [[1] * 4] * 2


def end_groups_in_turn(rank):
    ends = rank.join_alone(2)
    buffers = [end.put(np.full(4, end.rank + 1, np.float32)) for end in ends]
    for end, x, call in zip(ends, buffers, (api.HcclSend, api.HcclRecv), strict=True):
        where = end.where
        api.aclrtRecordEvent(api.aclrtCreateEvent(), end.stream)
        api.HcclGroupStart()
        call(x, *FOUR, 1 - end.rank, *where)
        api.HcclGroupEnd()
    return ends[1].get(buffers[1], 4, np.float32).tolist()


def test_the_end_of_a_group_with_no_event_does_not_wait():
    assert run_ranks(end_groups_in_turn, 1, env={"PYACL_DEVICE_COUNT": 2}) == [[1] * 4]
