"""The worker's loop: a request in, a result or a failure out."""

from __future__ import annotations

import os
import resource
import time
from contextlib import suppress
from contextvars import Context
from json import dumps

from . import aws, fence, library
from .channel import FAILURE, RESULT, Channel
from .errors import report
from .host import Host
from .leftovers import Leftovers
from .surroundings import Surroundings
from .values import Packer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    Frame = tuple[bytes, bytes]


class Worker:
    def __init__(self, setup: dict[str, Any]) -> None:
        self.channel = Channel()
        self.packer = Packer(setup["nesting"], setup["output_size"], setup["output_size_text"])
        self.host = Host(self.channel, self.packer, setup["functions"])
        self.surroundings = Surroundings(self.channel, setup["log_size"])
        self.leftovers = Leftovers()
        # The other side keeps the list of these, sends a source only once, and bounds their size.
        self.compiled: dict[int, CodeType] = {}
        self.names: dict[str, Any] = {}
        # The last result, since the next request may be to convert it.
        self.kept: object = None

    def serve_one(self) -> None:
        request = self.channel.next_request()
        if request == "convert":
            request = [request]
        else:
            self.kept = None
        if request is None:
            return
        try:
            tag, payload = getattr(self, request[0])(*request[1:])
        except BaseException as error:
            if isinstance(error, MemoryError):
                self.names.clear()
            fields = report(error, self.host.filename)
            if fence.lacked_request(self.names):
                fields["lacked_request"] = True
            text = dumps(fields, ensure_ascii=False, default=repr)
            tag, payload = FAILURE, text.encode(errors="replace")
        # Before the reply, so that a file the fence left open is complete when the call returns.
        self.names.clear()
        self.surroundings.restore()
        if self.channel.forked:
            os._exit(0)
        if reason := self.leftovers.clear():
            self.channel.retire(reason)
        self.channel.finish(tag, payload)

    def run(
        self, key: int, source: Any, slug: str, about: Any, supplied: Any, config: Any, zone: Any
    ) -> Frame:
        if source is not None:
            text, first_line, forget_others = source
            if forget_others:
                self.compiled.clear()
            self.compiled[key] = fence.compile_fence(slug, text, first_line, to_run=True)
        code = self.compiled[key]
        library.refresh()
        if zone:
            # `db` reads a naive datetime in the node's zone, so `datetime.now()` must be in it too.
            # `Leftovers` puts the system's zone back.
            os.putenv("TZ", zone)
            time.tzset()
        self.host.filename = code.co_filename
        names = self.names = fence.fresh_globals(self.host, slug, about, supplied, config)
        # Context variables hold such settings as the precision of `decimal`.
        Context().run(exec, code, names)
        if "result" not in names:
            raise fence.missing_result(code, printed=self.surroundings.printed())
        return self._reply(names["result"])

    def run_logging_all(self, *arguments: Any) -> Frame:
        self.surroundings.log_all()
        return self.run(*arguments)

    def compile(self, slug: str, text: str, first_line: int) -> Frame:
        fence.compile_fence(slug, text, first_line, to_run=False)
        return self._reply(None)

    def aws(self, service: str, method: str, arguments: dict[str, Any]) -> Frame:
        return self._reply(aws.call(service, method, arguments, self.packer.size))

    def convert(self) -> Frame:
        result, self.kept = self.kept, None
        return RESULT, self.packer.pack(result, "result", convert=True)

    def _reply(self, result: object) -> Frame:
        self.kept = result
        return RESULT, self.packer.pack(result, "result", convert=False)


def _limit_memory(size: int) -> None:
    """Limits writable memory, not address space, of which libraries reserve far more than they use.

    A system that refuses has either a lower limit already, or none to offer.
    """
    with suppress(ValueError, OverflowError, OSError):
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (size, hard))


def serve(setup: dict[str, Any]) -> None:
    _limit_memory(setup["memory"])
    if setup["library"]:
        library.install(setup["library"])
    worker = Worker(setup)
    while True:
        worker.serve_one()
