"""Calls that go wrong when the wheel makes them of single operators, as it does with jit_compile
and for tensors in private formats."""

from __future__ import annotations

import threading
from typing import Any

import torch
from torch import Tensor

from ..cure import Kernel, Say, cure, override
from ..formats import as_plain, once_needed, uses_single_operators

aten = torch.ops.aten


def _override_batch_norm(say: Say) -> None:
    """The single operators save a variance where the two-phase ones save its inverse root. The
    forward and the backward call may each go either way, so only the root is kept between them."""

    def forward(wheel: Kernel, *arguments: Any, **outputs: Any) -> Any:
        x, weight, bias, *running, training, momentum, eps = arguments
        if not training or not uses_single_operators(*arguments, *outputs.values()):
            return wheel(*arguments, **outputs)
        wide = [each if each is None else each.float() for each in running]
        results = wheel(x, weight, bias, *wide, training, momentum, eps, **outputs)
        for given, updated in zip(running, wide):
            if given is not updated:
                say()
                given.copy_(updated)
        results[2].add_(eps).rsqrt_()
        return results

    override("native_batch_norm")(forward)
    override("native_batch_norm.out")(forward)
    override("_native_batch_norm_legit")(lambda _, *arguments: aten.native_batch_norm(*arguments))

    thread = threading.local()

    # The wheel may make this of batch_norm's gradient, which it then gives a variance.
    @override("native_group_norm_backward")
    def _(wheel: Kernel, *arguments: Any) -> Any:
        thread.gives_variance = True
        try:
            return wheel(*arguments)
        finally:
            thread.gives_variance = False

    @override("native_batch_norm_backward")
    def _(wheel: Kernel, *arguments: Any) -> Any:
        *tensors, spread, training, eps, mask = arguments
        is_variance = getattr(thread, "gives_variance", False)
        if training and is_variance != uses_single_operators(*tensors, spread):
            spread = (
                (spread + eps).rsqrt_()
                if is_variance
                else (spread * spread).reciprocal_().sub_(eps)
            )
        return wheel(*tensors, spread, training, eps, mask)


@cure(
    "single-batch-norm",
    wheels=["2.13.0"],
    fault="batch_norm() with jit_compile or a private format does not update running statistics"
    " that are not float32",
)
def _batch_norm(say: Say) -> None:
    once_needed("single-batch-norm", lambda: _override_batch_norm(say))


def _override_layer_norm(say: Say) -> None:
    """As for batch_norm, only the inverse root is kept between the two calls."""

    @override("native_layer_norm")
    def _(wheel: Kernel, *arguments: Any) -> Any:
        y, mean, spread = wheel(*arguments)
        if not uses_single_operators(*arguments):
            return y, mean, spread
        return y, mean, (spread.float() + arguments[-1]).rsqrt_().to(spread.dtype)

    @override("native_layer_norm_backward")
    def _(wheel: Kernel, *arguments: Any) -> Any:
        if not uses_single_operators(*arguments):
            return wheel(*arguments)
        say()
        rstd = arguments[4].float()
        return wheel(*arguments[:4], (rstd * rstd).reciprocal_(), *arguments[5:])


@cure(
    "single-layer-norm",
    wheels=["2.13.0"],
    fault="layer_norm() with jit_compile or a private format leaves eps out of its gradient",
)
def _layer_norm(say: Say) -> None:
    once_needed("single-layer-norm", lambda: _override_layer_norm(say))


def _override_pooling(say: Say) -> None:
    def options(
        kernel: Any,
        stride: Any = (),
        padding: Any = (0,),
        ceil_mode: bool = False,
        counts_padding: bool = True,
        divisor: int | None = None,
    ) -> tuple[Any, ...]:
        pairs = ([sizes[0], sizes[-1]] for sizes in (kernel, stride or kernel, padding))
        return *pairs, ceil_mode, counts_padding, divisor

    @override("avg_pool2d")
    @override("avg_pool2d.out")
    def _(wheel: Kernel, x: Tensor, *window: Any, **outputs: Tensor) -> Any:
        if x.dtype == torch.float16 and uses_single_operators(x, *outputs.values()):
            _, _, padding, _, counts_padding, _ = options(*window)
            if counts_padding and any(padding):
                say()
                means = aten.avg_pool2d(x.float(), *window)
                return outputs["out"].resize_(means.shape).copy_(means) if outputs else means.half()
        return wheel(x, *window, **outputs)

    @override("avg_pool2d_backward")
    @override("avg_pool2d_backward.grad_input")
    def _(wheel: Kernel, grad: Tensor, x: Tensor, *given: Any, **outputs: Tensor) -> Any:
        if not uses_single_operators(grad, x, *outputs.values()):
            return wheel(grad, x, *given, **outputs)
        *window, divisor = options(*given)
        if divisor is not None:
            say()
            ones = torch.ones(1, *x.shape[-2:], dtype=torch.float64, device="cpu")
            factors = aten.avg_pool2d(ones, *window, divisor) / aten.avg_pool2d(ones, *window)
            grad = grad * factors.to(grad.dtype).to(grad.device)
        return wheel(grad, x, *window, None, **outputs)

    # The wheel would describe the two-phase operator's mask as blocks that it does not fill.
    @override("max_pool2d_with_indices_backward")
    def _(wheel: Kernel, grad: Tensor, x: Tensor, *rest: Any) -> Any:
        is_mixed = uses_single_operators(grad) and rest[-1].dtype == torch.int8
        return wheel(as_plain(grad) if is_mixed else grad, x, *rest)


