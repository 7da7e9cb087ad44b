"""Rates over HTTP, beside those of other servers and beside that of `small`."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import servers
import work
from bench import Bench, Figure, Pair
from servers import Request, Server

Name = TypeVar("Name")

MIX_HEADINGS = ["Work", "To nginx", "To Bun", "moonfence", "nginx", "Bun"]
WHOLE_MIX = "The mix"
LEAST_TO_NGINX = {WHOLE_MIX: 1.3, "chain": 0.8, "page": 0.65, "small": 0.95, "rows": 1.3}
LEAST_OF_OTHER_WORK = 0.9
LEAST_TO_BUN = 0.88

# What is added to a small node, its request, its callers, and the least ratio to `small`.
EXTRAS = [
    ("a Jinja2 template of one line", work.markdown("small-jinja", work.GREETING), 32, 0.6),
    (
        "a Handlebars template of one line",
        work.markdown("small-handlebars", work.GREETING),
        32,
        0.6,
    ),
    ("a module", work.MODULE, 32, 0.85),
    ("a module of 2,000 entries", work.call("small-table", {"district": "D1234"}), 32, 0.85),
    ("`str`, `list` and `dict`", work.call("small-libraries", work.GREETING), 32, 0.85),
    ("a wait of 1 ms and 200 callers", work.call("small-wait", work.GREETING), 200, 0.4),
]

# The node, the peer, and the least ratio wanted.
PYTHON_MATCHES = [
    ("small-py", "Granian", 1.0),
    ("rows-py", "Granian", 0.55),
    ("small-py", "FastAPI", 1.5),
    ("rows-py", "FastAPI", None),
    ("small", "FastAPI", 12),
]


@dataclass
class Run:
    server: Server
    request: Request
    callers: int = 32

    def answer(self) -> Any:
        """The reply, less what may differ between servers that did the same work."""
        text = self.server.send(self.request)
        if self.request.path.endswith("markdown"):
            return text.strip()
        reply = json.loads(text)
        return reply.get("data", reply)


def require_same_answer(first: Run, second: Run, peer: str) -> None:
    ours, theirs = first.answer(), second.answer()
    if ours != theirs:
        raise SystemExit(f"{first.request.path} gives {ours!r}, but {peer} gives {theirs!r}")


def rates_in_turn(bench: Bench, runs: dict[Name, Run]) -> dict[Name, list[float]]:
    """Each run's rate in each round."""
    rates: dict[Name, list[float]] = {name: [] for name in runs}
    for _ in range(bench.rounds):
        for name, run in runs.items():
            rates[name].append(run.server.rate([run.request], bench.seconds, run.callers))
    return rates


def paired(first: list[float], second: list[float]) -> Pair:
    return Pair.of(list(zip(first, second)))


def the_mix(bench: Bench) -> Iterator[Figure]:
    with (
        servers.carrier(bench) as carrier,
        servers.moonfence(bench, bench.nodes) as ours,
        servers.nginx(bench, carrier) as nginx,
        servers.bun() as bun,
    ):
        named, kinds = {"moonfence": ours, "nginx": nginx, "Bun": bun}, work.mix(carrier)
        runs = {(kind, name): Run(named[name], kinds[kind]) for kind in kinds for name in named}
        for (kind, name), run in runs.items():
            require_same_answer(runs[kind, "moonfence"], run, name)
        rates = rates_in_turn(bench, runs)

    for name in named:
        rounds = zip(*(rates[kind, name] for kind in kinds))
        rates[WHOLE_MIX, name] = [statistics.geometric_mean(taken) for taken in rounds]
    for kind in [WHOLE_MIX, *kinds]:
        medians = bench.mix_rates[kind] = {
            name: statistics.median(rates[kind, name]) for name in named
        }
        to_nginx = paired(rates[kind, "moonfence"], rates[kind, "nginx"]).ratio
        to_bun = paired(rates[kind, "moonfence"], rates[kind, "Bun"]).ratio
        cells = [f"{to_bun:.2f}x", *(f"{rate:,.0f}" for rate in medians.values())]
        measure = f"`{kind}`" if kind in kinds else kind
        least = LEAST_TO_NGINX.get(kind, LEAST_OF_OTHER_WORK)
        yield Figure(measure, to_nginx, " | ".join(cells), at_least=least)
    whole = paired(rates[WHOLE_MIX, "moonfence"], rates[WHOLE_MIX, "Bun"])
    yield Figure(f"{WHOLE_MIX}, to Bun", whole.ratio, "", at_least=LEAST_TO_BUN, has_row=False)


def extras(bench: Bench) -> Iterator[Figure]:
    with servers.moonfence(bench, bench.nodes) as server:
        runs = {extra: Run(server, request, callers) for extra, request, callers, _ in EXTRAS}
        rates = rates_in_turn(bench, {"nothing": Run(server, work.SMALL), **runs})
        page = work.markdown("page-handlebars", {"count": 100})
        rows = bench.pair(
            lambda: server.rate([page], bench.seconds),
            lambda: server.rate([work.ROWS], bench.seconds),
        )
    yield Figure("100 rows through Handlebars, to `rows`", rows.ratio, rows.rates(), at_least=0.25)
    for extra, _, _, least in EXTRAS:
        pair = paired(rates[extra], rates["nothing"])
        measure = f"A small node with {extra}, to `small`"
        yield Figure(measure, pair.ratio, pair.rates(), at_least=least)


def python_nodes(bench: Bench) -> Iterator[Figure]:
    params: dict[str, dict[str, Any]] = {"small": work.GREETING, "rows": {"count": 100}}
    with (
        servers.moonfence(bench, bench.nodes) as ours,
        servers.granian() as granian,
        servers.fastapi() as fastapi,
    ):
        peers, runs = {"Granian": granian, "FastAPI": fastapi}, {}
        for node, peer, _ in PYTHON_MATCHES:
            kind = node.removesuffix("-py")
            runs[node, "moonfence"] = Run(ours, work.call(node, params[kind]))
            runs[kind, peer] = Run(peers[peer], work.call(kind, params[kind]))
            require_same_answer(runs[node, "moonfence"], runs[kind, peer], peer)
        rates = rates_in_turn(bench, runs)
    for node, peer, least in PYTHON_MATCHES:
        pair = paired(rates[node, "moonfence"], rates[node.removesuffix("-py"), peer])
        yield Figure(f"`{node}`, to {peer}", pair.ratio, pair.rates(), at_least=least)
