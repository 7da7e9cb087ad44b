"""The worker's end of the protocol, which `wire.rs` describes."""

from __future__ import annotations

import os
from _thread import RLock  # type: ignore[attr-defined, unused-ignore]
from json import JSONDecoder
from os import write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

READY = b"\0moonfence ready\0"
RESULT, FAILURE, QUESTION, LOG, TAINTED = b"R", b"F", b"Q", b"L", b"S"

_from_json = JSONDecoder().scan_once  # type: ignore[attr-defined]


class Channel:
    """Takes over standard input and output, and moves them out of the fences' way."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.dup(1)
        self._nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._nothing, 0)
        os.dup2(2, 1)
        # A fence's threads may print while another of them waits for an answer.
        self._sending = RLock()
        self._asking = RLock()
        self._in_call = False
        self.forked = False
        os.register_at_fork(after_in_child=self._leave)
        write(self._output, READY)

    def next_request(self) -> Any:
        """Waits for a request, which opens a call unless it is None."""
        request = self._receive()
        self._in_call = request is not None
        return request

    def finish(self, tag: bytes, payload: bytes) -> None:
        """Sends the call's last frame. Threads that outlive it can send no more."""
        with self._asking, self._sending:
            self._in_call = False
            self._send(tag, payload)

    def retire(self, reason: str) -> None:
        """Asks to be ended, with all its children, once this call is over."""
        with self._sending:
            self._send(TAINTED, reason.encode())

    def ask(self, tag: bytes, question: bytes) -> Any:
        """The answer to a question, or None outside a call."""
        with self._asking:
            if not self._in_call:
                return None
            with self._sending:
                self._send(tag, question)
            return self._receive()

    def log(self, entry: bytes) -> None:
        if self.forked:
            write(1, entry + b"\n")
            return
        with self._sending:
            if self._in_call:
                self._send(LOG, entry)

    def _send(self, tag: bytes, payload: bytes) -> None:
        frame = tag + len(payload).to_bytes(8, "little") + payload
        sent = write(self._output, frame)
        while sent < len(frame):
            sent += write(self._output, memoryview(frame)[sent:])

    def _receive(self) -> Any:
        line = self._input.readline()
        if not line:
            os._exit(0)
        return _from_json(line.decode(), 0)[0]

    def _leave(self) -> None:
        """A forked child must neither speak for the worker nor hide its death."""
        self.forked = True
        self._in_call = False
        self._asking = RLock()
        os.dup2(self._nothing, self._input.fileno(), inheritable=False)
        os.dup2(self._nothing, self._output, inheritable=False)
