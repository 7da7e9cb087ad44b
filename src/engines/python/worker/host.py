"""The globals through which a fence reaches the rest of the graph."""

from __future__ import annotations

import json
import sys
from datetime import datetime, timedelta

from .channel import QUESTION
from .errors import MoonfenceError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .channel import Channel
    from .values import Packer


class Host:
    """Makes a function for each entry of the runtime's table, and carries its calls there."""

    def __init__(self, channel: Channel, packer: Packer, table: list[dict[str, Any]]) -> None:
        self._channel = channel
        self._packer = packer
        # That of the fence being run.
        self.filename: str | None = None
        self.globals: dict[str, Any] = {"datetime": datetime, "json": json}
        # The libraries that are fields of `context`.
        self.context: dict[str, Any] = {}
        libraries: dict[str, dict[str, Any]] = {"": self.globals}
        for entry in table:
            libraries.setdefault(entry["library"], {})[entry["name"]] = Function(self, entry).call
        del libraries[""]
        for path, functions in libraries.items():
            owner, _, name = path.rpartition(".")
            # Without slots, what one call stored on a library would be there for the next.
            library = type(name, (), {"__slots__": (), **functions})()
            (self.context if owner else self.globals)[name] = library

    def ask(self, function: Function, arguments: list[Any]) -> Any:
        head = function.number.to_bytes(4, "little") + self._line().to_bytes(4, "little")
        pack = self._packer.pack
        for at in function.takes_bytes:
            # Packed, an array would look like bytes too.
            is_bytes = isinstance(arguments[at], (bytes, bytearray))
            arguments[at] = (bytes if is_bytes else self._packer.convert)(arguments[at])
        for convert in (False, True):
            packed = [
                pack(argument, name, convert=convert and at not in function.takes_bytes)
                for at, (argument, name) in enumerate(zip(arguments, function.names))
            ]
            answer = self._channel.ask(QUESTION, head + b"".join(packed))
            if answer is not None:
                break
        if answer is None:
            raise function.misuse("works only in the fence's own process, while its call lasts")
        if "error" in answer:
            raise MoonfenceError(**answer["error"])
        return answer["value"]

    def _line(self) -> int:
        """The line of the fence that is asking, or 0 in a thread that runs none of its code."""
        frame = sys._getframe().f_back
        while frame is not None and frame.f_code.co_filename != self.filename:
            frame = frame.f_back
        return 0 if frame is None else frame.f_lineno


class Function:
    """One entry of the table. The runtime checks the types of its arguments."""

    def __init__(self, host: Host, entry: dict[str, Any]) -> None:
        self._host = host
        self.number: int = entry["number"]
        self.name = f"{entry['library']}.{entry['name']}".lstrip(".")
        self.names: list[str] = list(entry["parameters"])
        passing = list(entry["parameters"].values())
        self._takes_address = passing[:1] == ["address"]
        self.takes_bytes = [at for at, way in enumerate(passing) if way == "bytes"]
        # Like that of a dict, a `get` takes a default, which needn't be data.
        self._bound_names = [*self.names, "default"] if entry["name"] == "get" else self.names

    def call(self, /, *given: Any, **named: Any) -> Any:
        if self._takes_address and len(given) > 1 and ":" not in str(given[0]):
            given = (_join(*given[:2]), *given[2:])
        arguments = self._bind(given, named)
        default = arguments.pop() if len(arguments) > len(self.names) else None
        if self.names[-1:] == ["options"]:
            arguments[-1] = _with_plain_durations(arguments[-1])
        value = self._host.ask(self, arguments)
        if self.name == "mock.request":
            return HttpReply(value)
        return default if value is None else value

    def misuse(self, fault: str) -> MoonfenceError:
        return MoonfenceError("fence_error", f"`{self.name}` {fault}")

    def _bind(self, given: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        """All arguments, in order. Other keywords join the options or the params."""
        names = self._bound_names
        if len(given) > len(names):
            raise self.misuse(f"takes ({', '.join(names)}), and no more")
        arguments = [*given, *[named.pop(name, None) for name in names[len(given) :]]]
        if named:
            maps = [at for at, name in enumerate(names) if name in ("options", "params")]
            if not maps:
                raise self.misuse(f"has no use for `{next(iter(named))}`")
            arguments[maps[-1]] = {**(arguments[maps[-1]] or {}), **named}
        return arguments


class HttpReply(dict[str, object]):
    """What `mock.request` gives. Its fields read as attributes or as keys."""

    def __getattr__(self, name: str) -> object:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def json(self) -> Any:
        return json.loads(str(self["text"]))


class NoRequest(dict[str, object]):
    """An empty `context.request`, which lets a page tell why a fence that read it failed."""

    was_read = False

    def __missing__(self, key: str) -> object:
        self.was_read = True
        raise KeyError(key)

    def get(self, key: str, default: Any = None, /) -> Any:
        self.was_read = True
        return super().get(key, default)


class Context:
    """`context`, whose fields read as attributes or as keys."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    def get(self, name: str, default: object = None) -> Any:
        return vars(self).get(name, default)


def _join(slug: object, path: object) -> str:
    if not (isinstance(slug, str) and isinstance(path, str)):
        raise MoonfenceError("fence_error", "a slug and a path must both be strings")
    return f"{slug}:{path}"


def _with_plain_durations(options: Any) -> Any:
    """Writes each `timedelta` as a duration that `db` reads."""

    def plain(value: object) -> object:
        if isinstance(value, timedelta):
            return f"{value // timedelta(milliseconds=1)}ms"
        return value

    if not isinstance(options, dict):
        return options
    return {name: plain(value) for name, value in options.items()}
