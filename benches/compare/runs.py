"""Background runs over HTTP, from their acceptance to the record of their end."""

import re
import time
from collections.abc import Iterator

import servers
from bench import Bench, Figure
from servers import Request
from work import GREETING

from database import bare_commits_per_second

START = Request("/api/call/small?_background=true", GREETING)


def counts(server: servers.Server) -> tuple[int, int]:
    """The runs that have succeeded, and those that haven't ended."""
    text = server.send(Request("/metrics"))
    figures = dict(re.findall(r"^moonfence_runs_(\S+) (\d+)$", text, re.MULTILINE))
    return int(figures['total{status="ok"}']), int(figures["queued"]) + int(figures["running"])


def finished_per_second(server: servers.Server, seconds: int) -> float:
    """The time that the queue takes to empty counts too."""
    before, start = counts(server)[0], time.perf_counter()
    server.rate([START], seconds)
    while (after := counts(server))[1]:
        time.sleep(0.005)
    return (after[0] - before) / (time.perf_counter() - start)


def background_runs(bench: Bench) -> Iterator[Figure]:
    folder = bench.folder("runs", {})
    with servers.moonfence(bench, folder) as server:

        def bare_rate() -> float:
            with servers.on_server_core():
                return bare_commits_per_second(folder / "bare.db", bench.seconds)

        pair = bench.pair(lambda: finished_per_second(server, bench.seconds), bare_rate)
        measure = "Background runs accepted and finished, 32 clients, to bare commits"
        yield Figure(measure, pair.ratio, pair.rates(), at_least=2)
