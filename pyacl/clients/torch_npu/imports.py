"""Calls a function when a module's import ends, even if that import has already begun."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

_waiting: dict[str, list[Callable[[], None]]] = {}


class _WatchedSpec(ModuleSpec):
    """Python clears a spec's `_initializing` when the module has run, and before anyone gets it."""

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "_initializing" and not value and self.name in sys.modules:
            self.__class__ = ModuleSpec  # type: ignore[assignment]
            for function in _waiting.pop(self.name, ()):
                function()


class _Finder:
    """Finds what the other finders do, and watches the modules that someone waits for."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in _waiting:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    spec.__class__ = _WatchedSpec
                    return spec
        return None


def watch(placeholder: object) -> None:
    """Replaces `placeholder` where it stands, since an import is going through sys.meta_path."""
    finders: list[object] = sys.meta_path  # type: ignore[assignment]
    finders[finders.index(placeholder)] = _Finder()


def after_import(name: str, function: Callable[[], None]) -> None:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec is not None and not getattr(spec, "_initializing", False):
        function()
        return
    _waiting.setdefault(name, []).append(function)
    if spec is not None:
        spec.__class__ = _WatchedSpec
