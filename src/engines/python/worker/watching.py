"""Learns of the use of a library's functions, without importing the library."""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder
from types import FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_awaited: dict[str, Callable[[Any], None]] = {}


def watch(owner: Any, names: str, notice: Callable[..., None]) -> None:
    """Passes to `notice` the positional arguments of each call of these functions or methods."""
    for name in names.split():
        if hasattr(owner, name):
            setattr(owner, name, _watched(owner, name, notice))


def _watched(owner: Any, name: str, notice: Callable[..., None]) -> Any:
    function = getattr(owner, name)

    def watched(*arguments: Any, **named: Any) -> Any:
        notice(*arguments)
        return function(*arguments, **named)

    # `pickle` finds a function by its names, and `inspect` its signature by the original.
    watched.__name__ = watched.__qualname__ = name
    watched.__module__ = owner.__name__
    watched.__wrapped__ = function  # type: ignore[attr-defined]
    return watched if isinstance(function, FunctionType) else _Unbound(watched)


class _Unbound:
    """Like the built-in function that it stands for, it doesn't become a method in a class."""

    def __init__(self, function: Any) -> None:
        self._function = self.__wrapped__ = function
        self.__name__ = function.__name__
        self.__module__ = function.__module__

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return self._function(*arguments, **named)

    def __reduce__(self) -> str:
        return str(self.__name__)


def when_imported(name: str, prepare: Callable[[Any], None]) -> None:
    """Calls `prepare` with a pure Python module once it is loaded, before anything uses it."""
    if name in sys.modules:
        prepare(sys.modules[name])
    else:
        _awaited[name] = prepare


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path, target) if name in _awaited else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_prepare(module: Any) -> None:
            load(module)
            if module.__name__ in _awaited:
                _awaited.pop(module.__name__)(module)

        spec.loader.exec_module = load_and_prepare
        return spec


sys.meta_path.insert(0, _Finder())
