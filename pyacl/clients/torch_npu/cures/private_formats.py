"""Views of tensors in a private format, such as FRACTAL_NZ.

A view's strides and offset count the elements of the plain tensor, and in a few places the wheel
applies them to the blocks.
"""

import math
from functools import partial
from typing import Any

import torch

import torch_npu

from ..cure import Kernel, Say, cure, override
from ..formats import (
    NCDHW,
    NCHW,
    ND,
    NZ,
    are_private_formats_allowed,
    as_plain,
    install_waiting_cures,
    once_needed,
    plain_format,
)
from ..gates import equals

_RUN_BYTES = 32
_FOUR_BYTE_DTYPES = (3, 6, 256, 259)  # int32 and float32, as PyTorch and the wheel number them


def _is_whole(x: Any, plain: Any) -> bool:
    return bool(x.is_contiguous() and plain.untyped_storage().nbytes() == x.nbytes)


def _has_misplaced_matrices(x: Any, acl_format: int) -> bool:
    """The wheel takes multiples of 16 to need no padding, but a run of bytes is 32 long."""
    if acl_format != NZ or x.itemsize != 1 or x.dim() < 3:
        return False
    return bool(x.shape[:-2].numel() > 1 and x.shape[-2] % 16 == 0 and x.shape[-1] % 32 == 16)


def _stored_shape(x: Any) -> list[int]:
    """That of the tensor which the blocks hold. Empty if this release does not tell."""
    entries = (key.strip("/").split("/") for key in torch._utils.get_tensor_metadata(x))
    return next(([*map(int, sizes)] for name, *sizes in entries if name == "base_sizes_"), [])


def _is_all_matrices(x: Any) -> bool:
    return bool(x.is_contiguous() and not x.storage_offset() and _stored_shape(x) == list(x.shape))


def _has_short_runs(x: Any) -> bool:
    """NZ blocks whose runs have 32 bytes, and so fewer than the 16 elements that the wheel takes
    for granted. Its descriptor cannot be read, so such a storage carries a mark."""
    return bool(x.itemsize >= 4 and x.is_npu and hasattr(x.untyped_storage(), "has_short_runs"))


