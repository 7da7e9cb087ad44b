"""What 500 readers of `/api/watch` cost, and how soon a change reaches them."""

import contextlib
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import servers
from bench import Bench, Figure
from servers import Request, Server
from work import SMALL

WATCHERS = 500
CHANGES_PER_SECOND = 2


def read_until(link: socket.socket, marker: bytes) -> None:
    received = b""
    while marker not in received:
        if not (piece := link.recv(65536)):
            raise SystemExit("a watcher was cut off")
        received += piece


@contextlib.contextmanager
def watching(server: Server) -> Iterator[list[socket.socket]]:
    with contextlib.ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        links = [
            stack.enter_context(socket.create_connection(address, 30)) for _ in range(WATCHERS)
        ]
        for link in links:
            link.sendall(Request("/api/watch").to_bytes(server.port))
            read_until(link, b"id: 0")
        yield links


def many_watchers(bench: Bench) -> Iterator[Figure]:
    folder = bench.folder("watched", {"reading": "## config\n```yaml\ncount: 0\n```\n"})
    increment = {"path": "config.count", "operation": "increment", "value": 1}

    def rate_beside_changes(server: Server) -> float:
        with ThreadPoolExecutor(1) as pool:
            rate = pool.submit(server.rate, [SMALL], bench.seconds)
            while not rate.done():
                server.post("/api/poke/reading", increment)
                time.sleep(1 / CHANGES_PER_SECOND)
        return rate.result()

    with (
        servers.moonfence(bench, folder) as watched,
        servers.moonfence(bench, folder) as unwatched,
        watching(watched) as links,
    ):

        def time_to_reach_all(slug: str, change: Callable[[], object]) -> float:
            start = time.perf_counter()
            change()
            for link in links:
                read_until(link, f'"slug":"{slug}"'.encode())
            return (time.perf_counter() - start) * 1000

        def poke(number: int) -> float:
            slug, fields = f"poked{number}", {"path": "notes", "value": "New.", "create": True}
            return time_to_reach_all(slug, lambda: watched.post(f"/api/poke/{slug}", fields))

        def edit(number: int) -> float:
            slug = f"edited{number}"
            return time_to_reach_all(slug, lambda: (folder / f"{slug}.md").write_text("New.\n"))

        pair = bench.pair(
            lambda: rate_beside_changes(watched), lambda: rate_beside_changes(unwatched)
        )
        measure = f"`small` with {WATCHERS} watchers and {CHANGES_PER_SECOND} changes a second"
        yield Figure(f"{measure}, to none watching", pair.ratio, pair.rates(), at_least=0.9)
        for what, timed in [("A poke", poke), ("An edit from outside", edit)]:
            times = [timed(number) for number in range(bench.rounds)]
            source = f"the slowest of {len(times)}; median {statistics.median(times):.0f} ms"
            yield Figure(f"{what} reaching them all", max(times), source, " ms", at_most=1000)
