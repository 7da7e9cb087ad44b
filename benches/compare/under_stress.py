"""A server among runaway fences, and after a long life."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import servers
from bench import Bench, Figure, fence
from servers import Request, Server
from work import SMALL

SPINS = {
    "a loop": "while true do end",
    "a sort comparator": "table.sort({1, 2}, function() while true do end end)",
    "a pattern": "string.find(('a'):rep(60), ('a*'):rep(30) .. 'b')",
}

# Each node of the soak, and how often it comes up among a thousand calls.
MIX = {
    "small": (700, None),
    "rows": (50, None),
    "table": (20, None),
    "small-py": (50, None),
    "absent": (30, None),
    "raises": (50, fence("print('about to fail') error('failed')")),
    "raises-py": (20, fence("raise ValueError('failed')", "python")),
    "nested": (20, fence("result = {call('small'), call('small-py'), pcall(call, 'raises')}")),
    "cached": (30, fence("result = state.incr('runs')", "lua[cache=10ms]")),
    "not-data": (20, fence("result = {0 / 0}")),
    "sleeps": (7, fence("time.sleep(60)", "lua[timeout=1ms]")),
    "spins": (2, fence(SPINS["a loop"], "lua[timeout=2ms]")),
    "sorts": (1, fence(SPINS["a sort comparator"], "lua[timeout=5ms]")),
}

# These cost milliseconds and a process each, so they are sent once per burst of the mix.
RARE = {
    "hoards": fence("local all = {} while true do all[#all + 1] = ('x'):rep(1e6) .. #all end"),
    "spins-py": fence("while True: pass", "python[timeout=50ms]"),
    "crashes-py": fence("import os\nos._exit(1)", "python"),
}


def beside_spinning_fences(bench: Bench) -> Iterator[Figure]:
    info = f"lua[timeout={bench.seconds + 1}s]"
    slugs = {what: f"spin{number}" for number, what in enumerate(SPINS)}
    folder = bench.folder(
        "spinning", {slugs[what]: fence(code, info) for what, code in SPINS.items()}
    )
    with servers.moonfence(bench, folder) as server:
        for what, slug in slugs.items():
            p99 = statistics.median(
                p99_beside(server, slug, bench.seconds) for _ in range(bench.rounds)
            )
            yield Figure(
                f"p99 of `small` while four fences spin in {what}",
                p99,
                "one thread",
                " ms",
                at_most=50,
            )
        before = server.cpu_seconds()
        time.sleep(bench.seconds)
        used = (server.cpu_seconds() - before) / bench.seconds * 100
        yield Figure(
            "Processor use once they have timed out",
            used,
            f"over {bench.seconds} s",
            "%",
            at_most=1,
        )


def p99_beside(server: Server, slug: str, seconds: int) -> float:
    with ThreadPoolExecutor(4) as pool:
        spinning = [pool.submit(server.post, f"/api/call/{slug}", {}) for _ in range(4)]
        time.sleep(0.2)
        load = server.load([SMALL], seconds, connections=8)
        kinds = {call.result()["error"]["kind"] for call in spinning}
    if kinds != {"timeout"} or load.failures or load.broken_connections or not load.requests:
        raise SystemExit(f"the spinning fences ended in {kinds}, and wrk saw {load}")
    return load.p99_ms


def beyond_warm_workers(held: dict[str, int]) -> dict[str, int]:
    """Up to eight Python workers stay warm, each with two children and six descriptors."""
    workers = min(held["children"] // 2, 8)
    return held | {
        "children": held["children"] - 2 * workers,
        "descriptors": held["descriptors"] - 6 * workers,
    }


def a_million_calls(bench: Bench) -> Iterator[Figure]:
    texts = {slug: text for slug, (_, text) in MIX.items() if text}
    listed = [slug for slug, (share, _) in MIX.items() for _ in range(share)]
    # A stride that shares no factor with the length deals the nodes out evenly.
    mix = [Request(f"/api/call/{listed[n * 337 % len(listed)]}", {}) for n in range(len(listed))]
    with servers.moonfence(bench, bench.folder("soak", texts | RARE)) as server:
        calls = failures = 0

        def burst() -> None:
            nonlocal calls, failures
            for slug in RARE:
                server.post(f"/api/call/{slug}", {})
            load = server.load(mix, 1)
            if load.broken_connections or not load.requests:
                raise SystemExit(f"the server stopped answering: {load}")
            calls, failures = calls + load.requests, failures + load.failures

        def state_after(goal: int) -> tuple[float, dict[str, int]]:
            """The median of three looks: the free pages that `malloc` keeps vary by megabytes."""
            while calls < goal:
                burst()
            sizes, holdings = [], []
            for _ in range(3):
                burst()
                time.sleep(3)  # Spare threads and surplus workers leave.
                sizes.append(server.own_memory_mb())
                holdings.append(server.holdings())
            held = {
                kind: statistics.median_low(it[kind] for it in holdings) for kind in holdings[0]
            }
            return statistics.median(sizes), held

        # Each look follows another burst, so the early ones fall at about a tenth of the calls.
        (early_mb, early), (late_mb, late) = state_after(50_000), state_after(1_000_000)

    source = (
        f"{late_mb:.1f} and {early_mb:.1f} MB; {failures:,} of {calls:,} calls failed by design"
    )
    yield Figure(
        "Memory after a million mixed calls, to a tenth", late_mb / early_mb, source, at_most=1.1
    )
    before, after = beyond_warm_workers(early), beyond_warm_workers(late)
    gained = sum(max(0, after[kind] - before[kind]) for kind in after)
    source = ", ".join(f"{kind} {early[kind]} then {late[kind]}" for kind in late)
    yield Figure("Threads, descriptors and children gained", gained, source, "", at_most=0)