def _blocks_of(shape: list[int], itemsize: int) -> list[int]:
    *batch, rows, columns = shape
    return [
        *batch,
        -(-columns * itemsize // _RUN_BYTES),
        -(-rows // 16),
        16,
        _RUN_BYTES // itemsize,
    ]


def _matrices_in(x: Any, first: int, shape: list[int], dtype: Any) -> Any:
    """Whole matrices in runs of 32 bytes, from matrix `first` of the storage of `x`. A storage has
    one descriptor, so they get a second storage on the same memory."""
    blocks = _blocks_of(shape, dtype.itemsize)
    start, size = (math.prod(dims) * dtype.itemsize for dims in ([first, *blocks[-4:]], blocks))
    alias = x.untyped_storage()[start : start + size]
    alias.has_short_runs = True
    strides = torch.empty(shape, device="meta").stride()
    layout = {"size": shape, "stride": strides, "storage_offset": 0, "npu_format": NZ}
    view = torch_npu._C._construct_NPU_Tensor_From_Storage_And_Metadata(
        layout | {"dtype": dtype}, alias
    )
    lists = {"base_sizes_": shape, "base_strides_": strides, "storage_sizes_": blocks}
    keys = ("/".join(map(str, (name, *numbers, ""))) for name, numbers in lists.items())
    torch._utils.set_tensor_metadata(view, dict.fromkeys(keys, True))
    return view


def _view_blocks_as(x: Any, dtype: Any) -> Any:
    """None unless `x` is whole NZ matrices in runs of 32 bytes."""
    if torch_npu.get_npu_format(x) != NZ or x.dim() < 2 or not x.numel():
        return None
    columns, rest = divmod(x.shape[-1] * x.itemsize, dtype.itemsize)
    if rest or not (x.itemsize <= 2 or _has_short_runs(x)) or not _is_all_matrices(x):
        return None
    return _matrices_in(x, 0, [*x.shape[:-1], columns], dtype)


def _with_own_blocks(view: Any) -> Any:
    """The wheel reads a view of some whole matrices by copying their bytes as runs of 16."""
    if not _has_short_runs(view) or not view.is_contiguous() or not view.numel():
        return view
    shape, stored = list(view.shape), _stored_shape(view)
    first, rest = divmod(view.storage_offset(), math.prod(stored[-2:]))
    if shape == stored or shape[-2:] != stored[-2:] or rest:
        return view
    return _matrices_in(view, first, shape, view.dtype)


def _override_kernels(say: Say) -> None:
    @override("copy_")
    def _(wheel: Kernel, target: Any, source: Any, non_blocking: bool = False) -> Any:
        if not isinstance(source, torch.Tensor):
            source = torch.scalar_tensor(source, dtype=target.dtype)
        plain_target = as_plain(target)
        if plain_target is target:
            return wheel(target, as_plain(source) if target.is_npu else source, non_blocking)
        if not _is_whole(target, plain_target) or source.shape != target.shape:
            say()
        wheel(plain_target, as_plain(source), non_blocking)
        return torch.ops.npu.npu_format_cast_.default(target, plain_target)

    @override("_local_scalar_dense")
    def _(wheel: Kernel, x: Any) -> Any:
        if x.storage_offset() == 0 or plain_format(x) is None:
            return wheel(x)
        say()
        return wheel(as_plain(x))

    @override("as_strided")
    def _(wheel: Kernel, x: Any, size: Any, stride: Any, storage_offset: Any = None) -> Any:
        plain = plain_format(x)
        rank = 5 if plain == NCDHW else 4
        if plain in (None, ND) or len(size) == rank or (plain == NCHW and len(size) < rank):
            view = wheel(x, size, stride, storage_offset)
            return _with_own_blocks(view) if plain == ND else view
        # The wheel would make this view of a copy, and what is written to it would be lost.
        say()
        axes = [(length, step) for length, step in zip(size, stride) if length != 1]
        if len(axes) > rank:
            raise RuntimeError(
                f"a tensor in the format {torch_npu.get_npu_format(x)} has no view of the shape"
                f" {list(size)}; cast it to ND with npu_format_cast first"
            )
        lengths, steps = zip(*[(1, 1)] * (rank - len(axes)), *axes)
        return wheel(x, lengths, steps, storage_offset).view(size)

    for name in ("view", "_reshape_alias"):
        override(name)(lambda wheel, *arguments: _with_own_blocks(wheel(*arguments)))

    @override("view.dtype")
    def _(wheel: Kernel, x: Any, dtype: Any) -> Any:
        if dtype.itemsize == x.itemsize or plain_format(x) is None:
            return wheel(x, dtype)
        say()
        if (view := _view_blocks_as(x, dtype)) is None:
            raise RuntimeError(
                f"this tensor in the format {torch_npu.get_npu_format(x)} has no view as {dtype},"
                " whose elements have another size; cast it to ND with npu_format_cast first"
            )
        return view

    # The wheel would copy the bytes into blocks with runs of 16.
    @override("clone")
    def _(wheel: Kernel, x: Any, **options: Any) -> Any:
        if not _has_short_runs(x):
            return wheel(x, **options)
        if _is_all_matrices(x):
            return torch.ops.npu.npu_format_cast.default(as_plain(x), NZ)
        return wheel(as_plain(x), **options)

    def product(at: int, wheel: Kernel, *arguments: Any, **options: Any) -> Any:
        """The wheel describes a part of an NZ weight as if it were all of the blocks."""
        weight = arguments[at]
        is_blocked = weight.dim() >= 2 and plain_format(weight) == ND
        if is_blocked and not _is_all_matrices(weight) and not _is_all_matrices(weight.mT):
            say()
            arguments = (*arguments[:at], as_plain(weight), *arguments[at + 1 :])
        return wheel(*arguments, **options)

    for name, at in (("mm", 1), ("bmm", 1), ("addmm", 2)):
        for overload in ("", ".out", ".dtype", ".dtype_out"):
            override(name + overload)(partial(product, at))
    for name in ("matmul", "matmul.out"):  # unless the wheel leaves them to PyTorch
        if torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", "PrivateUse1"):
            override(name)(partial(product, 1))

    def cast(wheel: Kernel, x: Any, acl_format: int, **options: Any) -> Any:
        if _has_misplaced_matrices(x, acl_format):
            say()
            return x
        return wheel(x, acl_format, **options)

    override("_npu_format_cast", namespace="npu")(cast)
    override("npu_format_cast_.acl_format", namespace="npu")(cast)


def _cast_if_allowed(
    in_place: bool, wheel: Kernel, x: Any, acl_format: int, *dtypes: Any, **options: Any
) -> Any:
    """From toolkit 9.1 the wheel makes NZ blocks without asking allow_internal_format, and gives
    them the offset of the view that it read. Only a call that names a dtype must have blocks."""
    if acl_format != NZ or plain_format(x) is not None:
        return wheel(x, acl_format, *dtypes, **options)
    if x.storage_offset():
        x = x.set_(x.clone()) if in_place else x.clone()
    result = wheel(x, acl_format, *dtypes, **options)
    if plain_format(result) is None:
        return result
    if (run_dtype := dtypes[0] if dtypes else options.get("customize_dtype")) is not None:
        install_waiting_cures()
        if run_dtype in _FOUR_BYTE_DTYPES:
            result.untyped_storage().has_short_runs = True
    if run_dtype is not None or are_private_formats_allowed():
        return result
    return torch.ops.npu.npu_format_cast_.acl_format(result, ND) if in_place else as_plain(result)


@cure(
    "private-format-views",
    wheels=["2.13.0"],
    fault="a view of a tensor in a private format, such as FRACTAL_NZ, can read or write the wrong"
    " elements",
)
def _private_format_views(say: Say) -> None:
    for cast in (torch.ops.npu._npu_format_cast, torch.ops.npu.npu_format_cast_):
        for name in cast.overloads():
            schema = getattr(cast, name)._schema
            if schema.arguments[1].name == "acl_format":
                operator = f"{cast.__name__}.{schema.overload_name}".rstrip(".")
                register = override(operator, namespace="npu", if_any=[equals(1, NZ)])
                register(partial(_cast_if_allowed, schema.is_mutable))
    once_needed("private-format-views", lambda: _override_kernels(say))
