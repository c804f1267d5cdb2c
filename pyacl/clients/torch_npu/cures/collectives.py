"""Collectives: their reductions, tensors that are not contiguous, and their failures."""

from __future__ import annotations

import atexit
import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..collective_calls import Call, CopyBack, intercept, listed, replace
from ..cure import Kernel, Say, cure
from ..names import override_operator
from ..runtime import library

REDUCE_IN_PLACE = "all_reduce", "all_reduce_coalesced", "reduce"
REDUCE_SCATTER = "reduce_scatter", "reduce_scatter_single", "reduce_scatter_tensor"


def _empty(tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return tensor.new_empty(tensor.shape, dtype=dtype)


def _intercept_reductions(needs_cure: Callable[..., bool], run: Callable[[Call], Any]) -> None:
    for name in (*REDUCE_IN_PLACE, *REDUCE_SCATTER):
        intercept(name, needs_cure, run, in_place=name in REDUCE_IN_PLACE)


def _mean(rows: Tensor, axis: int) -> Any:
    if rows.is_floating_point():
        return rows.mean(axis)
    return rows.sum(axis).div(rows.size(axis), rounding_mode="trunc").to(rows.dtype)


def _combiner(op: Any) -> Kernel | None:
    """What reduces an axis as `op` reduces ranks."""
    functions = {"SUM": torch.sum, "AVG": _mean, "PRODUCT": torch.prod}
    functions |= {"MIN": torch.amin, "MAX": torch.amax}
    return functions.get("SUM" if op is None else getattr(op, "op", op).name)


def _reduce_by_moves(call: Call, **arguments: Any) -> Any:
    """Each rank gets everyone's values for one part, and combines those itself."""
    group, combine = call.group, _combiner(arguments.get("op"))
    if dist.get_rank(group) < 0 or combine is None:
        return None
    size, outputs = dist.get_world_size(group), listed(arguments[call.received])

    def own_part(flat: Tensor) -> Any:
        dist.all_to_all_single(rows := _empty(flat), flat, group=group)
        return combine(rows.view(size, len(flat) // size), 0)

    for output in (each.view(-1) for each in outputs):
        if call.sent != call.received:
            output.copy_(own_part(torch.cat([x.view(-1) for x in listed(arguments[call.sent])])))
        else:
            padded = torch.cat([output, output.new_zeros(-len(output) % size)])
            dist.all_gather(list(padded.tensor_split(size)), own_part(padded), group)
            output.copy_(padded[: len(output)])
    work = CopyBack([], [], outputs)
    return work.get_future() if call.function.__name__ == "all_reduce_coalesced" else work


def _run_by_moves(call: Call) -> Any:
    by_moves = dataclasses.replace(call, function=functools.partial(_reduce_by_moves, call))
    return by_moves.run(lambda x: _empty(x).copy_(x), _empty)


@cure(
    "float64-reductions",
    wheels=["2.13.0"],
    fault="all_reduce, reduce and reduce_scatter take no float64",
)
def _float64_reductions(say: Say) -> None:
    """Programs that run on a chip make these calls, since double() gives float32 there."""

    def needs_cure(outputs: Sequence[Tensor], inputs: Sequence[Tensor], op: Any) -> bool:
        return (
            all(each.dtype == torch.float64 for each in (*outputs, *inputs))
            and (inputs is outputs or len({each.shape for each in inputs}) == 1)
            and _combiner(op) is not None
        )

    def run(call: Call) -> Any:
        say()
        return _run_by_moves(call)

    _intercept_reductions(needs_cure, run)


@cure(
    "float16-average",
    wheels=["2.13.0"],
    fault="ReduceOp.AVG of float16 is infinite once the ranks' sum is more than 65,504",
)
def _float16_average(say: Say) -> None:
    def needs_cure(outputs: Sequence[Tensor], inputs: Sequence[Tensor], op: Any) -> bool:
        return (
            op is not None
            and all(each.dtype == torch.float16 for each in (*outputs, *inputs))
            and op == dist.ReduceOp.AVG
        )

    def run(call: Call) -> Any:
        say()
        return call.run(lambda x: x.float().contiguous(), lambda x: _empty(x, torch.float32))

    def functional(wheel: Kernel, x: Any, op: Any, *arguments: Any, **options: Any) -> Any:
        tensors = listed(x)
        if op != "avg" or {each.dtype for each in tensors} != {torch.float16}:
            return wheel(x, op, *arguments, **options)
        say()
        wait = torch.ops._c10d_functional.wait_tensor
        if isinstance(x, Tensor):
            return wait(wheel(x.float(), op, *arguments, **options)).half()
        wide = [each.float() for each in tensors]
        return [wait(each).half() for each in wheel(wide, op, *arguments, **options)]

    _intercept_reductions(needs_cure, run)
    for name in ("all_reduce", "reduce_scatter_tensor"):
        for form in (name, f"{name}_coalesced"):
            override_operator(getattr(torch.ops._c10d_functional, form), functional)


@cure(
    "premultiplied-sum",
    wheels=["2.13.0"],
    fault="PREMUL_SUM takes a factor that is a tensor as 0, and multiplies its inputs in place",
)
def _premultiplied_sum(say: Say) -> None:
    def is_premultiplied(outputs: Sequence[Tensor], _inputs: object, op: Any) -> bool:
        is_made = isinstance(op, dist.ReduceOp) and op == dist.ReduceOp.PREMUL_SUM
        return is_made and outputs[0].is_floating_point()

    def run(call: Call) -> Any:
        _, factor = call.arguments["op"].__getstate__()
        in_place = call.function.__name__ in ("all_reduce", "all_reduce_coalesced")
        is_wide = listed(call.arguments[call.received])[0].dtype == torch.float64
        if in_place and not is_wide and not isinstance(factor, Tensor):
            return call.function(**call.arguments)
        say()
        factor = factor.reshape(()) if isinstance(factor, Tensor) else factor
        call.arguments["op"] = dist.ReduceOp.SUM
        return call.run(lambda x: (x * factor).to(x.dtype).contiguous(), _empty)

    _intercept_reductions(is_premultiplied, run)


@cure(
    "refused-reductions",
    wheels=["2.13.0"],
    fault="a reduction is refused only after work is queued, which may write over later tensors",
)
def _refused_reductions(say: Say) -> None:
    bitwise = dist.ReduceOp.BAND, dist.ReduceOp.BOR, dist.ReduceOp.BXOR
    unreduced = torch.bool, torch.uint8

    def is_refused(outputs: Sequence[Tensor], inputs: Sequence[Tensor], op: Any) -> bool:
        x = outputs[0]
        if inputs is not outputs and x.dtype in unreduced and len({y.shape for y in inputs}) == 1:
            return True  # by a reduce-scatter of equal parts
        if op is None or x.is_floating_point() or x.is_complex():
            return False
        if op == dist.ReduceOp.AVG:
            return bool(x.dtype == torch.bool)
        return any(op == each for each in bitwise)

    def refuse(call: Call) -> Any:
        say()
        op = call.arguments.get("op", dist.ReduceOp.SUM)
        raise RuntimeError(
            f"{call.function.__name__}: Cannot use ReduceOp.{getattr(op, 'op', op).name} with HCCL"
            f" on {listed(call.arguments[call.received])[0].dtype}. Unsupported data type or"
            " reduction; cast the tensor, or choose another reduction"
        )

    def averages_integers(outputs: Sequence[Tensor], inputs: Sequence[Tensor], op: Any) -> bool:
        """A chip takes the wheel's true division into an integer tensor, which pyacl refuses as
        PyTorch does. The average is the same as there, so nothing is said."""
        return (
            op is not None
            and not (outputs[0].is_floating_point() or outputs[0].is_complex())
            and op == dist.ReduceOp.AVG
            and (inputs is outputs or len({each.shape for each in inputs}) == 1)
        )

    _intercept_reductions(averages_integers, _run_by_moves)
    _intercept_reductions(is_refused, refuse)


def _coalescing_error(name: str) -> ValueError:
    return ValueError(f"{name}: a tensor is not contiguous; in a coalesced call, pass one that is")


@cure(
    "collective-strides",
    wheels=["2.13.0"],
    fault="collectives misplace or refuse the elements of tensors that are not contiguous",
)
def _collective_strides(say: Say) -> None:
    def needs_cure(outputs: Sequence[Tensor], inputs: Sequence[Tensor], _op: object) -> bool:
        return not all(each.is_contiguous() for each in (*outputs, *inputs))

    def run(call: Call) -> Any:
        say()
        if call.is_coalesced:  # leaving the batch on one rank alone would change the order
            raise _coalescing_error(call.function.__name__)
        return call.run(Tensor.contiguous, _empty)

    def wrap_batch(wheel: Kernel) -> Kernel:
        def batch_isend_irecv(p2p_op_list: list[Any]) -> Any:
            if not needs_cure(listed([each.tensor for each in p2p_op_list]), [], None):
                return wheel(p2p_op_list)
            say()
            batch = [dist.P2POp(x.op, x.tensor, x.peer, x.group, x.tag) for x in p2p_op_list]
            pairs = []
            for each in (each for each in batch if not each.tensor.is_contiguous()):
                if each.op is dist.irecv:
                    pairs.append((each.tensor, _empty(each.tensor)))
                each.tensor = pairs[-1][1] if each.op is dist.irecv else each.tensor.contiguous()
            return [CopyBack(wheel(batch), pairs, [each.tensor for each in batch])]

        return batch_isend_irecv

    def wrap_send(wheel: Kernel) -> Kernel:
        def isend(tensor: Any, *arguments: Any, **options: Any) -> Any:
            if needs_cure([], listed(tensor), None):
                say()
                tensor = tensor.contiguous()
            return wheel(tensor, *arguments, **options)

        return isend

    def wrap_receive(wheel: Kernel) -> Kernel:
        def irecv(tensor: Any, *arguments: Any, **options: Any) -> Any:
            if not needs_cure(listed(tensor), [], None):
                return wheel(tensor, *arguments, **options)
            say()
            if dist.distributed_c10d._world.pg_coalesce_state:
                raise _coalescing_error("irecv")
            work = wheel(stand_in := _empty(tensor), *arguments, **options)
            return work and CopyBack([work], [(tensor, stand_in)], [stand_in])

        return irecv

    replace("isend", wrap_send)
    replace("irecv", wrap_receive)
    gathers = "all_gather_single", "all_gather_into_tensor"
    for name in (*gathers, *REDUCE_SCATTER, "all_to_all_single", "scatter"):
        intercept(name, needs_cure, run)
    replace("batch_isend_irecv", wrap_batch)


def _waits_block() -> bool:
    """Then there is no watchdog, and wait() raises what it learns from the communicator."""
    setting = os.getenv("TORCH_HCCL_BLOCKING_WAIT", os.getenv("HCCL_BLOCKING_WAIT", ""))
    return setting.lower() in ("1", "y", "yes", "t", "true")


@cure(
    "watchdog",
    wheels=["2.13.0"],
    fault="a watchdog thread aborts the process within a second of a failed collective",
)
def watchdog(_say: Say) -> None:
    def wrap_create(wheel: Kernel) -> Kernel:
        def create(*arguments: Any, **options: Any) -> Any:
            notice = None if _waits_block() else watchdog.notice().encode()
            library.pyaclGuardWatchdog(b"libtorch_npu.so", notice)
            return wheel(*arguments, **options)

        return create

    def wrap_destroy(wheel: Kernel) -> Kernel:
        def destroy(*arguments: Any, **options: Any) -> None:
            library.pyaclSkipKnownFaults(True)
            try:
                wheel(*arguments, **options)
                if _waits_block() and torch.npu.is_initialized():
                    torch.npu.current_stream().synchronize()  # which still holds that fault
            finally:
                library.pyaclSkipKnownFaults(False)

        return destroy

    replace("_new_process_group_helper", wrap_create)
    replace("destroy_process_group", wrap_destroy)
    atexit.register(library.pyaclSkipKnownFaults, True)  # before the wheel destroys what is left
