"""What porting a node gains: the Lua library beside CPython's, in processor time."""

import contextlib
import json
import sqlite3
import statistics
import time
from collections.abc import Iterator
from typing import Any

import servers
from bench import Bench, Figure, Pair, fence
from library_jobs import FILL, JOBS, TABLE, Table, inputs
from servers import Server

SIZES = (100, 20_000)
SECONDS = 0.1

TIMED = """
local function work(data)
{work}
end
local value, start, runs = work(config.data), os.clock(), 0
while os.clock() - start < {seconds} do
  for _ = 0, runs // 8 do
    work(config.data)
    runs = runs + 1
  end
end
result = {{ value = value, seconds = (os.clock() - start) / runs }}
"""


def compare(bench: Bench, server: Server, name: str, data: Any) -> Pair:
    """The times of CPython and of Lua, which must give the same value."""
    work = JOBS[name].python
    expected, given = work(data), data.count if isinstance(data, Table) else data

    def in_python() -> float:
        start, runs = time.process_time(), 0
        with servers.on_server_core():
            while time.process_time() - start < SECONDS:
                for _ in range(runs // 8 + 1):
                    work(data)
                    runs += 1
        return (time.process_time() - start) / runs

    def in_lua() -> float:
        reply = server.post(f"/api/call/{name}", {"data": given})
        if reply.get("data", {}).get("value") != expected:
            raise SystemExit(f"`{name}` gives {expected} in Python, and in Lua {reply}")
        return float(reply["data"]["seconds"])

    return bench.pair(in_python, in_lua)


def at_size(bench: Bench, count: int) -> Iterator[Figure]:
    given = inputs(count)
    rows = json.dumps(given["parcels"])
    nodes = {name: fence(TIMED.format(work=job.lua, seconds=SECONDS)) for name, job in JOBS.items()}
    nodes["fill"] = fence(
        f"db.sql([[{TABLE}]]) db.sql([[{FILL}]], {{ config.rows }}) result = true"
    )
    with (
        servers.moonfence(bench, bench.folder(f"library-{count}", nodes)) as server,
        contextlib.closing(sqlite3.connect(bench.scratch / f"library-{count}.db")) as connection,
    ):
        server.post("/api/call/fill", {"rows": rows})
        connection.row_factory = sqlite3.Row
        connection.execute("pragma journal_mode = wal")
        with connection:
            connection.execute(TABLE).execute(FILL, [rows])
        given["table"] = Table(connection, count)
        for name, job in JOBS.items():
            pair = compare(bench, server, name, given[job.takes])
            yield Figure(f"{job.title}, {count:,} rows", pair.ratio, pair.times(), at_least=0.7)


def beside_cpython(bench: Bench) -> Iterator[Figure]:
    ratios = []
    for count in SIZES:
        for figure in at_size(bench, count):
            ratios.append(figure.result)
            yield figure
    mean = statistics.geometric_mean(ratios)
    yield Figure("CPython's time to Lua's, in all", mean, "the geometric mean", at_least=2)
