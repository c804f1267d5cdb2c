"""Cures for the functions of torch.distributed, which run a collective on tensors that stand in.

A kernel in the dispatcher would slow every collective, and would hold the GIL while ranks join.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed import distributed_c10d

from .cure import Kernel


def replace(name: str, wrap: Callable[[Kernel], Kernel]) -> None:
    """Puts `wrap(function)` in the place of a function, if this release has it."""
    replaced = getattr(distributed_c10d, name, None)
    if replaced is None:
        return
    call = functools.wraps(replaced)(wrap(replaced))
    for owner in (dist, distributed_c10d, sys.modules["torch_npu.distributed.distributed_c10d"]):
        if getattr(owner, name, None) is replaced:
            setattr(owner, name, call)
    functional = sys.modules.get("torch.distributed._functional_collectives")
    compiled_forms = getattr(functional, "traceable_collective_remaps", {})
    if replaced in compiled_forms:
        compiled_forms[call] = compiled_forms[replaced]


def listed(value: Any) -> Sequence[Tensor]:
    """The NPU tensors of an argument, which is one tensor, a list or None."""
    values = value if isinstance(value, (list, tuple)) else [value]
    is_on_npu = all(isinstance(each, Tensor) and each.device.type == "npu" for each in values)
    return values if is_on_npu else []


class CopyBack(dist.Work):  # type: ignore[misc]
    """Copies the stand-ins to the outputs after `works`, without holding the current stream."""

    def __init__(
        self, works: Sequence[Any], pairs: Sequence[tuple[Tensor, Tensor]], held: Sequence[Tensor]
    ) -> None:
        super().__init__()
        self.device, self.outputs = held[0].device, [output for output, _ in pairs]
        side = torch.npu.Stream(self.device)
        side.wait_stream(torch.npu.current_stream(self.device))
        with torch.npu.stream(side), torch.no_grad():
            for work in works:
                work.wait()
            for output, stand_in in pairs:
                output.copy_(stand_in)
        for tensor in (*held, *self.outputs):
            tensor.record_stream(side)
        self.copied = side.record_event()

    def wait(self, timeout: object = None) -> bool:
        torch.npu.current_stream(self.device).wait_event(self.copied)
        return True

    def is_completed(self) -> bool:
        return bool(self.copied.query())

    def result(self) -> list[Tensor]:
        return self.outputs

    def get_future(self) -> Any:
        self.wait()
        future = torch.futures.Future(devices=[self.device])
        future.set_result(self.outputs)
        return future


@contextmanager
def _not_coalescing(group: Any) -> Iterator[None]:
    states = distributed_c10d._world.pg_coalesce_state
    kept = states.pop(group, None)
    try:
        yield
    finally:
        if kept is not None:
            states[group] = kept


@dataclass
class Call:
    """A call whose first argument is what it writes, and whose `sent` one is what it reads."""

    function: Kernel
    arguments: dict[str, Any]
    received: str
    sent: str

    @property
    def group(self) -> Any:
        return self.arguments.get("group") or dist.group.WORLD

    @property
    def is_coalesced(self) -> bool:
        return self.group in distributed_c10d._world.pg_coalesce_state

    def _is_receiver(self) -> bool:
        if self.arguments.get("group_dst") is not None:
            return bool(self.arguments["group_dst"] == dist.get_rank(self.group))
        return self.arguments.get("dst") in (None, dist.get_rank())

    def run(
        self, to_send: Callable[[Tensor], Tensor], to_receive: Callable[[Tensor], Tensor]
    ) -> Any:
        """Makes the call on the stand-ins that these give for its tensors."""
        arguments, stand_ins = self.arguments | {"async_op": True}, {}
        for name, make in {self.received: to_receive, self.sent: to_send}.items():
            if tensors := listed(arguments.get(name)):
                stand_ins[name] = [make(tensor.detach()) for tensor in tensors]
                is_one = isinstance(arguments[name], Tensor)
                arguments[name] = stand_ins[name][0] if is_one else stand_ins[name]
        outputs = listed(self.arguments[self.received])
        pairs = list(zip(outputs, stand_ins[self.received]))
        with _not_coalescing(self.group):
            result = self.function(**arguments)
        if result is None:  # this rank is not in the group
            return None
        held = [tensor for tensors in stand_ins.values() for tensor in tensors]
        work = CopyBack([result], pairs if self._is_receiver() else [], held)
        if self.is_coalesced or not self.arguments.get("async_op"):
            work.wait()
        if not self.arguments.get("async_op"):
            return None
        return work.get_future() if isinstance(result, torch.Future) else work


_intercepted: dict[Kernel, tuple[list[Any], Kernel]] = {}


def intercept(
    name: str,
    needs_cure: Callable[[Sequence[Tensor], Sequence[Tensor], Any], bool],
    run: Callable[[Call], Any],
    *,
    in_place: bool = False,
) -> None:
    """`run` gets the NPU calls for which `needs_cure(outputs, inputs, op)` holds."""

    def wrap(function: Kernel) -> Kernel:
        names = list(inspect.signature(function).parameters)
        received, sent = names[0], names[0 if in_place else 1]
        # One call looks at the arguments for all the cures, the latest first.
        earlier, uncured = _intercepted.get(function, ([], function))
        rules = [(needs_cure, run, function), *earlier]

        def call(*positional: Any, **options: Any) -> Any:
            arguments = dict(zip(names, positional), **options)
            outputs = listed(arguments.get(received))
            inputs = outputs if in_place else listed(arguments.get(sent))
            for applies, cured, inner in rules if outputs else ():
                if applies(outputs, inputs, arguments.get("op")):
                    return cured(Call(inner, arguments, received, sent))
            return uncured(*positional, **options)

        _intercepted[call] = rules, uncured
        return call

    replace(name, wrap)
