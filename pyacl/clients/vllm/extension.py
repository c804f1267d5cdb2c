"""Takes the place of vllm-ascend's compiled extension, which is never loaded."""

import sys
from types import ModuleType
from typing import Any

import torch

from . import sleep, stand_in

# The extension, and the shapes of its operators, which the stand-ins give themselves.
_MODULES = ("vllm_ascend_C", "meta_registration")

# A registration lasts as long as its library.
_library = torch.library.Library("_C_ascend", "FRAGMENT")


class _Operators(torch._ops._OpNamespace):  # type: ignore[misc]
    # Operators take their module's name from here, and generated code finds them by that name.
    __module__ = "torch._ops"

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            what = f"the compiled operator torch.ops._C_ascend.{name}"
            raise AttributeError(stand_in.absence(what)) from None


def provide() -> None:
    stand_in.load()
    for name, (function, written) in stand_in.OPERATORS.items():
        _library.define(name + torch.library.infer_schema(function, mutates_args=written))
        for key in ("CPU",) if name in stand_in.GIVEN_ADDRESSES else ("PrivateUse1", "Meta"):
            _library.impl(name, function, key)
    torch.ops._C_ascend.__class__ = _Operators
    for name in _MODULES:
        module = ModuleType(f"vllm_ascend.{name}", __doc__)
        sys.modules[module.__name__] = vars(sys.modules["vllm_ascend"])[name] = module
    for function in sleep.init_module, sleep.python_create_and_map, sleep.python_unmap_and_release:
        setattr(sys.modules["vllm_ascend.vllm_ascend_C"], function.__name__, function)


def hide_compiled_operators() -> None:
    """A full install would put its own operators' library on torch_npu's search path."""
    vars(sys.modules["vllm_ascend.utils"])["bootstrap_custom_op_env"] = lambda **_: None
