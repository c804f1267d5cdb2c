"""Private formats, such as FRACTAL_NZ, and the options under which the wheel uses them and the
single operators."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch

import torch_npu

from .cure import attempt

NCHW, ND, NZ, NCDHW = 0, 2, 29, 30
PLAIN_FORMAT_OF = (
    dict.fromkeys((3, 4), NCHW)
    | dict.fromkeys((27, 32, 33), NCDHW)
    | dict.fromkeys((NZ, 50, 51, 52, 53, 54), ND)
)
_LAZY_SIGNS = torch.DispatchKeySet(torch.DispatchKey.Conjugate).add(torch.DispatchKey.Negative)


def plain_format(x: Any) -> int | None:
    """None unless `x` is in a private format."""
    if not x.is_npu:
        return None
    # PyTorch would first copy a lazily conjugated or negated tensor, and a copy asks this too.
    with torch._C._ExcludeDispatchKeyGuard(_LAZY_SIGNS):
        return PLAIN_FORMAT_OF.get(torch.ops.npu.get_npu_format.default(x))


def as_plain(x: Any) -> Any:
    """The same view, of a plain copy of the whole storage."""
    plain = plain_format(x)
    return x if plain is None else torch.ops.npu.npu_format_cast.default(x, plain)


def are_private_formats_allowed() -> bool:
    """Unless the program chooses, the wheel or the cure internal-formats forbids them."""
    get_option = torch_npu._C._npu_getOption
    allowed = get_option("ALLOW_INTERNAL_FORMAT") == b"enable"
    return bool(allowed or get_option("MM_BMM_ND_ENABLE") == b"disable")


class _Thread(threading.local):
    jit_compile: bytes | None = None


_thread = _Thread()


def uses_single_operators(*operands: Any) -> bool:
    """Whether the wheel takes that way for a call with these operands, on this thread.

    Each thread, autograd's too, keeps the first jit_compile that it saw, and nothing tells which
    that was. So the option is set again on a thread that has not yet been given its latest value.
    """
    latest = torch_npu._C._npu_getOption("jitCompile")
    if latest and latest != _thread.jit_compile:
        torch_npu._C._npu_setOption({"jitCompile": latest.decode()})
    tensors = (x for x in operands if isinstance(x, torch.Tensor))
    return _is_compiling() or any(plain_format(x) is not None for x in tensors)


def _is_compiling() -> bool:
    """The older wheels' own answer overlooks a change of the option."""
    is_asked = torch_npu._C._npu_getOption("jitCompile") == b"enable"
    return is_asked or not torch_npu._C._npu_is_jit_compile_false()


_waiting: dict[str, Callable[[], None]] = {}


def install_waiting_cures() -> None:
    patches = dict(_waiting)
    _waiting.clear()
    attempt(patches)


def once_needed(name: str, patch: Callable[[], None]) -> None:
    """Kernels that lie on hot paths are put in only once the wheel may make tensors in private
    formats, or is asked to compile."""
    if not _waiting:
        _watch_options()
    _waiting[name] = patch


def _watch_options() -> None:
    set_option = torch_npu._C._npu_setOption

    def install_if_needed() -> None:
        if _waiting and (are_private_formats_allowed() or _is_compiling()):
            install_waiting_cures()

    def set_and_install(options: dict[str, str]) -> None:
        set_option(options)
        if "jitCompile" in options:
            _thread.jit_compile = options["jitCompile"].encode()
        if torch_npu.npu.is_initialized():
            install_if_needed()

    torch_npu._C._npu_setOption = set_and_install
    torch_npu.npu._lazy_call(install_if_needed)
