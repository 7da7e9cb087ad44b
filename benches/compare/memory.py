"""What one server holds: after light work, during the mix, and after a burst."""

import time
from collections.abc import Iterator

import servers
import work
from bench import Bench, Figure, fence

BURST_CALLERS = 200
HOLDER = fence(
    "local held = {} for n = 1, 2000 do held[n] = {n} end time.sleep(0.1) result = #held"
)
# What may stay after a burst: gaps between blocks in use.
LEFT_OVER_MB = 1


def resident(bench: Bench) -> Iterator[Figure]:
    folder = bench.folder("memory", {"holder": HOLDER})
    with servers.carrier(bench) as carrier, servers.moonfence(bench, folder) as server:
        for request in (work.SMALL, work.ROWS):
            server.rate([request], bench.seconds)
        measure = "Own memory after `small` and `rows`"
        yield Figure(measure, server.own_memory_mb(), "32 callers", " MB", at_most=8)

        for request in work.mix(carrier).values():
            server.rate([request], bench.seconds)
        yield Figure("After the mix", server.own_memory_mb(), "32 callers", " MB", at_most=8)
        peak = server.own_memory_mb(peak=True)
        yield Figure("At the peak of the mix", peak, "32 callers", " MB", at_most=14)

        before = server.own_memory_mb()
        server.rate([work.call("holder", {})], bench.seconds, BURST_CALLERS)
        peak = server.own_memory_mb(peak=True)
        time.sleep(bench.rest)
        yield Figure(
            f"{bench.rest} s after a burst of {BURST_CALLERS} callers that each hold 2,000 tables",
            server.own_memory_mb(),
            f"{before:.1f} MB before it, {peak:.1f} MB at its peak",
            " MB",
            at_most=before + LEFT_OVER_MB,
        )
