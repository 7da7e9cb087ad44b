"""The globals through which a fence reaches the rest of the graph."""

from __future__ import annotations

import json
import sys
from datetime import datetime, timedelta

from .channel import PACKED_QUESTION, QUESTION
from .errors import MoonfenceError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .channel import Channel
    from .values import Encoder


class Host:
    """Asks the runtime, which also checks the arguments."""

    def __init__(self, channel: Channel, encoder: Encoder) -> None:
        self._channel = channel
        self._encoder = encoder
        # That of the fence being run.
        self.filename: str | None = None
        self.registry = Registry(self)
        self.globals = {
            "peek": self.peek,
            "poke": self.poke,
            "call": self.call,
            "execute": self.call,
            "mqtt": Mqtt(self),
            "runs": Runs(self),
            "state": State(self),
            "db": Database(self),
            "datetime": datetime,
            "json": json,
        }

    def peek(self, address: str, path: str | None = None) -> Any:
        """`peek("slug:path")` or `peek("slug", "path")`."""
        return self.ask("peek", address=address if path is None else _join(address, path))

    def poke(self, address: str, *rest: Any, **named: Any) -> Any:
        """`poke("slug:path", value, options)`, or with slug and path apart.

        The options may also be given as keywords.
        """
        if rest and isinstance(address, str) and ":" not in address:
            address, rest = _join(address, rest[0]), rest[1:]
        given = dict(zip(("value", "options"), rest))
        if len(given) < len(rest):
            raise MoonfenceError("fence_error", "`poke` takes an address, a value and options")
        value = named.pop("value", given.get("value"))
        options = _merge(named.pop("options", given.get("options")), named)
        return self.ask("poke", address=address, value=value, options=options)

    def call(self, target: str, /, params: Any = None, **named: Any) -> Any:
        """The `data` of a node. Parameters may also be given as keywords."""
        return self.ask("call", target=target, params=_merge(params, named))

    def ask(self, function: str, **arguments: object) -> Any:
        line = self._line()
        packed = self._encoder.pack({"function": function, "line": line, **arguments})
        answer = self._channel.ask(PACKED_QUESTION, packed) if packed else None
        if answer is None:
            fields = [f'"function":"{function}","line":{line}'.encode()]
            for name, value in arguments.items():
                fields.append(f'"{name}":'.encode() + self._encoder.encode(value, name))
            answer = self._channel.ask(QUESTION, b"{" + b",".join(fields) + b"}")
        if answer is None:
            message = f"`{function}` works only in the fence's own process, while its call lasts"
            raise MoonfenceError("fence_error", message)
        if "error" in answer:
            raise MoonfenceError(**answer["error"])
        return answer["value"]

    def _line(self) -> int:
        """The line of the fence that is asking, or 0 in a thread that runs none of its code."""
        frame = sys._getframe().f_back
        while frame is not None and frame.f_code.co_filename != self.filename:
            frame = frame.f_back
        return 0 if frame is None else frame.f_lineno


class Registry:
    """`context.registry`."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def list(self) -> Any:
        return self._host.ask("registry.list")

    def exists(self, slug: str) -> Any:
        return self._host.ask("registry.exists", slug=slug)

    def find(self, words: object = None, options: Any = None, **named: Any) -> Any:
        return self._host.ask("registry.find", words=words, options=_merge(options, named))


class Mqtt:
    """`mqtt`: sends to the broker that `--mqtt` names."""

    __slots__ = ("_host",)

    def __init__(self, host: Host) -> None:
        self._host = host

    def publish(self, topic: str, payload: object, options: Any = None, **named: Any) -> None:
        """The options may also be given as keywords."""
        content = {"payload": payload}
        if isinstance(payload, (bytes, bytearray)):
            from binascii import b2a_base64

            content = {"base64": b2a_base64(payload, newline=False).decode()}
        self._host.ask("mqtt.publish", topic=topic, options=_merge(options, named), **content)


class Runs:
    """`runs`: background runs and alerts."""

    __slots__ = ("_host",)

    def __init__(self, host: Host) -> None:
        self._host = host

    def start(self, target: str, params: Any = None, options: Any = None, **named: Any) -> Any:
        """The id of a new run. The options may also be given as keywords."""
        options = _merge(options, named)
        return self._host.ask("runs.start", target=target, params=params, options=options)

    def get(self, id: str) -> Any:
        return self._host.ask("runs.get", id=id)

    def alert(self, key: str, problem: str | None = None) -> None:
        self._host.ask("runs.alert", key=key, problem=problem)


class State:
    """Memory that all calls share, in every worker and in Lua."""

    __slots__ = ("_host",)

    def __init__(self, host: Host) -> None:
        self._host = host

    def get(self, key: str, default: object = None) -> Any:
        value = self._host.ask("state.get", key=key)
        return default if value is None else value

    def set(self, key: str, value: object, seconds: float | None = None) -> None:
        self._host.ask("state.set", key=key, value=value, seconds=seconds)

    def incr(self, key: str, by: float = 1, seconds: float | None = None) -> Any:
        return self._host.ask("state.incr", key=key, by=by, seconds=seconds)


class Database:
    """`db`: what lasts, in the data folder. Options may also be given as keywords."""

    __slots__ = ("_host",)

    def __init__(self, host: Host) -> None:
        self._host = host

    def get(self, key: str, default: object = None) -> Any:
        value = self._host.ask("db.get", key=key)
        return default if value is None else value

    def set(self, key: str, value: object, seconds: float | None = None) -> None:
        self._host.ask("db.set", key=key, value=value, seconds=seconds)

    def incr(self, key: str, by: float = 1, seconds: float | None = None) -> Any:
        return self._host.ask("db.incr", key=key, by=by, seconds=seconds)

    def keys(self, prefix: str = "") -> Any:
        return self._host.ask("db.keys", prefix=prefix)

    def record(self, name: str, number: float, options: Any = None, **named: Any) -> None:
        options = _with_plain_durations(_merge(options, named))
        self._host.ask("db.record", name=name, number=number, options=options)

    def series(self, name: str | list[str], options: Any = None, **named: Any) -> Any:
        options = _with_plain_durations(_merge(options, named))
        return self._host.ask("db.series", name=name, options=options)

    def sql(self, text: str, /, params: Any = None, **named: Any) -> Any:
        return self._host.ask("db.sql", text=text, params=_merge(params, named))

    def migrate(self, name: str, steps: list[str]) -> None:
        self._host.ask("db.migrate", name=name, steps=steps)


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


def _merge(given: Any, named: dict[str, Any]) -> Any:
    return {**(given or {}), **named} if named else given


def _with_plain_durations(options: Any) -> Any:
    """Writes each `timedelta` as a duration that `db` reads."""

    def plain(value: object) -> object:
        if isinstance(value, timedelta):
            return f"{value // timedelta(milliseconds=1)}ms"
        return value

    if not isinstance(options, dict):
        return options
    return {name: plain(value) for name, value in options.items()}
