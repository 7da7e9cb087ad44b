"""Replies that are written in parts: one very large, and many slow ones at once."""

import http.client
import os
import selectors
import socket
import threading
import time
from collections.abc import Iterator

import servers
from bench import Bench, Figure, fence
from servers import Request, Server
from work import GREETING, call

GIGABYTE, MEGABYTE = 1 << 30, 1 << 20
STREAMS, INTERVAL = 200, 0.1

# Each event says when it was due, so that a fence that wakes late counts too.
TICKS = f"""local due = time.now().unix
while true do
  due = due + {INTERVAL}
  time.sleep(math.max(0, due - time.now().unix))
  reply.write(("data: %.6f\\n\\n"):format(due))
end"""


def route(path: str, code: str) -> str:
    return f"---\nroute: GET {path}\n---\n" + fence(code, "lua[timeout=10m]")


def download(server: Server, size: int, pause: float = 0) -> float:
    """Reads this much of `/relay`, with a pause after each megabyte. Gives bytes a second."""
    link, buffer = http.client.HTTPConnection("127.0.0.1", server.port), bytearray(MEGABYTE)
    start, left = time.perf_counter(), size
    link.request("GET", "/relay")
    with link.getresponse() as reply:
        while left > 0:
            if not (count := reply.readinto(buffer)):
                raise SystemExit("the relayed reply ended early")
            left -= count
            if pause:
                time.sleep(pause)
    link.close()
    return size / (time.perf_counter() - start)


def relay(bench: Bench) -> Iterator[Figure]:
    file = bench.scratch / "gigabyte"
    with file.open("wb") as sparse:
        sparse.truncate(GIGABYTE)
    blanks: dict[str, object] = {"FILE": file, "SOURCE": 1}
    with servers.configured_nginx(bench, "relay.conf", servers.LOAD_CORE, blanks) as source:
        url = f"http://127.0.0.1:{source.port}/file"
        code = f"""local answer = http.get("{url}", {{ stream = true }})
for chunk in answer.chunks() do reply.write(chunk) end"""
        folder = bench.folder("relay", {"relay": route("/relay", code)})
        blanks["SOURCE"] = source.port
        with (
            servers.moonfence(bench, folder) as own,
            servers.configured_nginx(bench, "relay.conf", servers.SERVER_CORE, blanks) as nginx,
        ):
            download(own, 16 * MEGABYTE)
            before = own.own_memory_mb(peak=True)
            pair = bench.pair(lambda: download(own, GIGABYTE), lambda: download(nginx, GIGABYTE))
            rates = f"{pair.first / MEGABYTE:,.0f} and {pair.second / MEGABYTE:,.0f} MB a second"
            yield Figure("Relaying 1 GB, to nginx's `proxy_pass`", pair.ratio, rates, at_least=0.5)
            download(own, 100 * MEGABYTE, pause=0.02)
            after = own.own_memory_mb(peak=True)
            measure = "The rise in peak memory over that, and with a slow reader"
            yield Figure(measure, after - before, f"{before:.1f} to {after:.1f}", " MB", at_most=10)


def read_events(port: int, stop: threading.Event, delays: list[float]) -> None:
    """Keeps all the streams open, and notes how late each event comes."""
    # This binds only the calling thread.
    os.sched_setaffinity(0, {servers.LOAD_CORE})
    with selectors.DefaultSelector() as selector:
        for _ in range(STREAMS):
            link = socket.create_connection(("127.0.0.1", port))
            link.sendall(Request("/ticks").to_bytes(port))
            selector.register(link, selectors.EVENT_READ, link)
        while not stop.is_set():
            for key, _ in selector.select(INTERVAL):
                if not (received := key.data.recv(4096)):
                    delays.append(float("inf"))
                    stop.set()
                events = received.split(b"data: ")[1:]
                delays.extend(time.time() - float(event.split()[0]) for event in events)
        for key in list(selector.get_map().values()):
            key.data.close()


def many_at_once(bench: Bench) -> Iterator[Figure]:
    small, delays = [call("small", GREETING)], list[float]()
    with servers.moonfence(bench, bench.folder("ticks", {"ticks": route("/ticks", TICKS)})) as own:

        def beside_streams() -> float:
            stop, enough = threading.Event(), len(delays) + 2 * STREAMS
            reader = threading.Thread(target=read_events, args=(own.port, stop, delays))
            reader.start()
            try:
                while len(delays) < enough and reader.is_alive():
                    time.sleep(INTERVAL)
                return own.rate(small, bench.seconds)
            finally:
                stop.set()
                reader.join()
                # Each fence ends at its next write.
                time.sleep(2 * INTERVAL)

        pair = bench.pair(beside_streams, lambda: own.rate(small, bench.seconds))
    title = f"{STREAMS} streams with an event every 100 ms"
    source = f"{len(delays):,} events"
    yield Figure(f"{title}: the latest event", max(delays) * 1000, source, " ms", at_most=50)
    yield Figure(f"{title}: `small` beside them, to alone", pair.ratio, pair.rates(), at_least=0.8)
