"""Python values on their way out, under the contract's rules."""

from __future__ import annotations

import sys
from datetime import date, time
from json import JSONEncoder
from marshal import dumps
from math import isfinite

from .errors import MoonfenceError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

SMALLEST_INTEGER = -(2**63)
LARGEST_INTEGER = 2**63 - 1
MARSHAL_VERSION = 4
TEXT_CLASSES = (("decimal", "Decimal"), ("uuid", "UUID"), ("pathlib", "PurePath"))
NUMPY_CLASSES = (("integer", int), ("floating", float), ("bool_", bool))

_to_json = JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class Encoder:
    """Writes a value the quick way or the careful way, within the limits on nesting and size."""

    def __init__(self, nesting: int, size: int, size_text: str) -> None:
        self.nesting = nesting
        self.size = size
        self.size_text = size_text

    def pack(self, value: Any) -> bytes | None:
        """A value of built-in types alone, unchecked: `marshal.rs` takes it or hands it back."""
        try:
            packed = dumps(value, MARSHAL_VERSION)
        except Exception:
            return None
        return packed if len(packed) <= self.size else None

    def encode(self, value: object, name: str) -> bytes:
        """The JSON of a value. An error names the path to the fault, starting from `name`."""
        encoded = _to_json(_Conversion(self, name).convert(value)).encode()
        if len(encoded) > self.size:
            raise self.too_large(name)
        return encoded

    def too_large(self, name: str) -> MoonfenceError:
        return MoonfenceError("limit", f"`{name}` is larger than {self.size_text}")


class _Conversion:
    """One walk that makes a value plain, or says where it can't be.

    A container that appears twice is converted once and counted twice, so a small value that
    would expand without end is refused at once.
    """

    def __init__(self, limits: Encoder, name: str) -> None:
        self.limits = limits
        self.name = name
        self.path: list[str | int] = []
        self.open: set[int] = set()
        # By id: the conversion, its size, its levels, and the original, which keeps the id taken.
        self.done: dict[int, tuple[object, int, int, object]] = {}
        # Never more than the bytes of the JSON so far.
        self.size = 0
        self.deepest = 0

    def convert(self, value: object) -> object:
        if type(value) is str and value.isascii():
            self._count(2 + len(value))
            return value
        self._count(1)
        if value is None or value is True or value is False:
            return value
        if isinstance(value, int):
            if not SMALLEST_INTEGER <= value <= LARGEST_INTEGER:
                raise self._refuse("is outside the signed 64-bit range of integers")
            return value
        if isinstance(value, float):
            if not isfinite(value):
                raise self._refuse("is NaN" if value != value else "is infinite")
            return value
        if isinstance(value, (dict, list, tuple, set, frozenset)) or _is_dataclass(value):
            return self._container(value)
        text = self._text(value)
        if text is not None:
            return text
        plain = _from_numpy(value)
        if plain is value:
            raise self._refuse(f"is {_describe(value)}, which is not data", _remedy(value))
        self.size -= 1
        return self.convert(plain)

    def _text(self, value: object) -> str | None:
        """The string that stands for a value, if one does."""
        if isinstance(value, str):
            text = str.__str__(value)
        elif isinstance(value, (bytes, bytearray)):
            text = value.decode(errors="surrogateescape")
        elif isinstance(value, (date, time)):
            text = value.isoformat()
        elif any(_is_instance(value, module, name) for module, name in TEXT_CLASSES):
            text = str(value)
        else:
            return None
        try:
            self._count(1 + (len(text) if text.isascii() else len(text.encode())))
        except UnicodeEncodeError:
            raise self._refuse("is not valid UTF-8", "encode binary data as base64") from None
        return text

    def _container(self, value: Any) -> object:
        identity = id(value)
        depth = len(self.path)
        if identity in self.open:
            raise self._refuse("is a cycle: it contains itself")
        if identity in self.done:
            converted, size, levels, _ = self.done[identity]
            self._count(size)
            self._reach(depth + levels)
            return converted

        size_before, deepest_before = self.size, self.deepest
        self.deepest = 0
        self._reach(depth + 1)
        self.open.add(identity)
        if isinstance(value, dict):
            converted = self._map(value.items())
        elif isinstance(value, (list, tuple)):
            converted = self._list(value)
        elif isinstance(value, (set, frozenset)):
            converted = self._list(_in_order(value))
        else:
            fields = sys.modules["dataclasses"].fields(value)
            converted = self._map((field.name, getattr(value, field.name)) for field in fields)
        self.open.remove(identity)
        self.done[identity] = (converted, self.size - size_before, self.deepest - depth, value)
        self.deepest = max(self.deepest, deepest_before)
        return converted

    def _list(self, items: Any) -> list[object]:
        # The commas come first, so that a vast list is refused before it is walked.
        self._count(len(items))
        converted = []
        self.path.append(0)
        for index, item in enumerate(items):
            self.path[-1] = index
            converted.append(self.convert(item))
        self.path.pop()
        return converted

    def _map(self, entries: Iterable[tuple[object, object]]) -> dict[str, object]:
        converted: dict[str, object] = {}
        for key, item in entries:
            if type(key) is not str:
                key = _from_numpy(key)
            if key is None or isinstance(key, (int, float)):
                name = self._text(_to_json(key))
            else:
                name = self._text(key)
            if name is None:
                raise self._refuse(f"has {_describe(key)} as a key")
            if name in converted:
                raise self._refuse(f"has two keys that collide as {_to_json(name)}")
            self.path.append(name)
            converted[name] = self.convert(item)
            self.path.pop()
        return converted

    def _count(self, size: int) -> None:
        self.size += size
        if self.size > self.limits.size:
            raise self.limits.too_large(self.name)

    def _reach(self, depth: int) -> None:
        if depth > self.limits.nesting:
            message = f"`{self.name}` is nested more than {self.limits.nesting} levels deep"
            raise MoonfenceError("limit", message)
        self.deepest = max(self.deepest, depth)

    def _refuse(self, fault: str, hint: str | None = None) -> MoonfenceError:
        place = self.name + "".join(
            f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{_to_json(step)}]"
            for step in self.path
        )
        return MoonfenceError("bad_result", f"`{place}` {fault}", hint=hint)


def _is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: a class whose module isn't loaded has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _from_numpy(value: Any) -> object:
    """Python's own number or boolean for one of numpy's. Anything else comes back as it is."""
    # A duration is one of numpy's integers, but means nothing without its unit.
    if _is_instance(value, "numpy", "generic") and not _is_instance(value, "numpy", "timedelta64"):
        for name, plain in NUMPY_CLASSES:
            if _is_instance(value, "numpy", name):
                return plain(value)
    return value


def _remedy(value: object) -> str | None:
    if _is_instance(value, "pandas", "DataFrame"):
        return 'convert it with .to_dict("records")'
    if not hasattr(type(value), "__iter__"):
        return None
    return f"convert it with {'.tolist()' if hasattr(type(value), 'tolist') else 'list(...)'}"


def _is_dataclass(value: object) -> bool:
    return hasattr(type(value), "__dataclass_fields__")


def _in_order(items: Iterable[Any]) -> list[Any]:
    """Sorted, and in the same order on every run even when the items can't be compared."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=lambda item: (type(item).__name__, repr(item)))


def _describe(value: object) -> str:
    return "a function" if callable(value) else f"an object of type {type(value).__name__}"
