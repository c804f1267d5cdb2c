"""Operators written in Python."""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from pyacl import api
from pyacl._bindings import dtypes
from pyacl._bindings.library import ffi, finish_work, lib
from pyacl._typed.launch import launch
from pyacl._typed.layout import integers
from pyacl._typed.operator_signature import Declared, declared_by
from pyacl._typed.stream import Stream

_EXIT_WAIT_MS = 1000


class Described(NamedTuple):
    """An input, as `infer` sees it."""

    shape: tuple[int, ...]
    dtype: dtypes.DType


def _argument(call: int, name: str) -> Any:
    return ffi.cast("struct pyaclArgument *", api.pyaclGetArgument(call, name))


def _describe(argument: Any) -> Described:
    shape = tuple(ffi.unpack(argument.dims, argument.rank))
    return Described(shape, dtypes.from_acl(argument.dataType))


def _attribute(declared: Declared, argument: Any) -> object:
    if declared.kind == "float":
        return argument.real
    if declared.kind in ("int", "bool"):
        return argument.integer if declared.kind == "int" else bool(argument.integer)
    if declared.kind == "string":
        return os.fsdecode(ffi.string(ffi.cast("char *", argument.data)))
    pointer = {"ints": "int64_t *", "floats": "float *", "bools": "bool *"}[declared.kind]
    return ffi.unpack(ffi.cast(pointer, argument.data), argument.count) if argument.count else []


class _Memory:
    """The base of a NumPy view: it keeps the device memory mapped for as long as the view lives."""

    _hold = 0

    def __init__(self, call: int, argument: Any, described: Described, *, writes: bool) -> None:
        size = described.dtype.itemsize
        self._hold = api.pyaclHoldMemory(call)
        self.__array_interface__ = {
            "version": 3,
            "shape": described.shape,
            "strides": tuple(size * step for step in ffi.unpack(argument.strides, argument.rank)),
            "typestr": f"|V{size}",  # the interface has no name for bfloat16
            "data": (int(ffi.cast("uintptr_t", argument.data)), not writes),
        }

    def __del__(self, release: Callable[[int], int] = lib.pyaclReleaseMemory) -> None:
        release(self._hold)


def _view(call: int, declared: Declared) -> NDArray[Any]:
    argument, writes = _argument(call, declared.name), declared.kind == "output"
    described = _describe(argument)
    if argument.count:
        return np.asarray(_Memory(call, argument, described, writes=writes)).view(described.dtype)
    empty = np.empty(*described)
    empty.flags.writeable = writes
    return empty


def _report(error: BaseException) -> bytes:
    text = "".join(traceback.format_exception_only(error)).strip()[:600]
    frames = traceback.extract_tb(error.__traceback__)
    # The first frame outside this file is the user's function.
    for frame in [frame for frame in frames if frame.filename != __file__][:1]:
        text += f" (in {frame.name}, {Path(frame.filename).name}:{frame.lineno})"
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def _c_function(method: Callable[[int], None]) -> Any:
    def guarded(call: int) -> int:
        try:
            method(call)
        except BaseException as error:  # SystemExit too: nothing can be raised through C
            return int(lib.pyaclSetFailure(call, _report(error)))
        return 0

    return ffi.callback("int(uintptr_t)", guarded, error=-1)


