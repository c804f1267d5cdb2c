"""Collectives on Tensors."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeAlias

from pyacl import api, ops
from pyacl._bindings.dtypes import DType
from pyacl._typed import meeting
from pyacl._typed.context import Context, when_collected
from pyacl._typed.device import Device, scopes
from pyacl._typed.launch import require_context, stream_for
from pyacl._typed.queue import Queue
from pyacl._typed.stream import Owner, Scope, Stream, current_stream
from pyacl._typed.tensor import Tensor

Reduction: TypeAlias = Literal["sum", "prod", "max", "min"]

_REDUCTIONS = {
    "sum": api.HCCL_REDUCE_SUM,
    "prod": api.HCCL_REDUCE_PROD,
    "max": api.HCCL_REDUCE_MAX,
    "min": api.HCCL_REDUCE_MIN,
}

# HCCL's names, where they are not NumPy's in capitals. A complex number travels as two floats.
_TYPES = {
    "bool": "UINT8",
    "float16": "FP16",
    "float32": "FP32",
    "float64": "FP64",
    "bfloat16": "BFP16",
    "float8_e4m3fn": "FP8E4M3",
    "float8_e5m2": "FP8E5M2",
    "complex64": "FP32",
    "complex128": "FP64",
}


class _Buffer(NamedTuple):
    address: int | None = None
    elements: int = 0
    data_type: int = api.HCCL_DATA_TYPE_RESERVED


def _buffer(x: Tensor | None) -> _Buffer:
    if x is None:
        return _Buffer()
    data_type = getattr(api, f"HCCL_DATA_TYPE_{_TYPES.get(x.dtype.name, x.dtype.name.upper())}")
    return _Buffer(x.address, x.size * (2 if x.dtype.kind == "c" else 1), data_type)


def _reduction(op: Reduction, dtype: DType) -> int:
    if op not in _REDUCTIONS:
        raise ValueError(f"op is {op!r}; use one of {', '.join(_REDUCTIONS)}")
    if dtype.kind == "c" and op != "sum":
        raise TypeError(f"op is {op!r}, which ranks cannot do for {dtype}; use sum")
    if dtype.kind == "b":  # so that each byte stays 0 or 1
        return api.HCCL_REDUCE_MAX if op in ("sum", "max") else api.HCCL_REDUCE_MIN
    return _REDUCTIONS[op]


def _destroy_if_idle(context: Context, handle: int, launches: dict[Queue, int]) -> None:
    """Destroying it would cut short the wait of queued work for a slow rank."""
    if all(launch <= queue.finished or queue.poll() for queue, launch in launches.items()):
        context.release(api.HcclCommDestroy, handle)


class Communicator(Scope):
    """One rank of a group that works together. Making it waits until all `size` ranks have come.

    The ranks meet at `path`, a file that exists only meanwhile. `device` is by default the one with
    the rank's number. In a `with` block that is the current device, and leaving the block closes
    the communicator. Its calls are queued and ordered as operators are.
    """

    __module__ = "pyacl"

    def __init__(
        self,
        rank: int,
        size: int,
        path: str | os.PathLike[str],
        *,
        device: Device | int | None = None,
    ) -> None:
        if not 0 <= operator.index(rank) < operator.index(size):
            raise ValueError(f"rank is {rank} and size is {size}; give a rank from 0 to size - 1")
        super().__init__(rank if device is None else device)
        with self._context.current():
            place = nullcontext(meeting.take(Path(path))) if rank else meeting.offer(Path(path))
            with place as root_info:
                self._adopt(api.HcclCommInitRootInfo(size, root_info, rank))
        with Stream(self._device):
            self.barrier()  # no rank may use the path again before the file has gone

    def _adopt(self, handle: int) -> None:
        self._handle = handle
        self._rank, self._size = api.HcclGetRankId(handle), api.HcclGetRankSize(handle)
        self._launches: dict[Queue, int] = {}
        self._finalizer = when_collected(
            self, _destroy_if_idle, self._context, handle, self._launches
        )

    @classmethod
    def for_devices(cls, devices: Iterable[Device | int] | None = None) -> list[Self]:
        """Every rank of a group in this process, one on each of these devices, or of all."""
        ranks = []
        for device in range(Device.count()) if devices is None else devices:
            ranks.append(cls.__new__(cls))
            Owner.__init__(ranks[-1], device)
        handles = api.HcclCommInitAll([rank.device.index for rank in ranks])
        for rank, handle in zip(ranks, handles, strict=True):
            rank._adopt(handle)
        return ranks

    @property
    def rank(self) -> int:
        return self._rank

    @property
    def size(self) -> int:
        """How many ranks there are."""
        return self._size

    def _require_own(self, name: str, x: Tensor) -> None:
        if not isinstance(x, Tensor):
            raise TypeError(f"{name} must be a Tensor, not {type(x).__name__}")
        require_context(name, x._open().allocation, self._context)

    def _result(self, x: Tensor, shape: tuple[int, ...], out: Tensor | None) -> Tensor:
        if out is None:
            return Tensor.empty(shape, x.dtype, device=self._device)
        self._require_own("out", out)
        if (out.shape, out.dtype) != (shape, x.dtype):
            raise ValueError(f"out is {out.dtype} {out.shape}; it must be {x.dtype} {shape}")
        return out

    def _share(self, x: Tensor) -> tuple[int, ...]:
        """The shape of one rank's part of the first axis."""
        if not x.ndim or x.shape[0] % self._size:
            raise ValueError(
                f"x has the shape {x.shape}; its first length must be a multiple of the "
                f"{self._size} ranks"
            )
        return x.shape[0] // self._size, *x.shape[1:]

    def _stream(self, stream: Stream | None) -> Stream:
        stream = current_stream(self._context) if stream is None else stream_for(stream, None)
        if stream.device != self._device:
            raise ValueError(f"stream is on {stream.device}; give one on {self._device}")
        return stream

    def _dense_like(self, x: Tensor | None) -> Tensor | None:
        if x is None or x._layout.is_contiguous:
            return x
        return Tensor.empty(x.shape, x.dtype, device=self._device)

    def _queue(
        self,
        call: Callable[[_Buffer, _Buffer, tuple[int, int]], None],
        x: Tensor | None,
        out: Tensor | None,
        stream: Stream | None,
    ) -> None:
        """`call` gets what is sent, what is received, and the two handles that end HCCL's calls."""
        handle, stream = self.handle, self._stream(stream)
        queue = stream._open_queue()
        sent, received = self._dense_like(x), self._dense_like(out)
        if x is not None and sent is not None and sent is not x:
            ops.copy_(sent._as_bits(), x._as_bits(), stream=stream)
        reads, writes = ([] if t is None else [t._open().allocation] for t in (sent, received))
        with self._context.current():
            queue.prepare(reads, writes)
            try:
                call(_buffer(sent), _buffer(received), (handle, queue.handle))
            finally:  # Ctrl-C may come when the work is queued
                queue.note_launch(reads, writes)
                self._note_launch(queue)
        if out is not None and received is not None and received is not out:
            ops.copy_(out._as_bits(), received._as_bits(), stream=stream)

    def _note_launch(self, queue: Queue) -> None:
        for other, launch in list(self._launches.items()):
            if other._destroyed and launch <= other.finished:
                self._launches.pop(other, None)
        self._launches[queue] = queue.launched

    def all_reduce(
        self,
        x: Tensor,
        op: Reduction = "sum",
        *,
        out: Tensor | None = None,
        stream: Stream | None = None,
    ) -> Tensor:
        """The ranks' tensors, combined element by element. `out` may be `x`."""
        self._require_own("x", x)
        code, out = _reduction(op, x.dtype), self._result(x, x.shape, out)

        def call(sent: _Buffer, received: _Buffer, where: tuple[int, int]) -> None:
            api.HcclAllReduce(sent.address, *received, code, *where)

        self._queue(call, x, out, stream)
        return out

    def all_gather(
        self, x: Tensor, *, out: Tensor | None = None, stream: Stream | None = None
    ) -> Tensor:
        """The ranks' tensors, joined along the first axis. One of rank 0 counts as one element."""
        self._require_own("x", x)
        first, *rest = x.shape or (1,)
        out = self._result(x, (self._size * first, *rest), out)

        def call(sent: _Buffer, received: _Buffer, where: tuple[int, int]) -> None:
            api.HcclAllGather(sent.address, received.address, sent.elements, sent.data_type, *where)

        self._queue(call, x, out, stream)
        return out

    def reduce_scatter(
        self,
        x: Tensor,
        op: Reduction = "sum",
        *,
        out: Tensor | None = None,
        stream: Stream | None = None,
    ) -> Tensor:
        """This rank's part of what `all_reduce` gives, split evenly along the first axis."""
        self._require_own("x", x)
        code, out = _reduction(op, x.dtype), self._result(x, self._share(x), out)

        def call(sent: _Buffer, received: _Buffer, where: tuple[int, int]) -> None:
            api.HcclReduceScatter(sent.address, *received, code, *where)

        self._queue(call, x, out, stream)
        return out

    def all_to_all(
        self, x: Tensor, *, out: Tensor | None = None, stream: Stream | None = None
    ) -> Tensor:
        """Splits the first axis evenly. Part i goes to rank i, whose own part takes its place."""
        self._require_own("x", x)
        self._share(x)
        out = self._result(x, x.shape, out)

        def call(sent: _Buffer, received: _Buffer, where: tuple[int, int]) -> None:
            part = sent.elements // self._size, sent.data_type
            api.HcclAlltoAll(sent.address, *part, received.address, *part, *where)

        self._queue(call, x, out, stream)
        return out

    def broadcast(self, x: Tensor, root: int = 0, *, stream: Stream | None = None) -> Tensor:
        """Writes the root's `x` over each other rank's, and returns `x`."""
        self._require_own("x", x)
        is_root = root == self._rank

        def call(sent: _Buffer, received: _Buffer, where: tuple[int, int]) -> None:
            api.HcclBroadcast(*(sent if is_root else received), root, *where)

        self._queue(call, x if is_root else None, None if is_root else x, stream)
        return x

    def send(self, x: Tensor, to: int, *, stream: Stream | None = None) -> None:
        """Holds the stream until the rank `to` has begun its `recv`."""
        self._require_own("x", x)
        self._queue(lambda sent, _, where: api.HcclSend(*sent, to, *where), x, None, stream)

    def recv(self, out: Tensor, source: int, *, stream: Stream | None = None) -> Tensor:
        """Fills `out` with what the rank `source` sends, and returns it."""
        self._require_own("out", out)
        self._queue(lambda _, got, where: api.HcclRecv(*got, source, *where), None, out, stream)
        return out

    def send_recv(
        self,
        x: Tensor,
        to: int,
        source: int,
        *,
        out: Tensor | None = None,
        stream: Stream | None = None,
    ) -> Tensor:
        """Sends `x` while it receives a tensor like it, so that all ranks of a ring can call it."""
        self._require_own("x", x)
        out = self._result(x, x.shape, out)

        def call(sent: _Buffer, received: _Buffer, where: tuple[int, int]) -> None:
            items = (api.HCCL_SEND, *sent, to), (api.HCCL_RECV, *received, source)
            api.HcclBatchSendRecv(items, *where)

        self._queue(call, x, out, stream)
        return out

    def barrier(self, *, wait: bool = True, stream: Stream | None = None) -> None:
        """Holds the stream, and if `wait` the caller, until every rank's stream has come here."""
        stream = self._stream(stream)
        self._queue(lambda _, __, where: api.HcclBarrier(*where), None, None, stream)
        if wait:
            stream.synchronize()

    def close(self) -> None:
        """Waits for this rank's queued calls, and leaves the group. Closing again does nothing."""
        try:
            if self._handle is not None and self._context.is_alive():
                for queue, launch in list(self._launches.items()):
                    queue.wait_for(launch)
        finally:
            self._abandon()

    def _abandon(self) -> None:
        self._launches.clear()
        super()._abandon()

    def __enter__(self) -> Self:
        scopes.set((*scopes.get(), (self._device, None)))
        return self

    def __repr__(self) -> str:
        if self._handle is None:
            return super().__repr__()
        return f"<Communicator, rank {self._rank} of {self._size}, on {self._device}>"
