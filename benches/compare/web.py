"""Nodes at URLs of their own, and static files."""

from collections.abc import Iterator
from pathlib import Path

import servers
from bench import Bench, Figure
from servers import Request
from work import GREETING


def folder_with_routes(bench: Bench, count: int) -> Path:
    """Copies of `small`, each with a route that takes the same parameters as its call."""
    small = (bench.nodes / "small.md").read_text()
    texts = {
        f"n{number}": f"---\nroute: GET /n{number}/{{name}}/{{count}}\n---\n{small}"
        for number in range(count)
    }
    return bench.folder(f"{count}-routes", texts)


def routes(bench: Bench) -> Iterator[Figure]:
    name, count, seconds = GREETING["name"], GREETING["count"], bench.seconds
    routed = Request(f"/n7/{name}/{count}")
    called = Request(f"/api/call/n7?name={name}&count={count}")
    with (
        servers.moonfence(bench, folder_with_routes(bench, 10)) as few,
        servers.moonfence(bench, folder_with_routes(bench, 10_000)) as many,
    ):
        # This waits until every route has been read.
        many.send(routed)
        pair = bench.pair(lambda: few.rate([routed], seconds), lambda: few.rate([called], seconds))
        yield Figure("A route, to its node at `/api/call`", pair.ratio, pair.rates(), at_least=0.9)
        pair = bench.pair(lambda: many.rate([routed], seconds), lambda: few.rate([routed], seconds))
        yield Figure("A route among 10,000, to among 10", pair.ratio, pair.rates(), at_least=0.9)


def static_file(bench: Bench) -> Iterator[Figure]:
    site = bench.scratch / "site"
    site.mkdir(exist_ok=True)
    style = "".join(f".c{number} {{ margin: {number}px }}\n" for number in range(50))
    (site / "style.css").write_text(style)
    request = Request("/static/style.css")
    with (
        servers.moonfence(bench, bench.nodes, "--static", site) as own,
        servers.configured_nginx(bench, "static.conf", servers.SERVER_CORE, {"SITE": site}) as peer,
    ):
        if {own.send(request), peer.send(request)} != {style}:
            raise SystemExit("the two servers don't send the same file")
        pair = bench.pair(
            lambda: own.rate([request], bench.seconds), lambda: peer.rate([request], bench.seconds)
        )
    measure = f"A static file of {len(style):,} bytes, to nginx"
    yield Figure(measure, pair.ratio, pair.rates(), at_least=0.7)
