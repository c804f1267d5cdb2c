"""What a case is written with."""

import importlib
import pkgutil
import re
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import pytest

from public_calls import topics

CASES = {}
MODULES = set()


@dataclass
class Case:
    function: Callable
    names: list  # from torch_npu down, as in "npu.Stream.query"
    arguments: tuple = ()
    variables: dict = field(default_factory=dict)


def _covers(module, names, *, classes="", **variables):
    """With `classes`, `names` are methods, and there is a case for each class, given by name."""

    def register(function):
        title = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        for kind in classes.split():
            members = [f"{module}.{kind}.{name}" for name in names.split()]
            CASES[f"{title}.{kind}"] = Case(
                function, [*members, f"{module}.{kind}"], (kind,), variables
            )
        if not classes:
            CASES[title] = Case(function, [f"{module}.{n}" for n in names.split()], (), variables)
        return function

    return register


def of(module):
    MODULES.add(module)
    return partial(_covers, module)


def load():
    for topic in pkgutil.iter_modules(topics.__path__):
        importlib.import_module(f"{topics.__name__}.{topic.name}")
    return CASES


@contextmanager
def refused(reason):
    with pytest.raises(RuntimeError, match=f"pyacl does not support .*{re.escape(reason)}"):
        yield
