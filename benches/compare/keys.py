"""What it costs to look up a key, check its rights and count its requests."""

import secrets
from collections.abc import Iterator

import servers
from bench import Bench, Figure
from servers import Request
from work import GREETING


def among_many(bench: Bench) -> Iterator[Figure]:
    full, tokens = secrets.token_hex(24), [secrets.token_hex(24) for _ in range(1000)]
    token_file, keys_file = bench.scratch / "token", bench.scratch / "keys.yaml"
    token_file.write_text(full)
    keys_file.write_text(
        "".join(
            f'k{number}: {{token: "{token}", call: ["k{number}/*", small], rate: 9999999/m}}\n'
            for number, token in enumerate(tokens)
        )
    )

    def rate(server: servers.Server, token: str) -> float:
        request = Request("/api/call/small", GREETING, {"Authorization": f"Bearer {token}"})
        return server.rate([request], bench.seconds)

    with (
        servers.moonfence(bench, bench.nodes, "--keys", keys_file) as keyed,
        servers.moonfence(bench, bench.nodes, "--token-file", token_file) as plain,
    ):
        pair = bench.pair(lambda: rate(keyed, tokens[-1]), lambda: rate(plain, full))
    measure = "`small` with one of 1,000 keys that has a rate, to with the full token"
    yield Figure(measure, pair.ratio, pair.rates(), at_least=0.9)
