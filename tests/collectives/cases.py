"""Each collective as a case: where its buffers are, its call, and what NumPy says it leaves.

Both buffers lie in one allocation, which is compared whole, so a write to any other byte shows.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import ml_dtypes
import numpy as np

from pyacl import api

REDUCIBLE = {
    "INT8": np.int8,
    "INT16": np.int16,
    "INT32": np.int32,
    "INT64": np.int64,
    "UINT8": np.uint8,
    "UINT16": np.uint16,
    "UINT32": np.uint32,
    "UINT64": np.uint64,
    "FP16": np.float16,
    "BFP16": ml_dtypes.bfloat16,
    "FP32": np.float32,
    "FP64": np.float64,
}
TYPES = REDUCIBLE | {"FP8E4M3": np.uint8, "FP8E5M2": np.uint8}
REDUCTIONS = {"SUM": np.add, "PROD": np.multiply, "MAX": np.maximum, "MIN": np.minimum}

REDUCING = ["AllReduce", "Reduce", "ReduceScatter", "ReduceScatterV"]
MOVING = ["Broadcast", "AllGather", "AllGatherV", "Scatter", "AlltoAll", "AlltoAllV"]
KINDS = [*REDUCING, *MOVING, "BatchSendRecv"]
SENDS_BY_RANK = {"ReduceScatter", "ReduceScatterV", "Scatter", "AlltoAll", "AlltoAllV"}
RECEIVES_BY_RANK = {"AllGather", "AllGatherV", "AlltoAll", "AlltoAllV"}

MARGIN = 64


def combined(arrays, op):
    """In the order of the ranks. The 16-bit floats are rounded once, from float32."""
    dtype = arrays[0].dtype
    wide = np.float32 if dtype in (np.float16, ml_dtypes.bfloat16) else dtype
    with np.errstate(all="ignore"):
        return reduce(REDUCTIONS[op], (array.astype(wide) for array in arrays)).astype(dtype)


@dataclass
class Case:
    kind: str
    size: int
    count: int
    type: str = "FP32"
    op: str = "SUM"
    # "apart", "in place", or how many bytes after the sent buffer the received one begins
    overlap: object = "apart"
    misalignment: int = 0  # in bytes
    seed: int = 0

    @property
    def dtype(self):
        return np.dtype(TYPES[self.type])

    @property
    def root(self):
        return (self.count + self.seed) % self.size

    @cached_property
    def counts(self):
        """From each rank to each. Those of a V form include zeros."""
        shape = self.size, self.size
        if not self.kind.endswith("V"):
            return np.full(shape, self.count)
        choices = [0, self.count // 3, self.count, self.count]
        drawn = np.random.default_rng([self.seed, self.count]).choice(choices, shape)
        by_kind = {"AllGatherV": drawn[:, :1], "ReduceScatterV": drawn[:1], "AlltoAllV": drawn}
        return np.broadcast_to(by_kind[self.kind], shape)

    def _displacements(self, is_by_rank):
        """Those of a V form go backwards, and leave gaps."""
        if not is_by_rank and self.kind != "BatchSendRecv":
            return [0] * self.size
        if self.kind.endswith("V"):
            return [(self.size - 1 - i) * (self.count + 3) + 2 for i in range(self.size)]
        return [i * self.count for i in range(self.size)]

    @cached_property
    def sent_at(self):
        return self._displacements(self.kind in SENDS_BY_RANK)

    @cached_property
    def received_at(self):
        return self._displacements(self.kind in RECEIVES_BY_RANK)

    @cached_property
    def span(self):
        return (max(*self.sent_at, *self.received_at) + self.count) * self.dtype.itemsize + MARGIN

    def starts(self, rank):
        """Of the sent and the received buffer, in bytes."""
        sent = self.span + self.misalignment
        if self.kind == "Broadcast":
            return sent, sent
        if self.overlap == "in place":
            shift = (self.sent_at[rank] - self.received_at[rank]) * self.dtype.itemsize
        else:
            shift = self.span if self.overlap == "apart" else self.overlap
        return sent, sent + shift

    def _part(self, memory, start, at, count):
        start += at * self.dtype.itemsize
        return memory[start : start + count * self.dtype.itemsize].view(self.dtype)

    @cached_property
    def before(self):
        """Each rank's allocation."""
        random = np.random.default_rng([self.seed, self.count, self.size])
        memories = np.full((self.size, 3 * self.span + MARGIN), 0xA5, np.uint8)
        for rank, memory in enumerate(memories):
            sent = self._part(memory, self.starts(rank)[0], 0, max(self.sent_at) + self.count)
            if self.kind in REDUCING and self.dtype.kind not in "iu":
                sent[:] = (random.random(sent.size) - 0.5) * 5
            else:
                sent[:] = np.frombuffer(random.bytes(sent.nbytes), self.dtype)
        return memories

    def after(self, rank):
        memory = self.before[rank].copy()
        counts, start = self.counts[:, rank], self.starts(rank)[1]
        given = [
            self._part(self.before[other], self.starts(other)[0], self.sent_at[rank], counts[other])
            for other in range(self.size)
        ]
        if self.kind in REDUCING:
            arrivals = {0: combined(given, self.op)}
            arrivals = arrivals if self.kind != "Reduce" or rank == self.root else {}
        elif self.kind in ("Broadcast", "Scatter"):
            arrivals = {0: given[self.root]}
        else:
            arrivals = dict(enumerate(given))
        for other, part in arrivals.items():
            self._part(memory, start, self.received_at[other], part.size)[:] = part
        return memory

    def queue(self, end, address):
        """`address` is that of a copy of `before[end.rank]`."""
        x, y = (address + start for start in self.starts(end.rank))
        n, t = self.count, getattr(api, f"HCCL_DATA_TYPE_{self.type}")
        op, step = getattr(api, f"HCCL_REDUCE_{self.op}"), n * self.dtype.itemsize
        gives, gets = self.counts[end.rank].tolist(), self.counts[:, end.rank].tolist()
        items = [
            (direction, start + other * step, n, t, other)
            for direction, start in ((api.HCCL_SEND, x), (api.HCCL_RECV, y))
            for other in range(self.size)
        ]
        arguments = {
            "AllReduce": (x, y, n, t, op),
            "Reduce": (x, y, n, t, op, self.root),
            "ReduceScatter": (x, y, n, t, op),
            "ReduceScatterV": (x, gives, self.sent_at, y, gets[0], t, op),
            "Broadcast": (x, n, t, self.root),
            "AllGather": (x, y, n, t),
            "AllGatherV": (x, gives[0], y, gets, self.received_at, t),
            "Scatter": (x, y, n, t, self.root),
            "AlltoAll": (x, n, t, y, n, t),
            "AlltoAllV": (x, gives, self.sent_at, t, y, gets, self.received_at, t),
            "BatchSendRecv": (items,),
        }
        getattr(api, f"Hccl{self.kind}")(*arguments[self.kind], *end.where)

    def verify(self, end, address):
        wanted = self.after(end.rank)
        got = end.get(address, wanted.size, np.uint8)
        if not np.array_equal(got, wanted):
            wrong = np.flatnonzero(got != wanted) - self.starts(end.rank)[1]
            raise AssertionError(f"{self}, rank {end.rank}: bytes {wrong} of recvBuf are wrong")

    def run(self, ends):
        """`ends` are those that this process has."""
        addresses = [end.put(self.before[end.rank]) for end in ends]
        for end, address in zip(ends, addresses, strict=True):
            self.queue(end, address)
        for end, address in zip(ends, addresses, strict=True):
            self.verify(end, address)
            api.aclrtFree(address)
