"""Wrong Python values for the classes and pyacl.ops. Each gives a result or an ordinary refusal."""

import inspect
import warnings

import numpy as np
import pytest
import torch

import pyacl
from operators.device import OPERATORS, provide_group, start
from operators.record import map_tensors
from pyacl import Device, Event, OpRunner, Stream, Tensor, ops
from python_api import python_name
from python_ops import function_name
from robustness.exports.operator_samples import sample_for
from robustness.exports.python_values import NO_USE, REFUSALS, TWO_BILLION, WRONG, brief, is_one_of
from spec_arguments import snake_case


def tensor():
    return Tensor(np.ones((2, 3), np.float32))


def runner():
    return OpRunner("Abs", [tensor()], [tensor()])


def _copy(x, y):
    y[...] = x


def _of_a_shape():
    return {"shape": [2, 3], "dtype": np.float32, "device": 0}


def _of_a_reduction(method):
    every = {"axis": 1, "dtype": None, "out": None, "ddof": 0, "keepdims": False}
    parameters = inspect.signature(getattr(Tensor, method)).parameters
    return lambda: {name: value for name, value in every.items() if name in parameters}


REDUCTIONS = "sum prod cumsum mean var std max min argmax argmin any all"

# For each public callable that has parameters, valid arguments. `self` comes from SELVES.
CALLS = {
    "Device": lambda: {"index": 0},
    "Stream": lambda: {"device": 0},
    "Stream.current": lambda: {"device": 0},
    "Stream.wait": lambda: {"event": Event().record()},
    "Event": lambda: {"device": 0},
    "Event.record": lambda: {"stream": Stream.current()},
    "Event.elapsed_time": lambda: {"end": Event().record()},
    "Tensor": lambda: {"data": [1, 2], "dtype": np.int64, "device": 0},
    "Tensor.empty": _of_a_shape,
    "Tensor.zeros": _of_a_shape,
    "Tensor.ones": _of_a_shape,
    "Tensor.full": lambda: {"shape": [2, 3], "fill_value": 1, "dtype": np.float32, "device": 0},
    "Tensor.arange": lambda: {"start": 0, "stop": 4, "step": 1, "dtype": np.float32, "device": 0},
    **{f"Tensor.{method}": _of_a_reduction(method) for method in REDUCTIONS.split()},
    "Tensor.squeeze": lambda: {"axis": None},
    "Tensor.from_numpy": lambda: {"array": np.ones(2), "device": 0},
    "Tensor.from_dlpack": lambda: {"source": np.ones(2), "device": 0},
    "Tensor.astype": lambda: {"dtype": np.int32},
    "Tensor.reshape": lambda: {"shape": [6]},
    "Tensor.transpose": lambda: {"axes": [1, 0]},
    "Tensor.as_strided": lambda: {"shape": [2], "strides": [1], "offset": 1},
    "Tensor.__getitem__": lambda: {"index": 0},
    "Tensor.__setitem__": lambda: {"index": 0, "value": 1},
    "OpRunner": lambda: {
        "op_type": "Abs",
        "inputs": [tensor()],
        "outputs": [tensor()],
        "attrs": {},
    },
    "OpRunner.add_input": lambda: {"value": tensor(), "name": "x"},
    "OpRunner.add_inputs": lambda: {"values": [tensor()]},
    "OpRunner.add_input_names": lambda: {"names": ["x"]},
    "OpRunner.add_output": lambda: {"tensor": tensor()},
    "OpRunner.add_outputs": lambda: {"tensors": [tensor()]},
    "OpRunner.add_attr": lambda: {"name": "n", "value": 1},
    "OpRunner.add_attrs": lambda: {"attrs": {"n": 1}},
    "OpRunner.run": lambda: {"stream": Stream.current()},
    "Operator": lambda: {"function": _copy, "name": "Copy", "outputs": 1, "infer": None},
    "ops.stride_copy": lambda: {
        "x": tensor(),
        "shape": [2],
        "strides": [2],
        "offset": 0,
        "out": None,
    },
}
SELVES = {
    "Stream": Stream.current,
    "Event": lambda: Event().record(),
    "Tensor": tensor,
    "OpRunner": runner,
}


def closed(owner):
    owner.close()
    return owner


def wrong_values():
    wide = tensor().as_strided([0, 2**62, 2**62], [0, 0, 0])
    own = (tensor(), wide, Event(), closed(tensor()), closed(Stream()), closed(Event()))
    # 8 GiB of zeros would be no mistake.
    return [value for value in WRONG if value is not TWO_BILLION] + [*own, [own[3]]]


def use(result):
    if isinstance(result, OpRunner):
        result.run()
    elif isinstance(result, Tensor):
        result.numpy()
    Device().synchronize()


def complaints_of(call, valid):
    use(call(valid))
    for name in valid:
        for value in wrong_values():
            try:
                with warnings.catch_warnings(action="ignore"):
                    result = call(valid | {name: value})
                    if is_one_of(value, NO_USE) and (name, value) != ("index", ...):
                        yield f"{name} = {brief(value)} was accepted"
                    use(result)
            except (*REFUSALS, IndexError, BufferError):
                pass
            except Exception as error:
                yield f"{name} = {brief(value)} raised {error!r}"


def assert_survives(call, valid):
    complaints = list(complaints_of(call, valid))
    assert not complaints, "\n".join(complaints)


@pytest.mark.parametrize("name", CALLS)
def test_classes(name):
    owner, _, method = name.partition(".")

    def call(arguments):
        subject = SELVES[owner]() if method and owner in SELVES else getattr(pyacl, owner)
        function = getattr(subject, method) if method else subject
        parameters = inspect.signature(function).parameters
        by_name = {n: v for n, v in arguments.items() if parameters[n].kind.name == "KEYWORD_ONLY"}
        result = function(*(v for n, v in arguments.items() if n not in by_name), **by_name)
        return result if method in ("", "run") or owner != "OpRunner" else None

    assert_survives(call, CALLS[name]())


def test_every_method_is_tried():
    for kind in (Device, Event, OpRunner, Stream, Tensor):
        for name, member in inspect.getmembers(kind, callable):
            if not name.startswith("_") and set(inspect.signature(member).parameters) - {"self"}:
                assert f"{kind.__name__}.{name}" in CALLS


def _one_for_each_kind_of_argument():
    """pyacl.ops converts an argument by its kind alone."""
    by_size = sorted(OPERATORS.values(), key=lambda operator: -len(operator.arguments))
    chosen = {(a.type, a.role, op.dynamic): op.name for op in by_size for a in op.arguments}
    return [
        pytest.param(op, id=name, marks=() if name in chosen.values() else pytest.mark.long)
        for name, op in OPERATORS.items()
    ]


@pytest.mark.parametrize("operator", _one_for_each_kind_of_argument())
def test_ops(operator):
    function = getattr(ops, function_name(operator))
    parameters = inspect.signature(function).parameters
    valid, outs = {"stream": None}, []
    sample = sample_for(operator)
    for argument in operator.arguments:
        value = map_tensors(lambda t: Tensor.from_dlpack(t.detach()), sample[argument.name])
        if isinstance(value, str):
            start()
            provide_group(value)
        if isinstance(value, torch.dtype):
            value = str(value).removeprefix("torch.")
        if (name := python_name(snake_case(argument.name))) in parameters and name != "out":
            valid[name] = value
        else:
            outs.append(value)
    if outs:
        valid["out"] = outs[0] if len(outs) == 1 else outs
    assert_survives(lambda arguments: function(**arguments), valid)
