"""Rates over HTTP: for durable pokes, and in large folders."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

import servers
from bench import Bench, Figure, Pair, fence
from servers import Request
from work import GREETING


def bare_saves_per_second(path: Path, seconds: int) -> float:
    """Write, fsync, rename, and fsync the folder: the least that a durable save takes."""
    text, draft = path.read_bytes(), path.with_name(".draft")
    folder = os.open(path.parent, os.O_RDONLY)
    saves, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.write(file, text)
        os.fsync(file)
        os.close(file)
        os.rename(draft, path)
        os.fsync(folder)
        saves += 1
    os.close(folder)
    return saves / elapsed


def durable_pokes(bench: Bench) -> Iterator[Figure]:
    folder = bench.folder("pokes", {})
    poke = Request(
        "/api/poke/small",
        {"path": "config.count", "operation": "increment", "value": 1},
    )
    with servers.moonfence(bench, folder) as server:

        def bare_rate() -> float:
            with servers.on_server_core():
                return bare_saves_per_second(folder / "rows.md", bench.seconds)

        def beside_bare_saves(clients: int) -> Pair:
            return bench.pair(lambda: server.rate([poke], bench.seconds, clients), bare_rate)

        for who, clients, least in [("one client", 1, 0.7), ("32 clients on one node", 32, 5)]:
            pair = beside_bare_saves(clients)
            if len(json.loads(server.send(Request("/api/history")))["history"]) != 100:
                raise SystemExit("the pokes were not remembered")
            measure = f"Durable pokes with history, {who}, to bare saves"
            yield Figure(measure, pair.ratio, pair.rates(), at_least=least)


def long_charts(bench: Bench) -> Iterator[Figure]:
    def node(points: int) -> str:
        code = f"""result = {{}}
for n = 1, {points} do
  local time = os.date("!%Y-%m-%dT%H:%M:%SZ", 1700000000 + 10 * n)
  result[n] = {{ time = time, value = 20 + math.sin(n / 500) + math.random() }}
end"""
        return "---\nchart: {}\n---\n" + fence(code)

    folder = bench.folder("charts", {"long": node(100_000), "short": node(10_000)})
    with servers.moonfence(bench, folder) as server:

        def page(slug: str) -> str:
            html = server.send(Request(f"/view/{slug}"))
            if 'class="line ' not in html:
                raise SystemExit(f"the page of `{slug}` has no chart")
            return html

        def seconds(slug: str) -> float:
            start = time.perf_counter()
            page(slug)
            return time.perf_counter() - start

        title, size = "A page with a chart of 100,000 points", len(page("long").encode())
        yield Figure(title, size / 1000, f"{size:,} bytes", " KB", at_most=200)
        pair = bench.pair(lambda: seconds("long"), lambda: seconds("short"))
        yield Figure(f"{title}: time, to 10,000", pair.ratio, pair.times(), at_most=12)


def many_nodes(bench: Bench) -> Iterator[Figure]:
    def spread(count: int) -> list[Request]:
        return [Request(f"/api/call/n{number}", GREETING) for number in range(count)]

    def start_up(count: int) -> float:
        with servers.moonfence(bench, bench.folder_of(count)) as server:
            return server.start_up_seconds

    seconds, title = bench.seconds, "10,000 nodes to 1,000"
    with (
        servers.moonfence(bench, bench.folder_of(10_000)) as large,
        servers.moonfence(bench, bench.folder_of(1_000)) as small,
    ):
        one = bench.pair(
            lambda: large.rate(spread(1), seconds), lambda: small.rate(spread(1), seconds)
        )
        yield Figure(f"{title}: calls of one node", one.ratio, one.rates(), at_least=0.9)
        # The first call of each node reads and compiles it.
        large.rate(spread(10_000), seconds)
        small.rate(spread(1_000), seconds)
        each = bench.pair(
            lambda: large.rate(spread(10_000), seconds), lambda: small.rate(spread(1_000), seconds)
        )
        yield Figure(f"{title}: calls of every node in turn", each.ratio, each.rates())
        more, less = large.own_memory_mb(), small.own_memory_mb()
        yield Figure(
            f"{title}: memory after that", more / less, f"{more:.1f} and {less:.1f} MB", at_most=10
        )
    started = bench.pair(lambda: start_up(10_000), lambda: start_up(1_000))
    yield Figure(f"{title}: start-up", started.ratio, started.times(), at_most=10)
