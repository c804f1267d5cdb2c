"""What a cure is written with:

    @cure("half-sum", wheels=["2.13.0"], fault="sum() of float16 overflows")
    def _sum(say: Say) -> None:
        @override("sum")
        def _(wheel: Kernel, x: Tensor, **options: Any) -> Any:
            if x.dtype != torch.float16:
                return wheel(x, **options)
            say()
            return wheel(x.float(), **options).half()

A cure gives PyTorch's own result, on the device where it can. It leaves every other call to the
wheel, in silence. Its tests are marked `@pytest.mark.cure("half-sum")`. One that does not give the
wheel the program's own call uses `limits.rehearse`, so that a chip's refusal of that is still met.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from . import kernels, limits, notices, refusals
from .gates import Condition, Gate

Say = Callable[[], None]
Kernel = Callable[..., Any]


@dataclass
class Cure:
    name: str
    wheels: Sequence[str]
    fault: str
    module: str
    patch: Callable[[Say], None]

    def notice(self) -> str:
        """Its line, which a cure that the runtime carries out leaves to the runtime."""
        seen = f"seen with torch-npu {', '.join(self.wheels)}"
        return notices.difference(self.fault, f"{self.name}, {seen}")

    def say(self) -> None:
        limits.note_action()
        notices.say_once(self.notice())


CURES: dict[str, Cure] = {}


def install(module: str) -> None:
    """The cures that wait for `module`."""
    waiting = (each for each in CURES.values() if each.module == module)
    attempt({each.name: partial(each.patch, each.say) for each in waiting})


def attempt(patches: dict[str, Callable[[], None]]) -> None:
    """An untried release may lack what a cure changes, and the program may never need that one, so
    it goes on."""
    failures = {}
    for name, patch in patches.items():
        try:
            patch()
        except Exception as error:
            failures[name] = error
    if failures:
        notices.say_once(
            f"pyacl: with torch-npu {sys.modules['torch_npu'].__version__}, these faults of the"
            " wheel cannot be cured, and may give wrong results as on a chip:"
            f" {', '.join(failures)} ({next(iter(failures.values()))!r}); use a release that"
            " pyacl's manual names"
        )


def cure(
    name: str, *, wheels: Sequence[str], fault: str, module: str = "torch_npu"
) -> Callable[[Callable[[Say], None]], Cure]:
    """Runs the decorated function once `module` has been imported.

    `wheels` are the releases in which the fault has been seen, oldest first; others get the cure
    too. `fault` completes "a chip will differ: there, ...". The function's argument says that line,
    the first time that it is called.
    """

    def register(patch: Callable[[Say], None]) -> Cure:
        CURES[name] = Cure(name, wheels, fault, module, patch)
        return CURES[name]

    return register


# The latest override of each operator and key. A second one calls the first directly: under a
# dispatch mode, as in torch.compile, the dispatcher would find the second again, without end.
_overrides: dict[tuple[str, str], Kernel] = {}

# By operator, and then by key.
_gates: dict[str, dict[str, Gate]] = {}


def override(
    operator: str,
    key: str = "PrivateUse1",
    namespace: str = "aten",
    *,
    if_any: Sequence[Condition] | None = None,
) -> Callable[[Kernel], Kernel]:
    """Makes the decorated function the dispatcher's kernel for an overload, such as "gelu.out".

    Its first argument calls the kernel that it replaces. The key "AutogradPrivateUse1" is above
    autograd, and is skipped in inference mode. With `if_any`, calls that meet none of those
    conditions may go straight to the replaced kernel, which saves several microseconds each.
    An operator that this release lacks needs no cure, and gets none.
    """

    def register(function: Kernel) -> Kernel:
        name = f"{namespace}::{operator}"
        if not kernels.exists(name):
            return function
        gates = _gates.setdefault(name, {})
        if key not in gates:
            _overrides[name, key] = kernels.get(name, key)
            gates[key] = Gate(name, key, kernels.address(name, key), [])
        replaced = _overrides[name, key]
        cured = limits.watched(function)

        def kernel(keys: Any, /, *arguments: Any, **options: Any) -> Any:
            try:
                return cured(partial(replaced, keys), *arguments, **options)
            finally:
                if refusals.taken:
                    refusals.raise_own()

        refusals.take_within(kernel)
        _overrides[name, key] = kernel
        kernels.replace(name, key, kernel)
        gates[key].widen(if_any)
        for gate in gates.values():  # registering for one key rewrites the entries of others
            gate.put()
        return function

    return register


def override_composite(operator: str) -> Callable[[Kernel], Kernel]:
    """`override` for an operator that the wheel makes of others, in and out of inference mode."""

    def register(function: Kernel) -> Kernel:
        return override(operator, "AutogradPrivateUse1")(override(operator)(function))

    return register


def portable_kernel(operator: str) -> Kernel:
    """PyTorch's own kernel for an operator that it makes of others. It runs on any device."""
    kernel = kernels.get(f"aten::{operator}", "CPU")
    return partial(kernel, torch.DispatchKeySet(torch.DispatchKey.CPU))
