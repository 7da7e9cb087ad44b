"""Starts a server on one core, and loads it with wrk from another."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import prepare
from bench import Bench

HERE = Path(__file__).resolve().parent
SERVER_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
STARTING_TIME = 20

# A request's path and JSON body.
Request = tuple[str, dict[str, Any]]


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

    def post(self, path: str, body: dict[str, Any]) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as link:
            link.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
            return json.load(link.getresponse())

    def load(self, requests: list[Request], seconds: int, connections: int = 32) -> Load:
        """Sends the requests in turn, round and round."""
        listing = prepare.WORK / f"requests-{self.port}-{connections}"
        listing.write_text("".join(f"{path} {json.dumps(body)}\n" for path, body in requests))
        command = ["taskset", "-c", str(LOAD_CORE), "wrk", "-t1", f"-c{connections}"]
        command += [f"-d{seconds}s", "--timeout", "30s", "-s", str(HERE / "requests.lua")]
        command += [f"http://127.0.0.1:{self.port}", "--", str(listing)]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        listing.unlink()
        return Load(**json.loads(printed.splitlines()[-1]))

    def rate(self, requests: list[Request], seconds: int, connections: int = 32) -> float:
        load = self.load(requests, seconds, connections)
        if load.failures or load.broken_connections:
            raise SystemExit(f"requests to {requests[0][0]} failed: {load}")
        return load.requests / load.seconds

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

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
def running(command: list[str | Path], port: int) -> Iterator[Server]:
    start = time.perf_counter()
    pinned: list[str | Path] = ["taskset", "-c", str(SERVER_CORE), *command]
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


def moonfence(bench: Bench, nodes: Path) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    command: list[str | Path] = [bench.binary, "serve", "--nodes", nodes, "--threads", "1"]
    command += ["--listen", f"127.0.0.1:{port}", "--python", prepare.fastapi_python()]
    return running(command, port)


def nginx(bench: Bench) -> contextlib.AbstractContextManager[Server]:
    port, config = free_port(), bench.scratch / "nginx.conf"
    template = (HERE / "peers" / "nginx.conf").read_text()
    config.write_text(template.replace("@PORT@", str(port)).replace("@PEERS@", str(HERE / "peers")))
    return running(["/usr/sbin/nginx", "-p", bench.scratch, "-c", config], port)


def fastapi() -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    command: list[str | Path] = [prepare.fastapi_python(), "-B", "-m", "uvicorn", "application:app"]
    command += ["--app-dir", HERE / "peers", "--port", str(port), "--log-level", "error"]
    return running([*command, "--no-access-log"], port)
