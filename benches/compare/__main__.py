"""Measures moonfence beside its peers and against its targets: `python3 benches/compare`.

It installs what it needs, builds the release binary, and exits 1 if a target is missed.
Use an idle Linux machine with two cores or more.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import agents
import beside_peers
import chart
import graph
import in_process
import keys
import library
import long_notes
import memory
import mqtt
import over_http
import prepare
import runs
import search
import streams
import traces
import under_stress
import watchers
import web
from bench import Bench, Figure

import database
import formats

SECTIONS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "mix": beside_peers.the_mix,
    "extras": beside_peers.extras,
    "python": beside_peers.python_nodes,
    "library": library.beside_cpython,
    "memory": memory.resident,
    "pokes": over_http.durable_pokes,
    "database": database.keys_and_points,
    "sql": formats.sql,
    "formats": formats.formats_and_dates,
    "tokens": formats.tokens,
    "series": database.long_series,
    "unused": database.when_unused,
    "runs": runs.background_runs,
    "mqtt": mqtt.messages,
    "mqtt-writes": mqtt.other_writes,
    "box": mqtt.whole_box,
    "charts": over_http.long_charts,
    "scale": over_http.many_nodes,
    "find": search.beside_grep,
    "ripgrep": search.beside_ripgrep,
    "pages": long_notes.pages,
    "growth": long_notes.growth,
    "notes": long_notes.long_work,
    "graph": graph.queries_and_moves,
    "routes": web.routes,
    "keys": keys.among_many,
    "mcp": agents.beside_routes,
    "mcp-sdk": agents.beside_sdk,
    "relay": streams.relay,
    "streams": streams.many_at_once,
    "static": web.static_file,
    "watchers": watchers.many_watchers,
    "calls": in_process.calls,
    "traces": traces.when_on,
    "start": in_process.start_up,
    "documents": in_process.long_documents,
    "tables": in_process.long_tables,
    "spinning": under_stress.beside_spinning_fences,
    "soak": under_stress.a_million_calls,
}
HEADINGS = {"mix": beside_peers.MIX_HEADINGS}
USUAL_HEADINGS = ["Measure", "Result", "From"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--binary", type=Path, help="measure this binary, and build none")
    parser.add_argument("--nodes", type=Path, default=prepare.ROOT / "benches" / "nodes")
    parser.add_argument("--rounds", type=int, default=5, help="each figure is their median")
    parser.add_argument("--seconds", type=int, default=2, help="the length of one timing")
    parser.add_argument("--rest", type=int, default=60, help="the seconds after a burst")
    parser.add_argument("--chart", type=Path, help="draw the mix into this SVG file")
    options = parser.parse_intermixed_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    sections = options.sections or SECTIONS
    if options.chart and "mix" not in sections:
        parser.error("--chart needs the section `mix`")

    prepare.install_packages(prepare.DEBIAN_PACKAGES)
    binary = options.binary or prepare.build()
    misses = []
    prepare.WORK.mkdir(parents=True, exist_ok=True)
    # On the build's disk, since the system's temporary folder may be memory.
    with tempfile.TemporaryDirectory(dir=prepare.WORK) as scratch:
        bench = Bench(
            binary.resolve(),
            options.nodes.resolve(),
            Path(scratch),
            options.rounds,
            options.seconds,
            options.rest,
        )
        for name in sections:
            headings = HEADINGS.get(name, USUAL_HEADINGS)
            print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
            for figure in SECTIONS[name](bench):
                if figure.has_row:
                    print(figure.row(), flush=True)
                if not figure.is_met():
                    misses.append(f"missed in {name}: {figure.miss()}")
    if options.chart:
        options.chart.write_text(chart.draw(bench.mix_rates))
    if misses:
        sys.exit("\n".join(misses))


if __name__ == "__main__":
    main()
