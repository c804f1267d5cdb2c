"""Sets a single operator's attribute, with the type that its Python value implies."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyacl import api
from pyacl._bindings import dtypes

# bool comes first, since it is an int too.
_SCALARS = {bool: "Bool", int: "Int", float: "Float", str: "String"}
# By the kinds of a list's members. Integers among floats are floats.
_LISTS = {
    (): "ListInt",
    ("Bool",): "ListBool",
    ("Int",): "ListInt",
    ("Float",): "ListFloat",
    ("Float", "Int"): "ListFloat",
    ("String",): "ListString",
    ("ListInt",): "ListListInt",
}


def _typed(name: str, value: Any, depth: int = 0) -> tuple[str, Any]:
    """The ending of the aclopSetAttr call that takes `value`, and the argument for it."""
    if isinstance(value, np.dtype | type):
        return "DataType", dtypes.to_acl(value)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    for python_type, kind in _SCALARS.items():
        if isinstance(value, python_type):
            return kind, value
    found = type(value).__name__
    if isinstance(value, Sequence) and not isinstance(value, bytes) and depth < 2:
        members = [_typed(name, member, depth + 1) for member in value]
        kinds = tuple(sorted({kind for kind, _ in members}))
        if kinds in _LISTS:
            return _LISTS[kinds], [argument for _, argument in members]
        found = f"a list of {' and '.join(kinds)}"
    raise TypeError(
        f"attribute {name!r} has {found}; give a bool, int, float or str, a list of one of those, "
        "a list of lists of ints, or a dtype"
    )


def set_attribute(attributes: int, name: str, value: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"an attribute's name must be a str, not {type(name).__name__}")
    kind, argument = _typed(name, value)
    try:
        getattr(api, f"aclopSetAttr{kind}")(attributes, name, argument)
    except OverflowError as error:
        raise OverflowError(f"attribute {name!r}: {error}") from None
