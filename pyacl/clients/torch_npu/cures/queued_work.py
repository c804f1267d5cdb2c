"""Work that is still queued at an error, at Ctrl-C and at exit."""

import atexit
import ctypes
import os
import sys
import threading
from collections.abc import Generator
from types import FrameType
from typing import Any, NoReturn

import torch_npu

from ..cure import Say, cure
from ..runtime import library

Check = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)


@cure(
    "stopped-queue",
    wheels=["2.13.0"],
    fault="after an error, the queue of TASK_QUEUE_ENABLE drops all later work in silence",
)
def stopped_queue(_say: Say) -> None:
    library.pyaclGuardLaunchThreads(b"acl_thread", stopped_queue.notice().encode())


@cure(
    "late-queue",
    wheels=["2.13.0"],
    fault="after a start with TASK_QUEUE_ENABLE=0, set_task_queue_enable(1) drops all later work in"
    " silence",
)
def _late_queue(say: Say) -> None:
    """A device has a queue only if that was on at its first use. So once off, it stays off."""
    native = torch_npu._C
    if not hasattr(native, "_npu_set_task_queue_enable"):  # a release with no such call
        return
    switch, actual = native._npu_set_task_queue_enable, native._npu_get_task_queue_enable
    asked, chip_has_queue = 0, os.environ.get("TASK_QUEUE_ENABLE") != "0"

    def switch_unless_off(mode: int) -> None:
        nonlocal asked, chip_has_queue
        if actual() != 0 or os.environ.get("ASCEND_LAUNCH_BLOCKING") == "1":
            switch(mode)
            return
        asked = mode
        if not torch_npu.npu.is_initialized():
            chip_has_queue = mode != 0
        elif mode != 0 and not chip_has_queue:
            say()

    native._npu_set_task_queue_enable = switch_unless_off
    native._npu_get_task_queue_enable = lambda: actual() or asked


def _raise_on_return(frame: FrameType, error: BaseException, check: Any) -> None:
    """The wheel makes a RuntimeError of the wait that is cut short. Only a trace function can put
    another exception in its place, before the frame's handlers are tried."""

    def raise_error(*_: object) -> NoReturn:
        library.pyaclSetSigintCheck(check, None)  # so that waits work again
        raise error from None

    frame.f_trace = raise_error
    sys.settrace(lambda *_: None)  # Python turns this off again when `raise_error` raises


@cure("ctrl-c", wheels=["2.13.0"], fault="Ctrl-C takes effect only when the queued work is done")
def _ctrl_c(say: Say) -> None:
    def answers() -> Generator[bool, object, None]:
        """Python runs its signal handlers as soon as it runs any code. A function would get their
        exception before its `try`; a generator is already inside it."""
        is_interrupted = False
        while True:
            try:
                while True:
                    answer, is_interrupted = is_interrupted, False
                    yield answer
            except GeneratorExit:
                raise
            except BaseException as error:
                say()
                _raise_on_return(sys._getframe(1), error, check)
                is_interrupted = True

    if threading.current_thread() is threading.main_thread():  # no other runs signal handlers
        generator = answers()
        next(generator)
        check = Check(generator.send)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(check))
        library.pyaclSetSigintCheck(check, None)
        atexit.register(library.pyaclSetSigintCheck, None, None)


@cure(
    "fault-at-exit",
    wheels=["2.13.0"],
    fault="a fault that the program never waited for is only a warning at exit, with status 0",
)
def _fault_at_exit(say: Say) -> None:
    @atexit.register  # the last, so it runs before the wheel's handler, and while Ctrl-C works
    def finish_work() -> None:
        was_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
        if hasattr(sys, "last_value"):
            library.pyaclNoteFailedProgram()
        if library.pyaclFinishAtExit(ctypes.c_bool(was_interrupted)) != 0:
            say()
