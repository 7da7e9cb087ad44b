"""What a fence finds around it: the standard streams, working directory and environment."""

from __future__ import annotations

import io
import os
import sys
from os import chdir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .channel import Channel


class _LogSink(io.RawIOBase):
    """Sends each entry as soon as it ends, so that a fence that is killed has still logged."""

    def __init__(self, channel: Channel, limit: int) -> None:
        self._channel = channel
        self._limit = limit
        self.pending = b""
        self.written = 0
        # A run keeps its latest lines too, so there the limit binds each entry, not their sum.
        self.sends_all = False

    def write(self, data: Any) -> int:
        # Sending a little more than the limit makes the engine say that the logs were cut.
        room = self._limit + 1 - (len(self.pending) if self.sends_all else self.written)
        self.written += len(data)
        if room > 0:
            self.pending += bytes(data[:room])
        if self.pending and data[-1:] == b"\n":
            self.send_pending()
        return len(data)

    def send_pending(self) -> None:
        entry, self.pending = self.pending, b""
        self._channel.log(entry.removesuffix(b"\n"))

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def close(self) -> None:
        """Stays open for the next fence."""


class _LogStream(io.TextIOWrapper):
    """One object for the worker's life, because `logging` and others hold on to it."""

    def detach(self) -> Any:
        return self.buffer


class Surroundings:
    """Records those at the worker's start, and restores them after each fence."""

    def __init__(self, channel: Channel, log_size: int) -> None:
        self._sink = _LogSink(channel, log_size)
        sink: Any = self._sink
        self._stream = _LogStream(sink, "utf-8", "backslashreplace", write_through=True)
        self._stdin = io.StringIO()
        self._directory = _working_directory()
        self._environment = dict(os.environ)
        # Comparing the dictionary behind `os.environ` is a hundred times as quick.
        self._variables = getattr(os.environ, "_data", os.environ)
        self._first_variables = dict(self._variables)
        sys.stdin = self._stdin
        sys.stdout = sys.stderr = self._stream

    def log_all(self) -> None:
        self._sink.sends_all = True

    def printed(self) -> bool:
        return self._sink.written > 0

    def restore(self) -> None:
        sys.stdout = sys.stderr = self._stream
        if self._sink.pending:
            self._sink.send_pending()
        self._sink.written = 0
        self._sink.sends_all = False
        if self._stdin.closed:
            self._stdin = io.StringIO()
        sys.stdin = self._stdin
        if self._variables != self._first_variables:
            os.environ.clear()
            os.environ.update(self._environment)
        if self._directory is not None:
            chdir(self._directory)


def _working_directory() -> int | None:
    """A descriptor, which stays good if the folder is renamed. None if it can't be entered."""
    try:
        return os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    except OSError:
        return None
