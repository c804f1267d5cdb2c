"""Ascend's ACL on any CPU.

`pyacl.api` is the C interface, call for call. `Device`, `Stream`, `Event`, `Tensor`, `ops` and
`Communicator` are a typed layer over it that owns its handles and memory.

PYTEST_DONT_REWRITE: pytest would warn of a plugin's package that was imported before it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AclError",
    "Communicator",
    "Device",
    "Event",
    "OpRunner",
    "Operator",
    "Stream",
    "Tensor",
    "api",
    "operator",
    "ops",
]

if TYPE_CHECKING:
    from pyacl import api, ops
    from pyacl._bindings.error import AclError
    from pyacl._typed.communicator import Communicator
    from pyacl._typed.device import Device
    from pyacl._typed.op_runner import OpRunner
    from pyacl._typed.operator import Operator, operator
    from pyacl._typed.stream import Event, Stream
    from pyacl._typed.tensor import Tensor
else:
    # Loaded on first use, so that the command line starts without the library or NumPy.
    _HOMES = {
        "AclError": "_bindings.error",
        "Communicator": "_typed.communicator",
        "Device": "_typed.device",
        "Event": "_typed.stream",
        "Operator": "_typed.operator",
        "OpRunner": "_typed.op_runner",
        "Stream": "_typed.stream",
        "Tensor": "_typed.tensor",
        "operator": "_typed.operator",
    }

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'pyacl' has no attribute {name!r}")
        module = import_module(f"pyacl.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
