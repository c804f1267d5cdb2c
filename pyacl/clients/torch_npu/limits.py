"""Keeps a chip's limits to the calls that a chip would see. docs/chips.md describes the effect.

The operators that a cure or a stand-in adds are exempt. What a cure passes on to the wheel is not,
and a cure that takes the wheel's place has it `rehearse` the program's own call.
"""

import atexit
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

import torch_npu

from . import refusals
from .runtime import library

Kernel = Callable[..., Any]

ARE_JUDGED = any(os.environ.get(name) for name in ("PYACL_SOC", "PYACL_CHECK_DIR"))
_HAS_QUEUE = os.environ.get("TASK_QUEUE_ENABLE") != "0"
_OWN_NODE = "made by a cure"

# Modules that only hand a call on, and so do not say whose it is.
_GO_BETWEENS = (
    *(f"{__package__}.{name}" for name in ("cure.", "limits.", "names.")),
    *(f"torch.{name}" for name in ("_ops.", "_tensor.", "functional.", "nn.functional.")),
    *(f"torch.{name}" for name in ("autograd.", "utils._pytree.", "_jit_internal.")),
)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[_CuredCall] = []


_thread = _Thread()


def _dtypes(*values: object) -> set[torch.dtype]:
    return {x.dtype for x in tree_leaves(values) if isinstance(x, torch.Tensor)}


def _drain_queue() -> None:
    torch_npu._C._npu_getCurrentRawStream(torch_npu._C._npu_getDevice())


def _exempt_queue(exempts: bool, *_gradients: object) -> None:
    """The queue's thread cannot ask whose call it makes, so it is told, while it is idle."""
    try:
        _drain_queue()
    finally:
        library.pyaclExemptQueue(exempts)


class _CuredCall:
    """One call that a cure has taken. The cure gets it as `wheel`."""

    def __init__(self, wheel: Kernel, arguments: Any, options: Any, caller: FrameType) -> None:
        self.wheel, self.arguments, self.options, self.caller = wheel, arguments, options, caller
        self.args = getattr(wheel, "args", ())
        self.has_acted = self.has_passed_on = self.exempts_queue = False
        self.passing: tuple[Any, Any] | None = None
        self.wheels_nodes: list[range] = []

    def _is_passing_on(self) -> bool:
        """Whether it is in the wheel, with types that the program gave."""
        given = self.arguments, self.options
        return self.passing is not None and _dtypes(self.passing) <= _dtypes(given)

    def is_adding(self) -> bool:
        """Until a cure has acted or called the wheel, its operators stand for the program's."""
        return (self.has_acted or self.has_passed_on) and not self._is_passing_on()

    def tell_queue(self, *, is_over: bool = False) -> None:
        exempts = _HAS_QUEUE and self.has_acted and not is_over and self.is_adding()
        if exempts != self.exempts_queue:
            self.exempts_queue = exempts
            _exempt_queue(exempts)

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        self.passing, self.has_passed_on = (arguments, options), True
        first = torch.autograd._get_sequence_nr()
        try:
            self.tell_queue()
            return self.wheel(*arguments, **options)
        finally:
            self.wheels_nodes.append(range(first, torch.autograd._get_sequence_nr()))
            self.passing = None
            self.tell_queue()

    def mark_own_nodes(self, results: object, made: range) -> None:
        """So that the gradients of its operators are exempt too."""
        nodes = [getattr(x, "grad_fn", None) for x in tree_leaves(results)]
        while nodes:
            node = nodes.pop()
            if node is not None and node._sequence_nr() in made and _OWN_NODE not in node.metadata:
                number = node._sequence_nr()
                node.metadata[_OWN_NODE] = not any(number in each for each in self.wheels_nodes)
                if _HAS_QUEUE and node.metadata[_OWN_NODE]:
                    node.register_prehook(functools.partial(_exempt_queue, True))
                    node.register_hook(functools.partial(_exempt_queue, False))
                nodes += [following for following, _ in node.next_functions]


def watched(function: Kernel) -> Kernel:
    """For a cure's function, whose first argument calls the wheel."""

    @functools.wraps(function)
    def cured(wheel: Kernel, /, *arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return function(wheel, *arguments, **options)
        call = _CuredCall(wheel, arguments, options, sys._getframe(1))
        first = torch.autograd._get_sequence_nr()
        _thread.calls.append(call)
        try:
            results = function(call, *arguments, **options)
        finally:
            _thread.calls.pop()
            call.tell_queue(is_over=True)
        if call.has_acted:
            call.mark_own_nodes(results, range(first, torch.autograd._get_sequence_nr()))
        return results

    return cured if ARE_JUDGED else function


def note_action() -> None:
    """The innermost cure departs from what a chip does."""
    if ARE_JUDGED and _thread.calls:
        _thread.calls[-1].has_acted = True
        _thread.calls[-1].tell_queue()


def rehearse(wheel: Kernel, *, may_fail: bool = False, **changes: object) -> None:
    """Makes the program's own call, which must change nothing, only to meet the chip's limits. One
    that may fail is left out behind the queue, which a failure would stop."""
    if not isinstance(wheel, _CuredCall):
        return
    wheel.has_passed_on = True
    if may_fail and _HAS_QUEUE:
        return
    try:
        with torch.no_grad():
            wheel(*wheel.arguments, **wheel.options | changes)
        refusals.raise_own()
    except RuntimeError as error:
        if not may_fail or "evidence: " in str(error):
            raise


def widened(x: torch.Tensor) -> torch.Tensor:
    """Notes a float64 tensor that would be float32 on a chip."""
    if ARE_JUDGED and type(x) is torch.Tensor and x.is_npu:
        if _HAS_QUEUE:
            _drain_queue()
        if torch._C._has_storage(x) and not torch._is_functional_tensor(x):
            library.pyaclMarkWidened(ctypes.c_void_p(x.untyped_storage().data_ptr()))
    return x


def _is_own(_message: bytes) -> bool:
    if any(call.is_adding() for call in _thread.calls):
        return True
    node = torch._C._current_autograd_node()
    if node is not None and node.metadata.get(_OWN_NODE):
        return True
    frame: FrameType | None = _thread.calls[0].caller if _thread.calls else sys._getframe()
    modules = []
    while frame is not None:
        modules.append(f"{frame.f_globals.get('__name__')}.")
        frame = frame.f_back
    caller = next((module for module in modules if not module.startswith(_GO_BETWEENS)), "")
    in_stand_in = any(module.startswith("pyacl_vllm.stand_ins.") for module in modules)
    return in_stand_in or caller.startswith(f"{__package__}.cures.")


_filter = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)(_is_own)


def install() -> None:
    library.pyaclSetLimitFilter(_filter, b"acl_thread")
    atexit.register(library.pyaclSetLimitFilter, None, None)
