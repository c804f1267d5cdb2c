"""GELU's tanh form. The wheel drops `approximate`, except in its own `npu_gelu`."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import kernels
from ..cure import Kernel, Say, cure, override
from ..limits import rehearse


@cure(
    "gelu-tanh",
    wheels=["2.13.0"],
    fault='gelu() ignores approximate, so "tanh" and "none" give the same values',
)
def _gelu(say: Say) -> None:
    has_out_form = kernels.has_own("aten::gelu.out")  # older wheels have only the other
    exact = kernels.get("aten::gelu.out", "PrivateUse1")
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.PrivateUse1)

    # Left to PyTorch, gelu() would go through gelu.out, and the tanh form would cost a copy.
    @override("gelu")
    def _(wheel: Kernel, x: Tensor, *, approximate: str = "none") -> Any:
        if approximate == "none":
            return exact(keys, x, out=torch.empty_like(x)) if has_out_form else wheel(x)
        rehearse(wheel, approximate="none")  # which a chip takes for the same
        result = torch.ops.npu.npu_gelu.default(x, approximate=approximate)
        say()
        return result if x.is_contiguous() else torch.empty_like(x).copy_(result)

    @override("gelu.out")
    def _(wheel: Kernel, x: Tensor, *, approximate: str = "none", out: Tensor) -> Any:
        if approximate == "none" and has_out_form:
            return wheel(x, out=out.resize_(x.shape))
        return out.resize_(x.shape).copy_(torch.ops.aten.gelu(x, approximate=approximate))

    @override("gelu_backward")
    def _(wheel: Kernel, grad: Tensor, x: Tensor, *, approximate: str = "none") -> Any:
        if approximate == "none":
            return wheel(grad, x)
        rehearse(wheel, approximate="none")
        result = torch.ops.npu.npu_gelu_backward.default(grad, x, approximate=approximate)
        say()
        return result

    # The wheel's manual and its sample of a chip's output have 1 for tanh. llama.cpp, which
    # aclnnGeGluV3 follows here, has 0. A chip gives the wheel's meaning, so nothing is said.
    def geglu(tensors: int, wheel: Kernel, *arguments: Any) -> Any:
        given = arguments[tensors:]
        dim, approximate, *rest = given + (-1, 1)[len(given) :]
        if approximate not in (0, 1):
            raise RuntimeError(
                f"npu_geglu: approximate is {approximate}; use 0 for none or 1 for tanh"
            )
        return wheel(*arguments[:tensors], dim, 1 - approximate, *rest)

    override("npu_geglu", namespace="npu")(partial(geglu, 1))
    override("npu_geglu_grad", namespace="npu")(partial(geglu, 3))
