"""Views of tensors in a private format, such as FRACTAL_NZ.

A view's strides and offset count the elements of the plain tensor, and in a few places the wheel
applies them to the blocks. These kernels lie on hot paths, so they are put in only once the wheel
may make such tensors.
"""

import functools
from typing import Any

import torch

import torch_npu

from ..cure import Kernel, Say, cure, override

_NCHW, _ND, _NZ, _NCDHW = 0, 2, 29, 30
_PLAIN_FORMAT_OF = (
    dict.fromkeys((3, 4), _NCHW)
    | dict.fromkeys((27, 32, 33), _NCDHW)
    | dict.fromkeys((_NZ, 50, 51, 52, 53, 54), _ND)
)


def _plain_format(x: Any) -> int | None:
    """None unless `x` is in a private format."""
    return _PLAIN_FORMAT_OF.get(torch.ops.npu.get_npu_format.default(x)) if x.is_npu else None


def _as_plain(x: Any) -> Any:
    """The same view, of a plain copy of the whole storage."""
    plain = _plain_format(x)
    return x if plain is None else torch.ops.npu.npu_format_cast.default(x, plain)


def _is_whole(x: Any, plain: Any) -> bool:
    return bool(x.is_contiguous() and plain.untyped_storage().nbytes() == x.nbytes)


def _has_misplaced_matrices(x: Any, acl_format: int) -> bool:
    """The wheel takes multiples of 16 to need no padding, but a run of bytes is 32 long."""
    if acl_format != _NZ or x.itemsize != 1 or x.dim() < 3:
        return False
    return bool(x.shape[:-2].numel() > 1 and x.shape[-2] % 16 == 0 and x.shape[-1] % 32 == 16)


def _override_kernels(say: Say) -> None:
    @override("copy_")
    def _(wheel: Kernel, target: Any, source: Any, non_blocking: bool = False) -> Any:
        if not isinstance(source, torch.Tensor):
            source = torch.scalar_tensor(source, dtype=target.dtype)
        plain_target = _as_plain(target)
        if plain_target is target:
            return wheel(target, _as_plain(source) if target.is_npu else source, non_blocking)
        if not _is_whole(target, plain_target) or source.shape != target.shape:
            say()
        wheel(plain_target, _as_plain(source), non_blocking)
        return torch.ops.npu.npu_format_cast_.default(target, plain_target)

    @override("_local_scalar_dense")
    def _(wheel: Kernel, x: Any) -> Any:
        if x.storage_offset() == 0 or _plain_format(x) is None:
            return wheel(x)
        say()
        return wheel(_as_plain(x))

    @override("as_strided")
    def _(wheel: Kernel, x: Any, size: Any, stride: Any, storage_offset: Any = None) -> Any:
        plain = _plain_format(x)
        rank = 5 if plain == _NCDHW else 4
        if plain in (None, _ND) or len(size) == rank or (plain == _NCHW and len(size) < rank):
            return wheel(x, size, stride, storage_offset)
        # The wheel would make this view of a copy, and what is written to it would be lost.
        say()
        axes = [(length, step) for length, step in zip(size, stride, strict=True) if length != 1]
        if len(axes) > rank:
            raise RuntimeError(
                f"a tensor in the format {torch_npu.get_npu_format(x)} has no view of the shape"
                f" {list(size)}; cast it to ND with npu_format_cast first"
            )
        lengths, steps = zip(*[(1, 1)] * (rank - len(axes)), *axes, strict=True)
        return wheel(x, lengths, steps, storage_offset).view(size)

    @override("view.dtype")
    def _(wheel: Kernel, x: Any, dtype: Any) -> Any:
        if dtype.itemsize != x.itemsize and _plain_format(x) is not None:
            say()
            raise RuntimeError(
                f"a tensor in the format {torch_npu.get_npu_format(x)} has no view as {dtype},"
                " whose elements have another size; cast it to ND with npu_format_cast first"
            )
        return wheel(x, dtype)

    def cast(wheel: Kernel, x: Any, acl_format: int, **options: Any) -> Any:
        if _has_misplaced_matrices(x, acl_format):
            say()
            return x
        return wheel(x, acl_format, **options)

    override("_npu_format_cast", namespace="npu")(cast)
    override("npu_format_cast_.acl_format", namespace="npu")(cast)


@cure(
    "private-format-views",
    wheels=["2.13.0"],
    fault="a view of a tensor in a private format, such as FRACTAL_NZ, can read or write the wrong"
    " elements",
)
def _private_format_views(say: Say) -> None:
    install = functools.cache(lambda: _override_kernels(say))
    get_option, set_option = torch_npu._C._npu_getOption, torch_npu._C._npu_setOption

    def install_if_needed() -> None:
        # Unless the program chooses, the wheel or the cure internal-formats forbids them.
        allowed = get_option("ALLOW_INTERNAL_FORMAT") == b"enable"
        if allowed or get_option("MM_BMM_ND_ENABLE") == b"disable":
            install()

    def set_and_install(options: dict[str, str]) -> None:
        set_option(options)
        if torch_npu.npu.is_initialized():
            install_if_needed()

    torch_npu._C._npu_setOption = set_and_install
    torch_npu.npu._lazy_call(install_if_needed)
