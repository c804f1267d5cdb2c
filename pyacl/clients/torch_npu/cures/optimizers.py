"""Fused optimisers: PyTorch's under a gradient scaler, and the wheel's steps of Adam."""

import functools
import inspect
import sys
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

import torch_npu

from ..cure import Kernel, Say, cure, override
from ..imports import after_import


@cure(
    "fused-adamw-scale",
    wheels=["2.13.0"],
    fault="AdamW(fused=True) ignores a GradScaler's scale and its overflows",
)
def _fused_adamw(say: Say) -> None:
    @override("_fused_adamw_")
    def _(wheel: Kernel, parameters: Any, grads: Any, *state: Any, **options: Any) -> None:
        scale, found_inf = options.pop("grad_scale", None), options.pop("found_inf", None)
        if scale is not None or found_inf is not None:
            say()
        if found_inf is not None and found_inf.item():
            return
        if scale is not None:
            torch._foreach_div_(grads, scale.reshape(()))
        wheel(parameters, grads, *state, **options)


@cure(
    "fused-adam-gradients",
    wheels=["2.13.0"],
    fault="Adam(fused=True) under a GradScaler leaves the gradients scaled where it falls back to"
    " the CPU",
)
def _fused_adam(say: Say) -> None:
    def step(wheel: Kernel, parameters: Any, grads: Any, *state: Any, **options: Any) -> None:
        found_inf = options.get("found_inf")
        if options.get("grad_scale") is not None and (found_inf is None or not found_inf.item()):
            say()
            torch._foreach_div_(grads, options.pop("grad_scale").reshape(()))
        wheel(parameters, grads, *state, **options)

    override("_fused_adam_")(step)
    override("_fused_adam_.tensor_lr")(step)


@cure(
    "apply-adam-halves",
    wheels=["2.13.0"],
    fault="npu_apply_adam() and npu_apply_adam_w() round their numbers to a half type, in which"
    " beta2 can be 1 and epsilon 0",
)
def _apply_adam(say: Say) -> None:
    def step(wheel: Kernel, *arguments: Any, **options: Any) -> Any:
        state = options.get("out") or list(options.values())  # by release, a list or three names
        if state[0].dtype not in (torch.float16, torch.bfloat16):
            return wheel(*arguments, **options)
        say()
        arguments, options = tree_map_only(torch.Tensor, torch.Tensor.float, (arguments, options))
        results = wheel(*arguments, **options)
        return tuple(x.copy_(result) for x, result in zip(state, results))

    override("npu_apply_adam.out", namespace="npu")(step)
    override("npu_apply_adam_w.out", namespace="npu")(step)


@cure(
    "scaler-fused-step",
    wheels=["2.13.0"],
    fault="torch.npu.amp.GradScaler.step() raises a TypeError for an optimiser with fused=True",
)
def _scaler_step(say: Say) -> None:
    _cure_scaler(torch_npu.npu.amp.GradScaler, say)
    copy = "torch.npu.amp.grad_scaler"  # importing it by this name runs the file again
    after_import(copy, lambda: _cure_scaler(sys.modules[copy].GradScaler, say))


def _cure_scaler(scaler_class: Any, say: Say) -> None:
    wheel_step = scaler_class.step

    def takes_the_scaler(optimizer: Any) -> bool:
        # accelerate puts its own function on the instance, and that passes everything on.
        parameters = inspect.signature(type(optimizer).step).parameters
        return any(p.name == "grad_scaler" or p.kind is p.VAR_KEYWORD for p in parameters.values())

    @functools.wraps(wheel_step)
    def step(self: Any, optimizer: Any, *arguments: Any, **options: Any) -> Any:
        is_fused = self.is_enabled() and getattr(optimizer, "_step_supports_amp_scaling", False)
        if not is_fused or takes_the_scaler(optimizer):
            return wheel_step(self, optimizer, *arguments, **options)
        say()
        optimizer._step_supports_amp_scaling = False  # so the scaler unscales and skips for it
        try:
            return wheel_step(self, optimizer, *arguments, **options)
        finally:
            optimizer._step_supports_amp_scaling = True

    scaler_class.step = step
