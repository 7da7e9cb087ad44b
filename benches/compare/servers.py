"""Starts a server on one core, and loads it with wrk from another."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import prepare
from bench import Bench

HERE = Path(__file__).resolve().parent
PEERS = HERE / "peers"
SERVER_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
STARTING_TIME = 20


@dataclass
class Request:
    """A POST of JSON, or without a body a GET."""

    path: str
    body: dict[str, Any] | None = None
    headers: dict[str, str] = field(default_factory=dict)

    def to_bytes(self, port: int) -> bytes:
        method, body = ("GET", "") if self.body is None else ("POST", json.dumps(self.body))
        headers = {"Host": f"127.0.0.1:{port}", **self.headers}
        if body:
            headers |= {"Content-Type": "application/json", "Content-Length": str(len(body))}
        lines = [f"{name}: {value}" for name, value in headers.items()]
        return "\r\n".join([f"{method} {self.path} HTTP/1.1", *lines, "", body]).encode()


@dataclass
class Load:
    """What wrk saw."""

    requests: int
    seconds: float
    failures: int
    broken_connections: int
    p99_ms: float


@dataclass
class Server:
    port: int
    pid: int
    start_up_seconds: float

    def send(self, request: Request) -> str:
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as link:
            link.sendall(request.to_bytes(self.port))
            with http.client.HTTPResponse(link) as reply:
                reply.begin()
                return reply.read().decode()

    def post(self, path: str, body: dict[str, Any]) -> Any:
        return json.loads(self.send(Request(path, body)))

    def load(self, requests: list[Request], seconds: int, connections: int = 32) -> Load:
        """Sends the requests in turn, round and round."""
        listing = prepare.WORK / f"requests-{self.port}-{connections}"
        listing.write_bytes(b"\0".join(request.to_bytes(self.port) for request in requests))
        command = ["taskset", "-c", str(LOAD_CORE), "wrk", "-t1", f"-c{connections}"]
        command += [f"-d{seconds}s", "--timeout", "30s", "-s", str(HERE / "requests.lua")]
        command += [f"http://127.0.0.1:{self.port}", "--", str(listing)]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        listing.unlink()
        return Load(**json.loads(printed.splitlines()[-1]))

    def rate(self, requests: list[Request], seconds: int, connections: int = 32) -> float:
        load = self.load(requests, seconds, connections)
        if load.failures or load.broken_connections:
            raise SystemExit(f"requests to {requests[0].path} failed: {load}")
        return load.requests / load.seconds

    def own_memory_mb(self, *, peak: bool = False) -> float:
        """Leaves out mapped pages of the binary and its libraries, which the system can drop."""
        status = Path(f"/proc/{self.pid}/status").read_text()

        def megabytes(field: str) -> float:
            return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6

        own = megabytes("RssAnon")
        return max(own, megabytes("VmHWM") - megabytes("RssFile")) if peak else own

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def holdings(self) -> dict[str, int]:
        """The least of several looks, since a thread that scans for schedules comes and goes."""
        looks = []
        for _ in range(12):
            looks.append(self.holdings_now())
            time.sleep(0.25)
        return {kind: min(look[kind] for look in looks) for kind in looks[0]}

    def holdings_now(self) -> dict[str, int]:
        children = subprocess.run(
            ["pgrep", "-P", str(self.pid)], stdout=subprocess.PIPE, check=False
        )
        return {
            "threads": len(os.listdir(f"/proc/{self.pid}/task")),
            "descriptors": len(os.listdir(f"/proc/{self.pid}/fd")),
            "children": len(children.stdout.split()),
        }


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(command: list[str | Path], port: int, core: int = SERVER_CORE) -> Iterator[Server]:
    start = time.perf_counter()
    pinned: list[str | Path] = ["taskset", "-c", str(core), *command]
    with subprocess.Popen(pinned, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None or time.perf_counter() - start > STARTING_TIME:
                    raise SystemExit(f"this did not start: {command}")
                time.sleep(0.0002)
            yield Server(port, process.pid, time.perf_counter() - start)
        finally:
            process.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def on_server_core() -> Iterator[None]:
    """Runs this process where servers run. A disk answers sooner on the core that it interrupts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {SERVER_CORE})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def moonfence(
    bench: Bench, nodes: Path, *flags: str | Path
) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    command: list[str | Path] = [bench.binary, "serve", "--nodes", nodes, "--threads", "1"]
    command += ["--listen", f"127.0.0.1:{port}", "--python", prepare.python(), *flags]
    return running(command, port)


def carrier(bench: Bench) -> contextlib.AbstractContextManager[Server]:
    """The server that `proxy` asks. It shares wrk's core."""
    return configured_nginx(bench, "carrier.conf", LOAD_CORE, {})


def nginx(bench: Bench, carrier: Server) -> contextlib.AbstractContextManager[Server]:
    blanks = {"PEERS": PEERS, "NODES": bench.nodes, "CARRIER": carrier.port}
    return configured_nginx(bench, "nginx.conf", SERVER_CORE, blanks)


def configured_nginx(
    bench: Bench, name: str, core: int, blanks: dict[str, object]
) -> contextlib.AbstractContextManager[Server]:
    port, config = free_port(), (PEERS / name).read_text()
    for blank, value in (blanks | {"PORT": port}).items():
        config = config.replace(f"@{blank}@", str(value))
    (bench.scratch / name).write_text(config)
    return running(["/usr/sbin/nginx", "-p", bench.scratch, "-c", bench.scratch / name], port, core)


def bun() -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    variables = ["NODE_ENV=production", "DO_NOT_TRACK=1", "no_proxy=127.0.0.1", f"PORT={port}"]
    return running(["env", *variables, prepare.bun(), "--no-install", PEERS / "bun.js"], port)


def fastapi() -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    command: list[str | Path] = [prepare.python(), "-B", "-m", "uvicorn", "on_fastapi:app"]
    command += ["--app-dir", PEERS, "--port", str(port), "--log-level", "error"]
    return running([*command, "--no-access-log"], port)


def granian() -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    command: list[str | Path] = [prepare.python(), "-B", "-m", "granian", "on_granian:app"]
    command += ["--working-dir", PEERS, "--port", str(port)]
    return running([*command, "--interface", "asginl", "--loop", "uvloop"], port)