@cure(
    "single-avg-pool",
    wheels=["2.13.0"],
    fault="avg_pool2d() with jit_compile or a private format ignores count_include_pad for float16,"
    " and divisor_override in its gradient",
)
def _pooling(say: Say) -> None:
    once_needed("single-avg-pool", lambda: _override_pooling(say))


def _override_nll_loss(say: Say) -> None:
    def keeping_weight(at: int) -> Kernel:
        def kernel(wheel: Kernel, *arguments: Any, **outputs: Any) -> Any:
            weight, _, ignored = arguments[at : at + 3]
            is_at_risk = weight is not None and 0 <= ignored < weight.numel()
            if is_at_risk and uses_single_operators(*arguments):
                say()
                arguments = (*arguments[:at], weight.clone(), *arguments[at + 1 :])
            return wheel(*arguments, **outputs)

        return kernel

    for loss in ("nll_loss", "nll_loss2d"):
        for name in (f"{loss}_forward", f"{loss}_forward.output"):
            override(name)(keeping_weight(2))
        for name in (f"{loss}_backward", f"{loss}_backward.grad_input"):
            override(name)(keeping_weight(3))


@cure(
    "single-nll-weight",
    wheels=["2.13.0"],
    fault="nll_loss() with jit_compile or a private format sets weight[ignore_index] to 0",
)
def _nll_loss(say: Say) -> None:
    once_needed("single-nll-weight", lambda: _override_nll_loss(say))


def _override_sum(say: Say) -> None:
    def total(wheel: Kernel, x: Tensor, *axes: Any, dtype: Any = None) -> Any:
        is_inexact = any(t.is_floating_point or t.is_complex for t in (x.dtype, dtype or x.dtype))
        is_small = x.itemsize == 1 and x.numel() < 1 << 16  # float32 holds any sum of those
        if is_inexact or is_small or not uses_single_operators(x):
            return wheel(x, *axes, dtype=dtype)
        say()
        if uses_single_operators():
            return x.cpu().sum(*axes, dtype=dtype).to(x.device)
        return wheel(as_plain(x), *axes, dtype=dtype)

    override("sum")(total)
    override("sum.dim_IntList")(total)


@cure(
    "single-integer-sum",
    wheels=["2.13.0"],
    fault="sum() with jit_compile or a private format adds integers in float32",
)
def _sum(say: Say) -> None:
    once_needed("single-integer-sum", lambda: _override_sum(say))


def _override_where(say: Say) -> None:
    @override("where.self")
    def _(wheel: Kernel, condition: Tensor, x: Tensor, other: Tensor) -> Any:
        dtype = torch.result_type(x, other)
        if dtype == x.dtype or not uses_single_operators(condition, x, other):
            return wheel(condition, x, other)
        say()
        return wheel(condition, x.to(dtype), other.to(dtype))


@cure(
    "single-where-type",
    wheels=["2.13.0"],
    fault="where() with jit_compile or a private format rounds to the type of its first choice",
)
def _where(say: Say) -> None:
    once_needed("single-where-type", lambda: _override_where(say))


def _override_where_out(say: Say) -> None:
    @override("where.self_out")
    def _(wheel: Kernel, *operands: Tensor, out: Tensor) -> Any:
        formats = [torch.ops.npu.get_npu_format.default(x) for x in (operands[1], out) if x.is_npu]
        is_refused = len(set(formats)) > 1 and any(x is out for x in operands)
        if not is_refused or not uses_single_operators(*operands):
            return wheel(*operands, out=out)
        say()
        return out.copy_(torch.where(*operands))


@cure(
    "single-where-in-place",
    wheels=["2.13.0"],
    fault="where() with jit_compile or a private format refuses to write over its second choice,"
    " as attention's softmax does",
)
def _where_out(say: Say) -> None:
    once_needed("single-where-in-place", lambda: _override_where_out(say))
