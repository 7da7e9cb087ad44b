"""Times a fleet on loopback: two workers against one, and the cost of a job.

nats-server must be installed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

WAIT_SECONDS = 0.2
WORKER_FORKS = 8
TOOLS = {"wait": f"```sh\nsleep {WAIT_SECONDS}\n```", "nothing": "```lua\nresult = 1\n```"}


@contextmanager
def running(command: list[str], marker: str) -> Iterator[str]:
    """Starts a program, and yields the rest of the first line of its log that has the marker."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as process:
        try:
            while True:
                text = Path(log.name).read_text()
                rest = text.partition(marker)[2]
                if "\n" in rest:
                    break
                if process.poll() is not None:
                    sys.exit(f"{command[0]} ended: {text}")
                time.sleep(0.01)
            yield rest.splitlines()[0]
        finally:
            process.terminate()


@dataclass
class Fleet:
    binary: str
    folder: Path
    broker: str
    rounds: int

    def seconds(self, tool: str, jobs: int, workers: int, forks: int) -> float:
        """The median time of a whole `apply`. With no workers, it runs the jobs itself."""
        location = "bench" if workers else "automation-service"
        step = {"tool": tool, "execution": {"execution_location": location}}
        plan = json.dumps({"steps": [{"id": f"s{at}", **step} for at in range(jobs)]})
        worker = [self.binary, "worker", "--nats", self.broker, "--location", location]
        apply = [self.binary, "apply", "-", "--nats", self.broker, "--forks", str(forks)]
        apply += ["--nodes", str(self.folder / "nodes")]
        times = []
        with ExitStack() as stack:
            for _ in range(workers):
                stack.enter_context(running([*worker, f"--forks={WORKER_FORKS}"], "working for"))
            for _ in range(self.rounds):
                start = time.perf_counter()
                subprocess.run(apply, input=plan.encode(), stdout=subprocess.DEVNULL, check=True)
                times.append(time.perf_counter() - start)
        return statistics.median(times)


def report(fleet: Fleet, waiting: int, empty: int) -> None:
    one, two = (fleet.seconds("wait", waiting, workers, 64) for workers in (1, 2))
    print(f"{waiting} jobs that wait {WAIT_SECONDS} s, {WORKER_FORKS} at a time on each worker:")
    print(f"  one worker {one:.2f} s, two workers {two:.2f} s: {one / two:.2f} times as fast")
    print(f"{empty} jobs that do nothing, with no journal, in ms per job:")
    for forks in (1, 16):
        there, here = (fleet.seconds("nothing", empty, n, forks) * 1000 / empty for n in (1, 0))
        print(f"  --forks {forks}: {there:.3f} through the broker, {here:.3f} without it")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--waiting", type=int, default=160, help="how many jobs that wait")
    parser.add_argument("--empty", type=int, default=2000, help="how many jobs that do nothing")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    server = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin")
    if server is None:
        sys.exit("install nats-server")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "nodes").mkdir()
        for slug, fence in TOOLS.items():
            (folder / "nodes" / f"{slug}.md").write_text(f"## fetch\n{fence}\n")
        broker = [server, "-js", "-sd", str(folder / "store"), "-a", "127.0.0.1", "-p", "-1"]
        with running(broker, "Listening for client connections on ") as address:
            fleet = Fleet(arguments.binary, folder, address, arguments.rounds)
            report(fleet, arguments.waiting, arguments.empty)


if __name__ == "__main__":
    main()
