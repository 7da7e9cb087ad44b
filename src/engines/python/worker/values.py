"""Packs values for `marshal.rs`, which checks them and writes their JSON."""

from __future__ import annotations

import json
import sys
from datetime import date, time
from marshal import dumps

from .errors import MoonfenceError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

MARSHAL_VERSION = 4
# No value takes more than this many times as much room packed as it does in JSON.
MAX_OVERHEAD = 2.5
PLAIN_SCALARS = frozenset((str, int, float, bool, type(None)))
TEXT_CLASSES = (("decimal", "Decimal"), ("uuid", "UUID"), ("pathlib", "PurePath"))
NUMPY_CLASSES = (("integer", int), ("floating", float), ("bool_", bool))


class Packer:
    def __init__(self, nesting: int, size: int, size_text: str) -> None:
        self.nesting = nesting
        self.size = size
        self.size_text = size_text

    def pack(self, value: Any, name: str, *, convert: bool) -> bytes:
        """Most values are plain already, so they are converted only when that proves necessary."""
        try:
            packed = dumps(self.convert(value) if convert else value, MARSHAL_VERSION)
        except ValueError:
            if convert:
                raise
            return self.pack(value, name, convert=True)
        if len(packed) > self.size * MAX_OVERHEAD:
            raise MoonfenceError("limit", f"`{name}` is larger than {self.size_text}")
        return packed

    def convert(self, value: object) -> Any:
        """The same data as lists, dicts with string keys, and scalars of the plain types."""
        return _convert(value, self.nesting, {})


def _convert(value: Any, room: int, done: dict[int, tuple[Any, object]]) -> Any:
    """`done` has each container's conversion by its id, with the original to keep that id taken."""
    if type(value) in PLAIN_SCALARS:
        return value
    if not (isinstance(value, (dict, list, tuple, set, frozenset)) or _is_dataclass(value)):
        return _scalar(value)
    if id(value) in done:
        return done[id(value)][0]
    if room == 0:
        # One level too many is enough to have it refused.
        return []
    if isinstance(value, (list, tuple, set, frozenset)):
        items: list[Any] = []
        done[id(value)] = items, value
        for item in value if isinstance(value, (list, tuple)) else _in_order(value):
            items += (_convert(item, room - 1, done),)
        return items
    entries: dict[str, Any] = {}
    done[id(value)] = entries, value
    for key, item in value.items() if isinstance(value, dict) else _fields(value):
        name = _key(key)
        if not isinstance(name, str):
            return name
        if name in entries:
            quoted = json.dumps(name, ensure_ascii=False)
            return _not_data(f"has two keys that collide as {quoted}")
        entries[name] = _convert(item, room - 1, done)
    return entries


def _scalar(value: Any) -> object:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="surrogateescape")
    if isinstance(value, (date, time)):
        return value.isoformat()
    if any(_is_instance(value, module, name) for module, name in TEXT_CLASSES):
        return str(value)
    plain = _from_numpy(value)
    if plain is value:
        return _not_data(f"is {_describe(value)}, which is not data", _remedy(value))
    return plain


def _key(key: object) -> object:
    """The key as a string, or what stands for a map that can't have it."""
    plain = key if type(key) in PLAIN_SCALARS else _scalar(key)
    if isinstance(plain, tuple):
        return _not_data(f"has {_describe(key)} as a key")
    if not isinstance(plain, str):
        return json.dumps(plain)
    try:
        plain.encode()
    except UnicodeEncodeError:
        return _not_data("has a key that is not valid UTF-8", "encode binary data as base64")
    return plain


def _not_data(fault: str, hint: str | None = None) -> tuple[object, bytes]:
    """What stands for such a value, so that `marshal.rs` can report it with its path."""
    return StopIteration, (fault if hint is None else f"{fault}\n{hint}").encode()


def _fields(value: Any) -> Iterable[tuple[str, object]]:
    fields = sys.modules["dataclasses"].fields(value)
    return ((field.name, getattr(value, field.name)) for field in fields)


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
