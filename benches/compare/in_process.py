"""Figures that need no server."""

import re
import subprocess
import sys
from collections.abc import Iterator

from bench import Bench, Figure, Pair, time_command


def calls(bench: Bench) -> Iterator[Figure]:
    def rate(node: str, callers: int = 1) -> float:
        load = ["--duration", f"{bench.seconds}s", "--concurrency", str(callers)]
        return float(bench.json("bench", node, *load)["nodes"][0]["calls_per_second"])

    table = bench.pair(lambda: 1 / rate("table"), lambda: 1 / rate("rows"))
    yield Figure("Time of `table` to `rows`, in process", table.ratio, table.times(), at_most=2)

    cpu = bench.pair(lambda: 1 / rate("cpu"), lambda: plain_lua_seconds(bench))
    yield Figure("Time of `cpu` to the `lua5.4` program", cpu.ratio, cpu.times(), at_most=1.1)

    def on_two_threads(node: str) -> Pair:
        return bench.pair(lambda: rate(node, 2), lambda: rate(node))

    for node in ("small", "rows"):
        pair = on_two_threads(node)
        yield Figure(f"`{node}` on two threads to one", pair.ratio, pair.rates(), at_least=1.8)


def plain_lua_seconds(bench: Bench) -> float:
    """The time of the `cpu` node's own code under `lua5.4`, without the program's start."""
    code = re.findall(r"```lua.*?\n(.*?)```", (bench.nodes / "cpu.md").read_text(), re.DOTALL)[0]
    runs = 50
    script = f"""
        config = {{ n = {bench.json("peek", "cpu:config.n")["value"]} }}
        local function fence() {code} end
        local start = os.clock()
        for _ = 1, {runs} do fence() end
        print(result, (os.clock() - start) / {runs})
    """
    printed = subprocess.run(["lua5.4", "-e", script], stdout=subprocess.PIPE, check=True).stdout
    result, seconds = printed.split()
    if int(result) != bench.json("call", "cpu")["data"]:
        raise SystemExit("lua5.4 gives another result for `cpu`")
    return float(seconds)


def start_up(bench: Bench) -> Iterator[Figure]:
    folder = bench.folder_of(10_000)
    pair = bench.pair(
        lambda: time_command([bench.binary, "call", "small", "--nodes", folder], 40),
        lambda: time_command([sys.executable, "-c", "pass"], 40),
    )
    measure = "`moonfence call small` among 10,000 nodes, to `python3 -c pass`"
    yield Figure(measure, pair.ratio, pair.times(), at_most=0.5)


def long_documents(bench: Bench) -> Iterator[Figure]:
    def document(sections: int) -> str:
        keys = "".join(f"key{number}: {number}  # a note\n" for number in range(sections))
        section = "## Part {0}\nIt is ${{:config.key{0}}}, see [[small]].\n```json\n[{0}]\n```\n"
        return f"## config\n```yaml\n{keys}```\n" + "".join(map(section.format, range(sections)))

    folder = bench.folder("documents", {"long": document(40_000), "short": document(4_000)})

    def growth(command: str) -> Pair:
        def seconds(slug: str) -> float:
            return time_command([bench.binary, *command.format(slug).split(), "--nodes", folder], 3)

        return bench.pair(lambda: seconds("long"), lambda: seconds("short"))

    for work, command in [
        ("parse", "peek {}:config.key1"),
        ("poke", "poke {}:config.key1 1 --op increment"),
        ("render", "render {}"),
    ]:
        pair = growth(command)
        # A fifth over ten, for the processor caches that the long one outgrows.
        yield Figure(
            f"Time to {work} a document ten times as long", pair.ratio, pair.times(), at_most=12
        )


def long_tables(bench: Bench) -> Iterator[Figure]:
    def table(rows: int) -> str:
        lines = (f"| part {number:<5} | {number:>5} | shelf 7 |\n" for number in range(rows))
        return "## stock\n\n| Item | Left | Place |\n|---|--:|---|\n" + "".join(lines)

    folder = bench.folder("tables", {"long": table(10_000), "short": table(1_000)})

    def growth(command: str, *rest: str) -> Pair:
        def seconds(slug: str) -> float:
            cell = f"{slug}:stock.rows[Item=part 900].Left"
            return time_command([bench.binary, command, cell, *rest, "--nodes", folder], 5)

        return bench.pair(lambda: seconds("long"), lambda: seconds("short"))

    for command in (["peek"], ["poke", "--op", "increment"]):
        pair = growth(*command)
        measure = f"Time to {command[0]} a cell among 10,000 rows, to 1,000"
        yield Figure(measure, pair.ratio, pair.times(), at_most=12)
