"""The kernels in PyTorch's dispatcher: finding one, calling it, and replacing it.

Before PyTorch 2.9, Python cannot call a kernel once it has been replaced. There it gets an operator
of its own, whose calls gates.c hands to it as calls of the operator that it came from.
"""

import ctypes
import functools
import itertools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import releases

Kernel = Callable[..., Any]

# A registration lasts as long as its library.
_libraries: list[Any] = []
_numbers = itertools.count()


@functools.cache
def torch_library() -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "libtorch_cpu.so"))


def schema(name: str) -> Any:
    """Of an overload, such as "aten::gelu.out"."""
    operator, _, overload = name.partition(".")
    return torch._C._get_schema(operator, overload)


def exists(name: str) -> bool:
    return bool(torch._C._dispatch_has_kernel(name))


def has_own(name: str, key: str = "PrivateUse1") -> bool:
    """Whether a kernel has been registered for that very key."""
    return exists(name) and bool(torch._C._dispatch_has_kernel_for_dispatch_key(name, key))


def in_c(function: str, name: str, *arguments: object) -> ctypes.c_void_p:
    """Calls a function of gates.c about an operator."""
    call = ctypes.PyDLL("libacl_tdt_channel.so")[f"pyacl_private_{function}"]
    call.restype = ctypes.c_void_p
    known = schema(name)  # C could not raise for one that is unknown
    operator = known.name.encode(), known.overload_name.encode()
    return ctypes.c_void_p(call(ctypes.c_void_p(torch_library()._handle), *operator, *arguments))


def address(name: str, key: str) -> ctypes.c_void_p:
    """Of today's kernel, which stays there when it is replaced. Null if it cannot be found."""
    has_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key
    if releases.TORCH_IS_KNOWN and has_kernel(name, key):
        return in_c("find_kernel", name, torch._C._dispatch_key_parse(key).value)
    return ctypes.c_void_p()


def get(name: str, key: str) -> Kernel:
    """Today's kernel, whatever replaces it later. Its first argument is the call's keys."""
    if hasattr(torch.library, "get_kernel"):
        return torch.library.get_kernel(name, key).call_boxed  # type: ignore[no-any-return]
    kept, own = address(name, key), f"kernel_{next(_numbers)}"
    alias = f"pyacl_kept::{own}"
    _libraries.append(torch.library.Library("pyacl_kept", "FRAGMENT"))
    _libraries[-1].define(own + str(schema(name)).removeprefix(name))
    _libraries[-1].impl(own, lambda *arguments, **options: None, "CompositeImplicitAutograd")
    placeholder = address(alias, "CPU")
    if not (kept and in_c("keep_kernel", name, kept, alias.encode(), placeholder)):
        raise LookupError(f"the {key} kernel of {name} cannot be kept")
    handle = torch._C._dispatch_find_schema_or_throw(alias, "")
    return handle.redispatch_boxed  # type: ignore[no-any-return]


def replace(name: str, key: str, kernel: Kernel) -> None:
    """`kernel` too takes the call's keys first."""
    namespace, operator = name.split("::")
    _libraries.append(torch.library.Library(namespace, "IMPL"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        if releases.TORCH >= (2, 8):
            _libraries[-1].impl(operator, kernel, key, with_keyset=True, allow_override=True)
        else:
            torch.library._impls.discard(f"{namespace}/{operator}/{key}")
            _libraries[-1].impl(operator, kernel, key, with_keyset=True)
