"""Tools through MCP, one call at a time: beside the plain routes, and beside the Python SDK."""

import contextlib
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import long_notes
import prepare
import servers
import work
from bench import Bench, Figure
from servers import Request, Server

REVISION = "2025-11-25"
HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": REVISION}
ALL_TOOLS = ["--mcp-tools", "nodes,read,write"]
SDK = servers.PEERS / "on_mcp_sdk.py"


@dataclass
class Job:
    title: str
    tool: str
    arguments: dict[str, Any]
    # The same work without MCP, and what the replies of both hold.
    route: Request
    expected: str

    def message(self) -> dict[str, Any]:
        params = {"name": self.tool, "arguments": self.arguments}
        return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def calls() -> list[Job]:
    def job(title: str, slug: str, params: dict[str, Any], expected: str) -> Job:
        return Job(title, slug, params, work.call(slug, params), expected)

    return [
        job("A small call", "small", work.GREETING, "Hello, edge"),
        job("A call that gives 10,000 rows", "rows", {"count": 10_000}, "item10000"),
    ]


def on_notes() -> Iterator[Job]:
    poke = {"path": "day-3.rows[0].Knots", "operation": "increment", "value": 1}
    for slug in ("short", "long"):
        route = Request(f"/api/peek/{slug}?path=content")
        yield Job(f"A peek of a {slug} note", "moonfence_peek", {"slug": slug}, route, "Day 9")
        route, arguments = Request(f"/api/poke/{slug}", poke), {"slug": slug, **poke}
        yield Job(f"A poke in a {slug} note", "moonfence_poke", arguments, route, "etag")
    for title, word in (("one note", "Narvik"), ("2,000 notes", "lantern")):
        route = Request(f"/api/find?q={word}")
        yield Job(f"A `find` that matches {title}", "moonfence_find", {"q": word}, route, word)


def folder(bench: Bench) -> Path:
    notes = {f"n{number}": long_notes.logbook(3) for number in range(2000)}
    ends = {"short": long_notes.logbook(10, "Narvik"), "long": long_notes.logbook(2000)}
    return bench.folder("for-agents", notes | ends)


@contextlib.contextmanager
def over_stdio(bench: Bench, command: list[str | Path]) -> Iterator[Callable[[Job], float]]:
    """Starts a server, and gives the function that times a job on it."""
    pinned: list[str | Path] = ["taskset", "-c", str(servers.SERVER_CORE), *command]
    with subprocess.Popen(pinned, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        requests, replies = process.stdin, process.stdout

        def send(message: dict[str, Any]) -> None:
            requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            requests.flush()

        def seconds_each(job: Job) -> float:
            send(job.message())
            if job.expected.encode() not in replies.readline():
                raise SystemExit(f"the reply of `{job.tool}` lacks `{job.expected}`")
            start, count = time.perf_counter(), 0
            while time.perf_counter() < start + bench.seconds:
                send(job.message())
                replies.readline()
                count += 1
            return (time.perf_counter() - start) / count

        client = {"capabilities": {}, "clientInfo": {"name": "compare", "version": "1"}}
        send({"id": 0, "method": "initialize", "params": {"protocolVersion": REVISION, **client}})
        replies.readline()
        send({"method": "notifications/initialized"})
        yield seconds_each


def over_http(bench: Bench, server: Server, job: Job) -> float:
    request = Request("/mcp", job.message(), HEADERS)
    return long_notes.seconds_each(bench, server, request, job.expected)


def beside_routes(bench: Bench) -> Iterator[Figure]:
    nodes = folder(bench)
    with (
        servers.moonfence(bench, nodes, *ALL_TOOLS) as server,
        over_stdio(bench, [bench.binary, "mcp", "--nodes", nodes, *ALL_TOOLS]) as stdio,
    ):

        def compare(job: Job) -> Iterator[Figure]:
            def plain() -> float:
                return long_notes.seconds_each(bench, server, job.route, job.expected)

            for way, pair in (
                ("HTTP", bench.pair(lambda: over_http(bench, server, job), plain)),
                ("stdio", bench.pair(lambda: stdio(job), plain)),
            ):
                title = f"{job.title} through MCP over {way}, to its route: time"
                # A tool's reply holds its data twice, and once of those is escaped twice.
                yield Figure(title, pair.ratio, pair.times(), at_most=5)

        for job in (*calls(), *on_notes()):
            yield from compare(job)


def beside_sdk(bench: Bench) -> Iterator[Figure]:
    port = servers.free_port()
    with (
        servers.moonfence(bench, bench.nodes) as server,
        servers.running([prepare.python(), "-B", SDK, str(port)], port) as sdk,
        over_stdio(bench, [bench.binary, "mcp", "--nodes", bench.nodes]) as stdio,
        over_stdio(bench, [prepare.python(), "-B", SDK]) as sdk_stdio,
    ):

        def compare(job: Job) -> Iterator[Figure]:
            on_http = bench.pair(
                lambda: over_http(bench, sdk, job), lambda: over_http(bench, server, job)
            )
            on_stdio = bench.pair(lambda: sdk_stdio(job), lambda: stdio(job))
            for way, pair in (("HTTP", on_http), ("stdio", on_stdio)):
                title = f"{job.title} over {way}, to the Python MCP SDK: speed"
                yield Figure(title, pair.ratio, pair.times(), at_least=1)

        for job in calls():
            yield from compare(job)
