"""Finds the public callables of a module of the wheel, and of its public submodules."""

import enum
import importlib
import inspect
import pkgutil


def _modules(root):
    yield root
    for found in pkgutil.iter_modules(getattr(root, "__path__", [])):
        if not found.name.startswith("_"):
            yield from _modules(importlib.import_module(f"{root.__name__}.{found.name}"))


def _members(owner):
    """Each name and value of a module. `aclnn` keeps its own behind a stand-in."""
    names = sorted({*dir(owner), *dir(getattr(owner, "m", None))})
    return [(name, getattr(owner, name)) for name in names if not name.startswith("_")]


def _methods(kind):
    """Those that PyTorch's own base classes have are left to PyTorch."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("torch_npu")]
    names = {name for base in bases for name in vars(base) if not name.startswith("_")}
    return {name for name in names if callable(getattr(kind, name))}


def public_names(module):
    """Each object once, under its first name. What the module only imports is left out."""
    root = importlib.import_module(f"torch_npu.{module}")
    homes = (root.__name__, f"torch.{module}")
    names, seen = set(), {}
    for owner in _modules(root):
        for short, value in _members(owner):
            home = getattr(value, "__module__", None) or ""
            if id(value) in seen or inspect.ismodule(value) or not home.startswith(homes):
                continue
            seen[id(value)] = value
            name = f"{owner.__name__.removeprefix('torch_npu.')}.{short}"
            names.add(name)
            if not inspect.isroutine(value) and not isinstance(value, enum.EnumMeta):
                kind = value if inspect.isclass(value) else type(value)
                names.update(f"{name}.{method}" for method in _methods(kind))
    return names