class Operator:
    """What `pyacl.operator` makes. Calling it on Tensors queues it, and returns its outputs."""

    __module__ = "pyacl"

    def __init__(
        self,
        function: Callable[..., object],
        name: str | None,
        outputs: int,
        infer: Callable[..., Any] | None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"operator got {function!r}; give a function, and a name as name=")
        if infer is not None and not callable(infer):
            raise TypeError(f"infer is {infer!r}; give a function, or None")
        functools.update_wrapper(self, function, updated=())
        self.name: str = getattr(function, "__name__", "") if name is None else name
        self._function, self._infer = function, infer
        self._declared = declared_by(function, outputs)
        self._outputs = [d.name for d in self._declared if d.kind == "output"]
        own = inspect.signature(function).parameters.values()
        self._call_signature = inspect.Signature([p for p in own if p.name not in self._outputs])
        self._callbacks = _c_function(self._check), _c_function(self._run)
        check, kernel = (int(ffi.cast("uintptr_t", callback)) for callback in self._callbacks)
        signature = ", ".join(map(str, self._declared))
        self._handle = api.pyaclRegisterOperator(
            self.name, signature, check, kernel, None, api.PYACL_OPERATOR_MAY_BLOCK
        )
        _registered.append(self)

    def __call__(
        self, /, *inputs: Any, out: Any = None, stream: Stream | None = None, **attributes: Any
    ) -> Any:
        bound = self._call_signature.bind(*inputs, **attributes).arguments
        given = [bound.get(name) for name in self._call_signature.parameters]
        form = self.name, tuple(declared.for_launch() for declared in self._declared)
        phases = self._plan, functools.partial(api.pyaclLaunchOperator, self._handle)
        return launch((form,), given, out, stream, phases)

    def __repr__(self) -> str:
        return f"<pyacl.Operator {self.name}{self._call_signature}>"

    def _plan(self, *values: Any) -> tuple[int, int]:
        owned: list[Any] = []
        cells = [d.cell(value, owned) for d, value in zip(self._declared, values, strict=True)]
        return api.pyaclPlanOperator(self._handle, cells)

    def _attributes(self, call: int) -> dict[str, object]:
        """Those that were given."""
        pairs = ((d, _argument(call, d.name)) for d in self._declared if not d.is_tensor)
        return {d.name: _attribute(d, argument) for d, argument in pairs if argument.isPresent}

    def _check(self, call: int) -> None:
        inputs = [_describe(_argument(call, d.name)) for d in self._declared if d.kind == "input"]
        if self._infer is None:
            pending = (name for name in self._outputs if _argument(call, name).rank < 0)
            results = dict.fromkeys(pending, inputs[0]) if inputs else {}
        else:
            bound = self._call_signature.bind(*inputs, **self._attributes(call))
            bound.apply_defaults()
            results = self._name_results(self._infer(*bound.args, **bound.kwargs))
        for name, (shape, dtype) in results.items():
            api.pyaclSetOutput(call, name, dtypes.to_acl(dtype), integers(shape))

    def _name_results(self, answer: Any) -> dict[str, Any]:
        pairs = [answer] if len(self._outputs) == 1 else answer or []
        if len(pairs) != len(self._outputs) or not all(
            isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs
        ):
            raise TypeError(f"infer gave {answer!r}; return (shape, dtype) for {self._outputs}")
        return dict(zip(self._outputs, pairs, strict=True))

    def _run(self, call: int) -> None:
        views = [_view(call, declared) for declared in self._declared if declared.is_tensor]
        returned = self._function(*views, **self._attributes(call))
        written = views[len(views) - len(self._outputs) :]
        for value in returned if isinstance(returned, tuple) else [returned]:
            if value is not None and not any(value is view for view in written):
                raise TypeError(
                    f"{self.name} returned a {type(value).__name__}; write results into the "
                    "outputs instead, as in `out[...] = result`"
                )


# C may call them for as long as the process lives.
_registered: list[Operator] = []


@atexit.register
def _stop_before_the_interpreter() -> None:
    """Once the queued work is done, no stream may enter Python again."""
    if not _registered:
        return
    try:
        finish_work()
    finally:
        _unregister_all()


def _unregister_all() -> None:
    # A function that is still running after this is treated as a daemon thread is.
    for timeout in (0, _EXIT_WAIT_MS):
        for registered in _registered:
            lib.pyaclUnregisterOperator(registered._handle, timeout)


@overload
def operator(function: Callable[..., object], /) -> Operator: ...
@overload
def operator(
    *, name: str | None = None, outputs: int = 1, infer: Callable[..., Any] | None = None
) -> Callable[[Callable[..., object]], Operator]: ...
def operator(
    function: Callable[..., object] | None = None,
    /,
    *,
    name: str | None = None,
    outputs: int = 1,
    infer: Callable[..., Any] | None = None,
) -> Operator | Callable[[Callable[..., object]], Operator]:
    """Makes an operator of a function on NumPy views, and registers it as `name`, or as its own.

    Its positional parameters are the inputs and then `outputs` outputs, which it fills; its
    keyword-only ones are attributes. `infer` gets each input's `.shape` and `.dtype`, and the
    attributes, and returns (shape, dtype), or a list of those for several outputs, or raises to
    refuse. Without it, outputs that the caller leaves open are like the first input.
    """
    if function is None:
        return lambda function: Operator(function, name, outputs, infer)
    return Operator(function, name, outputs, infer)
