"""What `--slow` costs, which traces every call in case it turns out slow."""

from collections.abc import Iterator
from functools import partial

import servers
from bench import Bench, Figure
from work import SMALL, call


def when_on(bench: Bench) -> Iterator[Figure]:
    chain = call("chain", {"name": "edge"})
    with (
        servers.moonfence(bench, bench.nodes, "--slow", "10s") as traced,
        servers.moonfence(bench, bench.nodes) as plain,
    ):
        for name, request, least in [("chain", chain, 0.85), ("small", SMALL, None)]:
            pair = bench.pair(
                partial(traced.rate, [request], bench.seconds),
                partial(plain.rate, [request], bench.seconds),
            )
            measure = f"`{name}` with `--slow`, to without"
            yield Figure(measure, pair.ratio, pair.rates(), at_least=least)
