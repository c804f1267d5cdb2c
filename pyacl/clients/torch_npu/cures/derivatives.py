"""Operators whose derivative the wheel replaces with one that leaves something out."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .. import kernels, releases
from ..cure import Kernel, Say, cure, override
from ..gates import GRAD_IS_ENABLED
from ..limits import rehearse

_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key

KEY = "AutogradPrivateUse1"
FIRST_ORDER_ONLY = (
    "binary_cross_entropy_with_logits",
    "kl_div",
    "l1_loss",
    "renorm",
    "repeat_interleave.self_int",
    "repeat_interleave.self_Tensor",
)


def _pytorchs_own(operator: str) -> Callable[[Any], Kernel]:
    """Turns the wheel's kernel for a call into PyTorch's, which works on any device."""
    own = kernels.get(f"aten::{operator}", "AutogradCPU")
    return lambda wheel: partial(own, *wheel.args)


def _redo_for_second_order(
    out: Tensor, again: Kernel, arguments: tuple[Any, ...], say: Say
) -> None:
    """If the gradients of `out` will be differentiated, takes them from `again(*arguments)`."""

    def replace(grads: tuple[Any, ...], given: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if not torch.is_grad_enabled() or given[0] is None:
            return None
        say()
        # The node's gradients are the first arguments'. Views keep two uses of a tensor apart.
        wanted = {
            at: arguments[at].view_as(arguments[at])
            for at, grad in enumerate(grads)
            if grad is not None
        }
        result = again(*(wanted.get(at, value) for at, value in enumerate(arguments)))
        found = torch.autograd.grad(result, list(wanted.values()), given[0], create_graph=True)
        return tuple(map(dict(zip(wanted, found)).get, range(len(grads))))

    if out.grad_fn is not None:
        out.grad_fn.register_hook(replace)


def _refuse_derivative(operator: str, say: Say) -> None:
    """Differentiating the operator's results raises, where the wheel would take zero."""

    @override(operator, KEY, "npu", if_any=[GRAD_IS_ENABLED])
    def _(wheel: Kernel, *arguments: Any, **options: Any) -> Any:
        results = wheel(*arguments, **options)
        if not torch.is_grad_enabled():
            return results

        def refuse(grads: object) -> None:
            say()
            raise RuntimeError(
                f"torch_npu's {operator} has no derivative; for second gradients, write this"
                " layer with PyTorch's own operators"
            )

        for result in tree_leaves(results):
            # An operator that is made of differentiable ones has their node instead.
            node = getattr(result, "grad_fn", None)
            if node is not None and "WarnNotImplemented" in node.name():
                node.register_prehook(refuse)
        return results


@cure(
    "second-gradients",
    wheels=["2.13.0"],
    fault="second gradients lose terms through binary_cross_entropy_with_logits(), kl_div(),"
    " l1_loss(), renorm(), repeat_interleave() and the wheel's fused operators",
)
def _second_gradients(say: Say) -> None:
    def complete(namespace: str, operator: str, own: Callable[[Any], Kernel]) -> None:
        @override(operator, KEY, namespace)
        def _(wheel: Kernel, *arguments: Any, **options: Any) -> Any:
            out = wheel(*arguments, **options)
            _redo_for_second_order(out, partial(own(wheel), **options), arguments, say)
            return out

    for operator in FIRST_ORDER_ONLY:
        complete("aten", operator, _pytorchs_own(operator))
    complete("npu", "npu_gelu", lambda wheel: torch.nn.functional.gelu)

    for name in torch._C._dispatch_get_all_op_names():
        is_gradient = re.fullmatch(r"npu::\w+_(backward|grad)(_v\d)?", name)
        if is_gradient and _has_kernel(name, "PrivateUse1") and not _has_kernel(name, KEY):
            _refuse_derivative(name.removeprefix("npu::"), say)


@cure(
    "target-gradient",
    wheels=["2.13.0"],
    fault="binary_cross_entropy_with_logits() gives its target no gradient, nor does an older"
    " wheel's kl_div()",
)
def _target_gradient(say: Say) -> None:
    def complete(operator: str) -> None:
        own = _pytorchs_own(operator)

        @override(operator, KEY)
        def _(wheel: Kernel, x: Tensor, target: Tensor, *rest: Any, **options: Any) -> Any:
            if not (target.requires_grad and torch.is_grad_enabled()):
                return wheel(x, target, *rest, **options)
            rehearse(wheel)
            say()
            return own(wheel)(x, target, *rest, **options)

    complete("binary_cross_entropy_with_logits")
    if releases.IS_EARLY:
        complete("kl_div")


@cure(
    "rotary-matrix-gradient",
    wheels=["2.13.0"],
    fault="the gradients of npu_rotary_mul() ignore its matrix",
)
def _rotary_matrix_gradient(say: Say) -> None:
    @override("npu_rotary_mul", KEY, "npu")
    def _(
        wheel: Kernel,
        x: Tensor,
        cos: Tensor,
        sin: Tensor,
        mode: str = "half",
        rotate: Tensor | None = None,
    ) -> Any:
        is_tracked = torch.is_grad_enabled() and any(t.requires_grad for t in (x, cos, sin))
        if rotate is None:  # which older wheels do not take
            return wheel(x, cos, sin, mode)
        if not is_tracked:
            return wheel(x, cos, sin, mode, rotate)
        rehearse(wheel)
        say()
        return (x * cos + x @ rotate.detach().to(x.dtype) * sin).to(x.dtype)
