"""Starts the wheel before an interprocess event, which may be a process's first use of a device.

The wheel sets a device for such an event without calling aclInit. Its makers' tests do that on a
chip, so this is no cure, and is silent; but pyacl's runtime needs aclInit first.
"""

import functools
from typing import Any

import torch_npu


def install() -> None:
    event = torch_npu.npu.Event
    if not hasattr(event, "from_ipc_handle"):  # a release with no such events
        return
    create, open_handle = event.__new__, event.from_ipc_handle.__func__

    @functools.wraps(create)
    def create_when_started(cls: type, *arguments: Any, **options: Any) -> Any:
        if options.get("interprocess") or any(arguments[2:3]):
            torch_npu.npu.init()
        return create(cls, *arguments, **options)

    @functools.wraps(open_handle)
    def open_when_started(cls: type, *arguments: Any, **options: Any) -> Any:
        torch_npu.npu.init()
        return open_handle(cls, *arguments, **options)

    event.__new__ = staticmethod(create_when_started)
    event.from_ipc_handle = classmethod(open_when_started)
