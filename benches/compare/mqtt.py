"""A node that records MQTT messages, beside `mosquitto_sub`; and the memory of a whole box."""

import contextlib
import functools
import socket
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import servers
from bench import Bench, Figure, fence
from servers import Request, Server
from watchers import read_until

RECORDER = "---\nsubscribe: sensors/+/temp\n---\n" + fence(
    "result = tonumber(context.message.payload) db.record(context.message.topic, result)"
)
OTHER_WRITES = {
    "db.set": "db.set(context.message.topic, context.message.payload)",
    "db.sql": "db.sql('CREATE TABLE IF NOT EXISTS readings (celsius);"
    " INSERT INTO readings VALUES (?)', {context.message.payload})",
}
TOPIC = "sensors/cellar/temp"
MESSAGES = 20_000
PATIENCE = 120


def mosquitto(bench: Bench) -> contextlib.AbstractContextManager[Server]:
    """With its defaults, except that it drops nothing for a subscriber that is behind."""
    port, config = servers.free_port(), bench.scratch / "mosquitto.conf"
    config.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n")
    return servers.running(["/usr/sbin/mosquitto", "-c", config], port, servers.LOAD_CORE)


def client(program: str, broker: Server, core: int) -> list[str]:
    address = ["-h", "127.0.0.1", "-p", str(broker.port)]
    return ["taskset", "-c", str(core), program, *address, "-q", "1", "-t", TOPIC]


def metric(server: Server, start: str) -> int:
    lines = server.send(Request("/metrics")).splitlines()
    return sum(int(line.split()[-1]) for line in lines if line.startswith(start))


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("waited in vain for the broker or its messages")
        time.sleep(0.02)


@contextlib.contextmanager
def subscribed(bench: Bench, folder: Path, broker: Server) -> Iterator[Server]:
    with servers.moonfence(bench, folder, "--mqtt", f"mqtt://127.0.0.1:{broker.port}") as server:
        wait_until(lambda: metric(server, "moonfence_mqtt_connected") == 1)
        yield server


def rate_of_arrival(broker: Server, await_all: Callable[[], object]) -> float:
    command = [*client("mosquitto_pub", broker, servers.LOAD_CORE), "-l"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as publisher:
        assert publisher.stdin
        # The clients connect before the clock starts.
        time.sleep(0.5)
        start = time.perf_counter()
        publisher.stdin.write(b"21.5\n" * MESSAGES)
        publisher.stdin.close()
        await_all()
        return MESSAGES / (time.perf_counter() - start)


def recording_rate(server: Server, broker: Server) -> float:
    calls = 'moonfence_calls_total{node="recorder"'
    goal = metric(server, calls) + MESSAGES
    return rate_of_arrival(broker, lambda: wait_until(lambda: metric(server, calls) >= goal))


def listening_rate(broker: Server) -> float:
    command = client("mosquitto_sub", broker, servers.SERVER_CORE)
    command += ["-C", str(MESSAGES), "-W", str(PATIENCE)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as listener:
        rate = rate_of_arrival(broker, listener.wait)
    if listener.returncode:
        raise SystemExit("mosquitto_sub missed messages")
    return rate


def check_points(folder: Path, expected: int) -> None:
    query = "SELECT count(*) FROM moonfence_points JOIN moonfence_series ON id = series"
    with contextlib.closing(sqlite3.connect(folder / ".moonfence" / "data.db")) as file:
        (points,) = file.execute(f"{query} WHERE name = ?", [TOPIC]).fetchone()
    if points != expected:
        raise SystemExit(f"{points} points were recorded for {expected} messages")


def messages(bench: Bench) -> Iterator[Figure]:
    folder = bench.folder("mqtt", {"recorder": RECORDER})
    with (
        mosquitto(bench) as broker,
        mosquitto(bench) as other_broker,
        subscribed(bench, folder, broker) as server,
    ):
        pair = bench.pair(
            lambda: recording_rate(server, broker), lambda: listening_rate(other_broker)
        )
        check_points(folder, bench.rounds * MESSAGES)
        measure = "Recording each QoS 1 message, to `mosquitto_sub` receiving it"
        yield Figure(measure, pair.ratio, pair.rates(), at_least=0.6)

        before, floods = server.own_memory_mb(peak=True), 2 * bench.rounds
        for _ in range(floods):
            recording_rate(server, broker)
        after = server.own_memory_mb(peak=True)
        measure = f"Peak memory after {floods * MESSAGES:,} more messages, to before them"
        yield Figure(measure, after / before, f"{after:.1f} and {before:.1f} MB", at_most=1.1)


def other_writes(bench: Bench) -> Iterator[Figure]:
    for function, code in OTHER_WRITES.items():
        node = "---\nsubscribe: sensors/+/temp\n---\n" + fence(f"{code} result = true")
        folder = bench.folder(f"mqtt-{function}", {"recorder": node})
        with (
            mosquitto(bench) as broker,
            mosquitto(bench) as other_broker,
            subscribed(bench, folder, broker) as server,
        ):
            pair = bench.pair(
                functools.partial(recording_rate, server, broker),
                functools.partial(listening_rate, other_broker),
            )
        measure = f"`{function}` for each QoS 1 message, to `mosquitto_sub` receiving it"
        yield Figure(measure, pair.ratio, pair.rates(), at_least=0.5)


def whole_box(bench: Bench) -> Iterator[Figure]:
    """The starter nodes with their schedules, a subscriber, and a page that follows them."""
    folder = bench.scratch / "box"
    subprocess.run([bench.binary, "init", "--nodes", folder], capture_output=True, check=True)
    (folder / "recorder.md").write_text(RECORDER)
    with (
        mosquitto(bench) as broker,
        subscribed(bench, folder, broker) as server,
        socket.create_connection(("127.0.0.1", server.port), 30) as page,
    ):
        page.sendall(Request("/api/watch").to_bytes(server.port))
        read_until(page, b"id: ")
        wait_until(lambda: metric(server, 'moonfence_calls_total{node="sensor"') > 0)
        recording_rate(server, broker)
        for _ in range(100):
            if "<svg" not in server.send(Request("/view/dashboard")):
                raise SystemExit("the dashboard has no chart")
        check_points(folder, MESSAGES)
        source = f"after {MESSAGES:,} messages and 100 views of the dashboard"
        measure = "Own memory of a whole box, at its peak"
        yield Figure(measure, server.own_memory_mb(peak=True), source, " MB", at_most=12)
