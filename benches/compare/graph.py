"""Queries and moves on a running server, and the memory of the index that they read."""

import json
import random
import statistics
import string
import subprocess
import time
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path

import servers
from bench import Bench, Figure
from servers import Request, Server

NOTES = 10_000
FEW_NOTES = 100
BACKLINKS = 20
STATUSES = ["active", "waiting", "someday", "done", "archived"]
OPEN_TASKS = Request(
    "/api/query?sql="
    + urllib.parse.quote(
        "select address, text from graph.tasks join graph.notes using (slug)"
        " where not done and meta ->> 'status' = 'active'"
    )
)


def vault(bench: Bench, count: int) -> Path:
    """Notes of about 2 KB with metadata, tags, four links and five tasks. Some link to `hub`."""
    chance = random.Random(1)
    letters = string.ascii_lowercase
    vocabulary = ["".join(chance.choices(letters, k=chance.randint(3, 9))) for _ in range(5000)]

    def words(number: int) -> str:
        return " ".join(chance.choices(vocabulary, k=number))

    folder = bench.scratch / f"vault-{count}"
    for number in range(count):
        lines = ["---", f"status: {STATUSES[number % 5]}", f"tags: [{words(1)}]", "---"]
        lines += [f"# {words(3)}", ""]
        lines += [f"{words(60)} [[note-{chance.randrange(count)}]].\n" for _ in range(4)]
        lines += [f"#{words(1)}" + (" [[hub]]" if number < BACKLINKS else ""), "", "## Tasks", ""]
        lines += [f"- [{mark}] {words(6)}" for mark in "  x x"]
        file = folder / f"area-{number % 40}" / f"note-{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(lines) + "\n")
    (folder / "hub.md").write_text("# Hub\n")
    return folder


def median_seconds(work: Callable[[], object], before: Callable[[], object] = list) -> float:
    times = []
    for _ in range(6):
        before()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def moving(server: Server) -> float:
    names = ["hub", "centre"]

    def move() -> None:
        reply = server.post(f"/api/move/{names[0]}", {"to": names[1]})
        if len(reply.get("changed", [])) != BACKLINKS:
            raise SystemExit(f"the move went wrong: {reply}")
        names.reverse()

    return median_seconds(move)


def queries_and_moves(bench: Bench) -> Iterator[Figure]:
    folder = vault(bench, NOTES)
    with servers.moonfence(bench, folder) as server:

        def query() -> float:
            return median_seconds(lambda: server.send(OPEN_TASKS))

        def ripgrep() -> None:
            with servers.on_server_core():
                command = ["rg", "--no-ignore", "--line-number", r"^\s*- \[ \] ", str(folder)]
                subprocess.run(command, stdout=subprocess.PIPE, check=True)

        def poke() -> None:
            tick = {"path": "tasks.tasks[0].text", "value": f"Task {time.time_ns()}"}
            if "etag" not in server.post("/api/poke/area-0/note-0", tick):
                raise SystemExit("the poke failed")

        # A server with one note has all that isn't the index, and a count has no large result.
        count = Request("/api/query?sql=select+sum(broken)+from+graph.links")
        with servers.moonfence(bench, vault(bench, 1)) as empty:
            empty.send(count)
            server.send(count)
            index = server.own_memory_mb() - empty.own_memory_mb()
        size = sum(file.stat().st_size for file in folder.rglob("*.md")) / 1e6
        title = f"The index of {NOTES:,} notes, to their size"
        yield Figure(title, index / size, f"{index:.1f} and {size:.1f} MB", at_most=1)

        if len(json.loads(server.send(OPEN_TASKS))["rows"]) != 3 * NOTES // len(STATUSES):
            raise SystemExit("the query missed some tasks")
        pair = bench.pair(lambda: median_seconds(ripgrep), query)
        title = "Speed of a query for the open tasks of one status, to ripgrep finding open tasks"
        yield Figure(title, pair.ratio, pair.times(), at_least=3)

        pair = bench.pair(query, lambda: median_seconds(lambda: server.send(OPEN_TASKS), poke))
        title = "Speed of that query right after a poke, to before it"
        yield Figure(title, pair.ratio, pair.times(), at_least=0.5)

        with servers.moonfence(bench, vault(bench, FEW_NOTES)) as small:
            pair = bench.pair(lambda: moving(small), lambda: moving(server))
        title = f"Speed of a move with {BACKLINKS} backlinks, to that among {FEW_NOTES} notes"
        yield Figure(title, pair.ratio, pair.times(), at_least=0.5)
