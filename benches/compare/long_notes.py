"""Long notes and large folders on a running server: pages, peeks, pokes and searches."""

import json
import random
import statistics
import subprocess
import time
from collections.abc import Iterator

import prepare
import servers
from bench import Bench, Figure
from servers import Request, Server

# Prints the seconds that cmark-gfm takes to convert the markdown on its input.
CMARK = """
import sys, timeit, cmarkgfm
text = sys.stdin.read()
count, seconds = timeit.Timer(lambda: cmarkgfm.github_flavored_markdown_to_html(text)).autorange()
print(seconds / count)
"""
WORDS = [
    "harbour",
    "tide",
    "rope",
    "the",
    "of",
    "lantern",
    "north",
    "and",
    "mooring",
    "fog",
    "keel",
]


def logbook(days: int, port: str = "Bergen", link: str = "small") -> str:
    chance = random.Random(days)

    def phrase(length: int) -> str:
        return " ".join(chance.choices(WORDS, k=length))

    def day(number: int) -> str:
        prose = f"{phrase(30)} *{phrase(2)}*, `{phrase(1)}` and [[{link}]].\n{phrase(20)}."
        tasks = f"- [x] {phrase(4)}\n- [ ] {phrase(6)}"
        table = f"| Watch | Knots |\n|---|---|\n| {phrase(1)} | {number % 30} |"
        return f"## Day {number}\n\n{prose}\n\n{tasks}\n\n{table}\n\n"

    return f"---\nport: {port}\n---\n# Log\n\n" + "".join(map(day, range(days)))


def seconds_each(bench: Bench, server: Server, request: Request, expected: str) -> float:
    """The time of one request among many, which are sent one after another."""
    if expected not in server.send(request):
        raise SystemExit(f"the reply to {request.path} lacks `{expected}`")
    return 1 / server.rate([request], bench.seconds, connections=1)


def pages(bench: Bench) -> Iterator[Figure]:
    prepare.install_packages(["python3-cmarkgfm"])
    logs = {"week": logbook(7), "years": logbook(1500)}
    with servers.moonfence(bench, bench.folder("logbooks", logs)) as server:

        def compare(slug: str) -> Figure:
            def cmark() -> float:
                command = ["/usr/bin/python3", "-c", CMARK]
                return float(subprocess.check_output(command, input=logs[slug], text=True))

            request = Request(f"/view/{slug}")
            pair = bench.pair(lambda: seconds_each(bench, server, request, "<table"), cmark)
            title = f"A note of {len(logs[slug]) // 1000} KB as a page, to cmark-gfm with no HTTP"
            return Figure(f"{title}: time", pair.ratio, pair.times(), at_most=1.4)

        yield from map(compare, logs)


def cargo_notes(rows: int, logs: int) -> dict[str, str]:
    crates = "".join(f"| C{number} | {number % 90} |\n" for number in range(rows))
    return {
        "cargo": f"## hold\n\n| Crate | Tons |\n|---|---|\n{crates}",
        "checks": "## list\n\n" + "".join(f"- [ ] Weigh C{number}\n" for number in range(rows)),
        **{
            f"log{number}": logbook(3, "Vigo" if number < 3 else "Bergen", f"log{number - 1}")
            for number in range(logs)
        },
    }


def growth(bench: Bench) -> Iterator[Figure]:
    """What is asked for stays the same, and all that stands around it grows."""
    with (
        servers.moonfence(bench, bench.folder("fleet", cargo_notes(25_000, 2500))) as large,
        servers.moonfence(bench, bench.folder("boat", cargo_notes(100, 25))) as small,
    ):

        def compare(title: str, path: str, expected: str) -> Figure:
            pair = bench.pair(
                lambda: seconds_each(bench, large, Request(path), expected),
                lambda: seconds_each(bench, small, Request(path), expected),
            )
            return Figure(f"{title}: time", pair.ratio, pair.times(), at_most=2)

        rows, notes = "among 25,000, to among 100", "among 2,500 notes, to among 25"
        yield compare(f"A row {rows}", "/api/peek/cargo?path=hold.rows%5BCrate=C91%5D", "C91")
        yield compare(f"A task {rows}", "/api/peek/checks?path=list.tasks%5B91%5D", "C91")
        yield compare(f"A page {notes}", "/view/log9", "/view/log10")
        yield compare(f"Backlinks {notes}", "/api/peek/log9?path=.links.backlinks", "log10")
        yield compare(f"`find --where` {notes}", "/api/find?where=port%3DVigo", "log2")


def long_work(bench: Bench) -> Iterator[Figure]:
    def manifest(rows: int) -> str:
        cell = "- ${{cargo:hold.rows[Crate=C{}].Tons}}\n"
        return "".join(map(cell.format, range(rows)))

    crate = "  - crate: C{0}\n    tons: 1\n    from: Bergen\n    sealed: true\n"
    crates = [{"crate": f"C{at}", "tons": 1, "from": "Bergen"} for at in range(20_000)]
    notes = {
        **cargo_notes(25_000, 0),
        "all": manifest(5000),
        "some": manifest(500),
        "stowage": f"## plan\n```yaml\nhold:\n{''.join(map(crate.format, range(20_000)))}```\n",
        "ledger": f"## plan\n```json\n{json.dumps({'hold': crates}, indent=2)}\n```\n",
        "log": logbook(1500),
    }
    with servers.moonfence(bench, bench.folder("long-work", notes)) as server:

        def seconds(request: Request) -> float:
            times = []
            for _ in range(3):
                start = time.perf_counter()
                reply = server.send(request)
                times.append(time.perf_counter() - start)
                if reply.startswith("{") and "error" in json.loads(reply):
                    raise SystemExit(f"{request.path} failed: {reply}")
            return statistics.median(times)

        pair = bench.pair(
            lambda: seconds(Request("/view/all")), lambda: seconds(Request("/view/some"))
        )
        title = "A page that substitutes 5,000 rows, to 500: time"
        yield Figure(title, pair.ratio, pair.times(), at_most=12)

        def poke(title: str, slug: str, body: dict[str, object], at_most: int) -> Figure:
            request = Request(f"/api/poke/{slug}", body)
            median = statistics.median(seconds(request) for _ in range(bench.rounds))
            source = f"in a note of {len(notes[slug]) // 1000:,} KB"
            return Figure(title, median * 1000, source, " ms", at_most=at_most)

        add = {"operation": "increment"}
        yield poke("A poke in YAML", "stowage", {"path": "plan.hold[9000].tons", **add}, 100)
        yield poke("A poke in JSON", "ledger", {"path": "plan.hold[9000].tons", **add}, 100)
        yield poke("A poke in one section", "log", {"path": "day-700.rows[0].Knots", **add}, 30)
        yield poke("A poke of a cell", "cargo", {"path": "hold.rows[9000].Tons", **add}, 100)
        days = [{"path": f"night-{it}", "value": "Calm.", "create": True} for it in range(1000)]
        yield poke(
            "A dry run that makes 1,000 sections", "log", {"pokes": days, "dry_run": True}, 200
        )
