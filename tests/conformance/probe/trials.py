"""A valid call of each operator, and the calls that differ from it in one respect.

A call is a value for each argument, by name. A tensor is a dictionary of its type and shape.
"""

import torch

from conformance.probe.child import TYPES
from robustness.exports.operator_samples import sample_for

MOST_AXES = 8


def _plain(value, is_tensor):
    if isinstance(value, torch.dtype):
        return str(value).removeprefix("torch.")
    if isinstance(value, torch.Tensor) and is_tensor:
        return {"dtype": _plain(value.dtype, False), "shape": list(value.shape)}
    if isinstance(value, (list, tuple)):
        return [_plain(each, is_tensor) for each in value]
    if isinstance(value, complex):
        return value.real
    return value.tolist() if hasattr(value, "tolist") else value


def valid_call(operator):
    sample = sample_for(operator)
    return {a.name: _plain(sample[a.name], a.is_tensor) for a in operator.arguments}


def _first(value):
    members = value if isinstance(value, list) else [value]
    return next((member for member in members if isinstance(member, dict)), None)


def types_of(operator, call):
    """The type of each argument that has one."""
    found = {}
    for argument in operator.arguments:
        value = call[argument.name]
        if argument.is_tensor and _first(value):
            found[argument.name] = _first(value)["dtype"]
        elif argument.type == "DType" and value in TYPES:
            found[argument.name] = value
    return found


def _changed(call, names, change):
    def of(value):
        if isinstance(value, list):
            return list(map(of, value))
        return value | change(value) if isinstance(value, dict) else value

    return call | {name: of(call[name]) for name in names}


def _retyped(call, names, dtype):
    named = {name: dtype for name in names if isinstance(call[name], str)}
    return _changed(call, names, lambda _: {"dtype": dtype}) | named


def subjects(operator, call):
    """The arguments whose types are tried: the first tensor, and then inputs of other types."""
    types = types_of(operator, call)
    tensors = [a for a in operator.arguments if a.is_tensor and a.name in types]
    if not tensors:
        return []
    others = [a for a in operator.arguments if a.name in types and a is not tensors[0]]
    main = types[tensors[0].name]
    return [tensors[0].name] + [
        a.name for a in others if a.role != "out" and (types[a.name] != main or a.type == "DType")
    ]


def with_type(operator, call, subject, dtype):
    """Each way in which the arguments that shared the subject's type might follow it."""
    types = types_of(operator, call)
    group = [a for a in operator.arguments if types.get(a.name) == types[subject]]
    if isinstance(call[subject], str):  # it names the type of the results
        choices = [[a for a in group if a.name == subject or a.role == "out"]]
    else:
        shape = _first(call[subject])["shape"]
        alike = [a for a in group if not a.is_tensor or _first(call[a.name])["shape"] == shape]
        inputs = [a for a in group if a.role != "out" and a.is_tensor]
        choices = [group, [a for a in group if dtype in a.dtypes], inputs + alike, alike, inputs]
    sets = {frozenset({subject, *(a.name for a in choice)}): None for choice in [*choices, []]}
    return [_retyped(call, names, dtype) for names in sets]


def reshaped(operator, call, subject):
    """A condition, the words for it, and a call of which it is true."""
    shape = _first(call[subject])["shape"]
    tensors = {a.name: _first(call[a.name]) for a in operator.arguments if a.is_tensor}
    alike = [name for name, tensor in tensors.items() if tensor and tensor["shape"] == shape]

    def with_shape(new):
        return _changed(call, alike, lambda _: {"shape": new})

    if shape and min(shape) > 1:
        gapped = _changed(call, [subject], lambda _: {"has_gaps": True})
        yield f"not {subject}.contiguous", "a view with gaps", gapped
        yield f"{subject}.size == 0", "an empty tensor", with_shape([0, *shape[1:]])
        yield f"{subject}.rank == 0", "a tensor with no axes", with_shape([])
    for rank in range(len(shape) + 1, MOST_AXES + 1):
        padded = with_shape([1] * (rank - len(shape)) + shape)
        yield f"{subject}.rank == {rank}", f"{rank} axes", padded
