"""What every section uses: the settings, and figures with their targets."""

import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Figure:
    measure: str
    result: float
    # The rest of its row in the table.
    source: str
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None
    # False if another figure's row shows it.
    has_row: bool = True

    def is_met(self) -> bool:
        high_enough = self.at_least is None or self.result >= self.at_least
        return high_enough and (self.at_most is None or self.result <= self.at_most)

    def row(self) -> str:
        return f"| {self.measure} | {self.result:.2f}{self.unit} | {self.source} |"

    def miss(self) -> str:
        bounds = [("at least", self.at_least), ("at most", self.at_most)]
        target = " and ".join(f"{words} {bound:g}" for words, bound in bounds if bound is not None)
        return f"{self.measure} is {self.result:.3f}{self.unit}, and should be {target}"


@dataclass
class Pair:
    """Two timings taken turn about: the median of each, and the median of their ratios."""

    first: float
    second: float
    ratio: float

    @staticmethod
    def of(rounds: Sequence[tuple[float, float]]) -> "Pair":
        return Pair(
            statistics.median(first for first, _ in rounds),
            statistics.median(second for _, second in rounds),
            statistics.median(first / second for first, second in rounds),
        )

    def rates(self) -> str:
        return f"{self.first:,.0f} and {self.second:,.0f} a second"

    def times(self) -> str:
        return f"{self.first * 1000:,.4g} and {self.second * 1000:,.4g} ms"


@dataclass
class Bench:
    binary: Path
    nodes: Path
    scratch: Path
    rounds: int
    seconds: int
    rest: int
    # Requests a second, by kind of work and then by server.
    mix_rates: dict[str, dict[str, float]] = field(default_factory=dict)

    def pair(self, first: Callable[[], float], second: Callable[[], float]) -> Pair:
        return Pair.of([(first(), second()) for _ in range(self.rounds)])

    def folder(self, name: str, texts: dict[str, str]) -> Path:
        """A copy of the benchmark's nodes, with these others beside them."""
        folder = self.scratch / name
        if not folder.exists():
            shutil.copytree(self.nodes, folder, copy_function=shutil.copyfile)
            folder.chmod(0o755)
            for slug, text in texts.items():
                (folder / f"{slug}.md").write_text(text)
        return folder

    def folder_of(self, count: int) -> Path:
        """A folder with this many copies of `small`, named n0, n1 and so on."""
        small = (self.nodes / "small.md").read_text()
        return self.folder(f"{count}-nodes", {f"n{number}": small for number in range(count)})

    def json(self, *arguments: str) -> Any:
        command = [str(self.binary), *arguments, "--nodes", str(self.nodes), "--format", "json"]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def time_command(command: Sequence[str | Path], runs: int) -> float:
    """The median time of a whole process, in seconds."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def fence(code: str, info: str = "lua") -> str:
    return f"## fetch\n```{info}\n{code}\n```\n"
