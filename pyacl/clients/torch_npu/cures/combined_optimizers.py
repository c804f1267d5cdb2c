"""The wheel's NpuFused* optimisers.

At first use they move all parameters, gradients and states into a few flat buffers, and from then
on look only at those. Whatever the program later puts in a tensor's place, they do not see.
"""

import functools
from typing import Any, NamedTuple

import torch

import torch_npu

from ..cure import Kernel, Say, cure, override

_ADVICE = "keep those the same at every step, or use an optimiser of torch.optim"


class _Combined(NamedTuple):
    """Views of one parameter's parts of the buffers."""

    data: Any
    grad: Any


def _parameters(optimizer: Any) -> list[Any]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _take_in_replacements(optimizer: Any, say: Say) -> None:
    for parameter, (data, grad) in (optimizer._pyacl_combined or {}).items():
        if parameter.data_ptr() != data.data_ptr():
            say()
            if (parameter.dtype, parameter.device) != (data.dtype, data.device):
                raise RuntimeError(
                    f"{type(optimizer).__name__} holds a parameter as {data.dtype} on"
                    f" {data.device}, and it is now {parameter.dtype} on {parameter.device};"
                    " make a new optimiser"
                )
            parameter.data = data.copy_(parameter.detach())
        if parameter.grad is not None and parameter.grad.data_ptr() != grad.data_ptr():
            say()
            parameter.grad = grad.copy_(parameter.grad.detach()).detach()


def _require_the_same_members(optimizer: Any, say: Say) -> None:
    for index, parameter in enumerate(_parameters(optimizer)):
        if (parameter.grad is not None) != (parameter in optimizer._pyacl_combined):
            say()
            change = "no gradient, and had one" if parameter.grad is None else "its first gradient"
            raise RuntimeError(
                f"{type(optimizer).__name__} updates exactly the parameters that had gradients at"
                f" its first use, but parameter {index} has {change}; {_ADVICE}"
            )


def _keep_buffers_for_their_parts(
    wheel: Kernel, part: torch.Tensor, buffer: torch.Tensor, index: int
) -> Any:
    """The wheel gives a part only an address, which is the pool's again once the optimiser goes."""
    result = wheel(part, buffer, index)
    part.untyped_storage()._pyacl_buffer = buffer.untyped_storage()
    return result


@cure(
    "combined-optimizers",
    wheels=["2.13.0"],
    fault="the NpuFused optimisers go on with stale gradients after model.zero_grad(), and miss"
    " any other tensor or state that is replaced after their first use; the weights are lost once"
    " the optimiser is dropped",
)
def _combined_optimizers(say: Say) -> None:
    base = torch_npu.optim.NpuFusedOptimizerBase
    wheel_load = base.load_state_dict

    # Each step, clip and unscale reads this flag before the buffers, and after any closure.
    def is_combined(self: Any) -> bool:
        if self._pyacl_combined is not None:
            _take_in_replacements(self, say)
            _require_the_same_members(self, say)
        return self._pyacl_combined is not None

    def set_combined(self: Any, value: bool) -> None:
        members = (p for p in _parameters(self) if p.grad is not None)
        views = {p: _Combined(p.detach(), p.grad.detach()) for p in members}
        self._pyacl_combined = views if value else None

    def get_combined_grads(self: Any) -> Any:
        _take_in_replacements(self, say)
        return self.grads_all_group_combined

    wheel_zero_grad = base.zero_grad

    @functools.wraps(wheel_zero_grad)
    def zero_grad(self: Any, set_to_none: bool = False) -> None:
        for parameter, (_, grad) in (self._pyacl_combined or {}).items():
            if parameter.grad is None:
                say()
                parameter.grad = grad.detach()
        wheel_zero_grad(self, set_to_none)

    @functools.wraps(wheel_load)
    def load_state_dict(self: Any, state_dict: Any) -> None:
        wheel_load(self, state_dict)
        if self.is_states_combined:
            say()
            self.is_states_combined = False

    override("npu_change_data_ptr", namespace="npu")(_keep_buffers_for_their_parts)
    base._pyacl_combined = None
    base.is_params_grads_combined = property(torch.no_grad()(is_combined), set_combined)
    base.get_combined_grads = get_combined_grads
    base.zero_grad = zero_grad
    base.load_state_dict = load_state_dict
