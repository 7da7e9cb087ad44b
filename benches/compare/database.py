"""`db` over HTTP: durable writes, reads, long series, and the memory that they take."""

import contextlib
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import servers
import work
from bench import Bench, Figure, Pair, fence

NODES = {
    "record": fence("db.record('sensor', config.value) result = true"),
    "set": fence("db.set('greeting', {name = 'edge', count = 7}) result = true"),
    "get": fence("result = db.get('greeting')"),
    "day": fence("result = db.series('old', {since = 86400, before = 2 * 86400, every = '1h'})"),
    "begin": fence("db.record('old', 0.5, {time = 0}) result = true"),
}
RECORD, GET, DAY = work.call("record", {"value": 21.5}), work.call("get", {}), work.call("day", {})


def bare_commits_per_second(path: Path, seconds: int) -> float:
    """SQLite by itself, with one durable row in each commit."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as file:
        file.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "CREATE TABLE IF NOT EXISTS points (time, value)"
        )
        commits, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            file.execute("INSERT INTO points VALUES (?, ?)", (elapsed, 21.5))
            commits += 1
    return commits / elapsed


@contextlib.contextmanager
def server_with_points(bench: Bench, count: int) -> Iterator[servers.Server]:
    """Its series `old` has a point for every ten seconds since 1970."""
    folder = bench.folder(f"{count}-points", NODES)
    with servers.moonfence(bench, folder) as server:
        server.post("/api/call/begin", {})
        with contextlib.closing(sqlite3.connect(folder / ".moonfence" / "data.db")) as file, file:
            points = ((n * 10_000_000, n % 97 / 7) for n in range(1, count))
            file.executemany("INSERT INTO moonfence_points VALUES (1, ?, 0, ?)", points)
        if len(server.post("/api/call/day", {})["data"]) != 24:
            raise SystemExit("a day of the series should have 24 hours")
        yield server


def keys_and_points(bench: Bench) -> Iterator[Figure]:
    folder, seconds = bench.folder("database", NODES), bench.seconds
    with servers.moonfence(bench, folder) as server:

        def bare_rate() -> float:
            with servers.on_server_core():
                return bare_commits_per_second(folder / "bare.db", seconds)

        def beside_bare_commits(clients: int) -> Pair:
            return bench.pair(lambda: server.rate([RECORD], seconds, clients), bare_rate)

        for who, clients, least in [("one client", 1, 0.6), ("32 clients", 32, 5)]:
            pair = beside_bare_commits(clients)
            measure = f"`db.record`, {who}, to bare commits"
            yield Figure(measure, pair.ratio, pair.rates(), at_least=least)

        server.post("/api/call/set", {})
        pair = bench.pair(
            lambda: server.rate([GET], seconds), lambda: server.rate([work.SMALL], seconds)
        )
        yield Figure("`db.get` to `small`", pair.ratio, pair.rates(), at_least=0.6)
        measure = "Own memory with the database in use"
        yield Figure(measure, server.own_memory_mb(), "32 callers", " MB", at_most=16)


def long_series(bench: Bench) -> Iterator[Figure]:
    seconds, title = bench.seconds, "1,000,000 points to 100,000"
    with server_with_points(bench, 1_000_000) as large, server_with_points(bench, 100_000) as small:
        pair = bench.pair(lambda: large.rate([DAY], seconds), lambda: small.rate([DAY], seconds))
        yield Figure(f"{title}: one day by the hour", pair.ratio, pair.rates(), at_least=0.8)
        more, less = large.own_memory_mb(), small.own_memory_mb()
        source = f"{more:.1f} and {less:.1f} MB"
        yield Figure(f"{title}: memory after that", more / less, source, at_most=1.1)


def when_unused(bench: Bench) -> Iterator[Figure]:
    """The sections `mix` and `start` time these same nodes."""
    folder = bench.folder("unused", {})
    with servers.carrier(bench) as carrier, servers.moonfence(bench, folder) as server:
        for request in work.mix(carrier).values():
            server.rate([request], 1)
    call = [str(bench.binary), "call", "small", "--nodes", str(folder)]
    subprocess.run(call, stdout=subprocess.DEVNULL, check=True)
    made = len(list(folder.glob(".moonfence/*")))
    yield Figure(
        "Data files made by the mix and by `call`", made, "no node uses `db`", "", at_most=0
    )
