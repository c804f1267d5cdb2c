"""Cures for operators that PyTorch's own layers call at every step, and whose fault they never see.

A kernel in the dispatcher would slow those layers, so only the names that programs call change.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.jit._builtins import _register_builtin

from .cure import Kernel
from .limits import watched


def _is_dispatching() -> bool:
    """True in a `__torch_dispatch__`, which passes on the layers' calls through these names."""
    key = torch._C.DispatchKey.PythonTLSSnapshot
    return bool(torch._C._dispatch_tls_is_dispatch_key_excluded(key))


def _is_on_npu(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.device.type == "npu"


class _Operator:
    """Stands in for the function inside a `torch.ops` name, from which that takes its hash."""

    def __init__(self, call: Kernel, replaced: Kernel) -> None:
        self.call, self.replaced = call, replaced
        functools.update_wrapper(self, replaced)

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self.call(*arguments, **options)

    def __hash__(self) -> int:
        return hash(self.replaced)


def override_names(operator: str) -> Callable[[Kernel], Kernel]:
    """Gives the decorated function the NPU calls of `torch.NAME` and `torch.ops.aten.NAME`.

    It is above autograd, and its first argument is what it replaces. Calls with `out=` are left.
    """
    packet = getattr(torch.ops.aten, operator)
    first = packet.default._schema.arguments[0].name

    def wrapped(replaced: Kernel, function: Kernel) -> Kernel:
        @functools.wraps(replaced)
        def call(*arguments: Any, **options: Any) -> Any:
            x = arguments[0] if arguments else options.get(first)
            if not _is_on_npu(x) or "out" in options or _is_dispatching():
                return replaced(*arguments, **options)
            options.pop(first, None)
            return function(replaced, x, *arguments[1:], **options)

        return call

    def put(owner: object, name: str, call: Kernel) -> None:
        _register_builtin(call, f"aten::{operator}")  # so that TorchScript still knows it
        setattr(owner, name, call)

    def register(function: Kernel) -> Kernel:
        for owner in (packet, packet.default):
            put(owner, "_op", _Operator(wrapped(owner._op, watched(function)), owner._op))
        if hasattr(torch, operator):
            put(torch, operator, wrapped(getattr(torch, operator), watched(function)))
        return function

    return register


def override_operator(packet: Any, function: Kernel) -> None:
    """Gives `function` what it replaces, and each call of a `torch.ops` name that has two or more
    arguments by position."""
    function = watched(function)

    def wrapped(replaced: Kernel) -> Kernel:
        def call(*arguments: Any, **options: Any) -> Any:
            if len(arguments) < 2 or _is_dispatching():
                return replaced(*arguments, **options)
            return function(replaced, *arguments, **options)

        return call

    for owner in (packet, packet.default):
        owner._op = _Operator(wrapped(owner._op), owner._op)


def wrap_overloads(packet: Any, function: Kernel) -> None:
    """Gives `function` what it replaces, and every call of a `torch.ops` name or its overloads."""
    for owner in (packet, *(getattr(packet, overload) for overload in packet.overloads())):
        owner._op = _Operator(functools.partial(watched(function), owner._op), owner._op)
    _register_builtin(packet._op, packet._qualified_op_name)
